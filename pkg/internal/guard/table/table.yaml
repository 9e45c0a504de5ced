# The files that make a program run something by itself, after the session and outside its sandbox.
#
# owner is that program. in is where the paths begin: the project, the agent's directory, or a git directory.
# A directory stands for all that is below it.
# harmless lists the keys that a session may change, each with a kind of value or a list of values.
# Any other change is held, as is every change to a file that has no format.

# git
#
# <name> stands for a plain name, and <url> for a value of the kind url. git/filter.go defines the kinds.
# A change that sends one of the user's pushes elsewhere is held, whatever its key.

- owner: git
  in: git
  paths: [config]
  format: git
  harmless:
    # These say how the repository is stored. extensions.worktreeconfig must
    # never be among them, since git would then obey each config.worktree that is there.
    core.repositoryformatversion: ["0", "1"]
    core.worktree: work-tree
    extensions.objectformat: [sha1, sha256]
    extensions.compatobjectformat: [sha1, sha256]
    extensions.refstorage: [files, reftable]
    extensions.preciousobjects: boolean
    extensions.relativeworktrees: boolean
    lfs.repositoryformatversion: ["0"]

    # These say which objects and files are missing on purpose.
    extensions.partialclone: remote
    remote.<name>.promisor: boolean
    remote.<name>.partialclonefilter: object-filter
    remote.<url>.promisor: boolean
    remote.<url>.partialclonefilter: object-filter
    core.sparsecheckout: boolean
    core.sparsecheckoutcone: boolean
    index.sparse: boolean

    user.name: anything
    user.email: anything
    author.name: anything
    author.email: anything
    committer.name: anything
    committer.email: anything

    # git's own advice suggests these.
    pull.rebase: ["true", "false", merges]
    pull.ff: ["true", "false", only]
    push.autosetupremote: boolean

    # Git LFS notes what a server wants and offers.
    lfs.<url>.access: [basic, none]
    lfs.<url>.locksverify: boolean

    remote.pushdefault: remote
    remote.<name>.url: url
    remote.<name>.pushurl: url
    remote.<name>.fetch: fetch-refspec
    remote.<name>.push: push-refspec
    remote.<name>.tagopt: [--tags, --no-tags]
    remote.<name>.prune: boolean
    remote.<name>.gh-resolved: ref

    branch.<name>.remote: remote-or-url
    branch.<name>.pushremote: remote-or-url
    branch.<name>.merge: ref
    branch.<name>.rebase: ["true", "false", merges]
    branch.<name>.gh-merge-base: ref
    branch.<name>.vscode-merge-base: ref

    submodule.<name>.url: url
    submodule.<name>.branch: ref
    submodule.<name>.active: boolean
    submodule.<name>.update: [checkout, rebase, merge, none]
  # What git init, git clone, git submodule and git sparse-checkout write besides.
  harmless_if_new:
    core.bare: boolean
    core.filemode: boolean
    core.ignorecase: boolean
    core.logallrefupdates: boolean
    core.precomposeunicode: boolean
    core.symlinks: boolean
    core.sharedrepository: ["0", "1", "2"]
    receive.denynonfastforwards: boolean
    extensions.worktreeconfig: boolean
    remote.<name>.url: location
    remote.<name>.fetch: anything
    remote.<name>.mirror: boolean
    branch.<name>.remote: location
    submodule.active: anything
    submodule.<name>.url: location

# git sparse-checkout writes these, and moves the last two here from the config.
- owner: git
  in: git
  paths: [config.worktree]
  format: git
  harmless:
    core.sparsecheckout: boolean
    core.sparsecheckoutcone: boolean
    index.sparse: boolean
    core.bare: boolean
    core.worktree: work-tree

# The agents' own directories

# The project. nd7's own file is compared under any presets.

- owner: nd7
  in: project
  paths: [.nd7.yaml, .nd7.yml]

- owner: claude
  in: project
  paths: [.claude/settings.json, .claude/settings.local.json]
  format: json
  harmless:
    $schema: short
    model: short
    effortLevel: short
    outputStyle: short
    language: short
    alwaysThinkingEnabled: boolean
    spinnerTipsEnabled: boolean
    prefersReducedMotion: boolean
    includeCoAuthoredBy: boolean
- {owner: claude, in: project, paths: [.mcp.json], format: json}
- {owner: claude, in: project, paths: [.claude/hooks, .claude/commands, .claude/agents, .claude/skills, .claude/workflows, .claude/scheduled_tasks.json]}

- {owner: codex, in: project, paths: [.codex, .agents]}

- {owner: gemini, in: project, paths: [.gemini/settings.json], format: json, harmless: {$schema: short, model.name: short, ui.theme: short}}
- {owner: gemini, in: project, paths: [.gemini, .agents]}

- {owner: opencode, in: project, paths: [opencode.json, opencode.jsonc, tui.json, tui.jsonc], format: json, harmless: {$schema: short, theme: short}}
- {owner: opencode, in: project, paths: [.opencode/opencode.json, .opencode/opencode.jsonc, .opencode/tui.json, .opencode/tui.jsonc], format: json, harmless: {$schema: short, theme: short}}
# OpenCode adds its own package there, and installs what the file lists.
- {owner: opencode, in: project, paths: [.opencode/package.json], format: json, harmless: {dependencies.@opencode-ai/plugin: version}}
- owner: opencode
  in: project
  paths: [.opencode/plugin, .opencode/plugins, .opencode/tool, .opencode/tools, .opencode/agent, .opencode/agents, .opencode/command, .opencode/commands,
    .opencode/skill, .opencode/skills, .opencode/mode, .opencode/modes]

- {owner: copilot, in: project, paths: [.mcp.json, .github/mcp.json, .github/lsp.json], format: json}
- {owner: copilot, in: project, paths: [.github/hooks, .github/copilot, .github/extensions, .github/agents, .github/skills]}

- owner: vscode
  in: project
  paths: [.vscode/settings.json]
  format: json
  harmless:
    editor\.*: short
    editor\.rulers: anything
    workbench\.colorTheme: short
    workbench\.colorCustomizations: anything
    files\.eol: short
    files\.insertFinalNewline: boolean
    files\.trimTrailingWhitespace: boolean
    cSpell\.words: anything
- {owner: vscode, in: project, paths: [.vscode/tasks.json, .vscode/mcp.json, .devcontainer.json, .devcontainer/devcontainer.json], format: json}
- {owner: cursor, in: project, paths: [.cursor/mcp.json, .cursor/hooks.json, .cursor/cli.json], format: json}
- {owner: zed, in: project, paths: [.zed/settings.json], format: json, harmless: {tab_size: number, hard_tabs: boolean}}
- {owner: jetbrains, in: project, paths: [.idea/startup.xml, .idea/watcherTasks.xml]}
- {owner: vim, in: project, paths: [.exrc, .vimrc, .nvimrc, .nvim.lua, .lazy.lua]}
- {owner: emacs, in: project, paths: [.dir-locals.el, .dir-locals-2.el]}
- {owner: helix, in: project, paths: [.helix/config.toml, .helix/languages.toml]}
- {owner: direnv, in: project, paths: [.envrc]}

# Git's hooks run these.
- owner: husky
  in: project
  paths: [.husky/applypatch-msg, .husky/commit-msg, .husky/post-applypatch, .husky/post-checkout, .husky/post-commit, .husky/post-merge, .husky/post-rewrite,
    .husky/pre-applypatch, .husky/pre-auto-gc, .husky/pre-commit, .husky/pre-merge-commit, .husky/pre-push, .husky/pre-rebase, .husky/prepare-commit-msg]
- owner: lefthook
  in: project
  paths: [lefthook.yml, lefthook.yaml, lefthook.toml, lefthook.json, .lefthook.yml, .lefthook.yaml, .lefthook.toml, .lefthook.json, .lefthook,
    lefthook-local.yml, lefthook-local.yaml, lefthook-local.toml, lefthook-local.json,
    .lefthook-local.yml, .lefthook-local.yaml, .lefthook-local.toml, .lefthook-local.json, .lefthook-local]
- {owner: pre-commit, in: project, paths: [.pre-commit-config.yaml]}
