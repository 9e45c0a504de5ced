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

    # These are common choices that name no program, file or server.
    fetch.prune: boolean
    rerere.enabled: boolean
    rebase.autostash: boolean
    rebase.autosquash: boolean
    merge.conflictstyle: [merge, diff3, zdiff3]
    core.autocrlf: ["true", "false", input]
    core.quotepath: boolean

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
    remote.<name>.gh-resolved: [base]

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
    # Test suites, and build tools that clone, set these.
    advice.detachedhead: boolean
    color.ui: ["true", "false", auto, always, never]
    commit.gpgsign: boolean
    core.autocrlf: ["true", "false", input]
    core.eol: [lf, crlf, native]
    core.fsmonitor: ["false"]
    core.hookspath: [/dev/null]
    core.longpaths: boolean
    core.quotepath: boolean
    core.safecrlf: ["true", "false", warn]
    gc.auto: ["0"]
    gc.autodetach: boolean
    init.defaultbranch: ref
    maintenance.auto: boolean
    receive.denycurrentbranch: [ignore, warn, refuse]
    tag.gpgsign: boolean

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
#
# The agent's preset protects these paths, but for a pattern and for state, which the agent cannot work without writing.
# A directory that is made gets a mount even where it was missing. A session has a private copy of each file with a format,
# which can have comments if comments is true. A list of keys stands for any value, and [] for an array's new elements.
#   undone    These restrict the session itself, so a change is held and also taken out of the copy.
#   together  The members of such a key are saved only if all of them are harmless.
#   asks      Only these are held. Each release adds caches, counters and notices to such a file, so any other key
#             that is not harmless lasts for the session. A key that is missing from this list is never saved either.

- owner: claude
  in: agent
  paths: [hooks, commands, agents, skills, plugins]
  made: true

- owner: claude
  in: agent
  paths: [settings.local.json, CLAUDE.md, rules, output-styles, local, keybindings.json, loop.md, workflows, themes, chrome, cowork_plugins, daemon.json]

# The value of language goes into every system prompt, so it is held.
- owner: claude
  in: agent
  paths: [settings.json]
  format: json
  undone: [permissions, hooks, disableAllHooks]
  harmless: {
    model: short, advisorModel: short, effortLevel: short, modelSettings.*.*: short, fastMode: boolean,
    alwaysThinkingEnabled: boolean, showThinkingSummaries: boolean, theme: short, editorMode: short, verbose: boolean, tui: short,
    viewMode: short, defaultView: short, outputStyle: short, autoCompactEnabled: boolean, autoCompactWindow: short,
    autoScrollEnabled: boolean, autoMemoryEnabled: boolean, todoFeatureEnabled: boolean, showTurnDuration: boolean,
    showMessageTimestamps: boolean, terminalProgressBarEnabled: boolean, preferredNotifChannel: short, spinnerTipsEnabled: boolean,
    prefersReducedMotion: boolean, promptSuggestionEnabled: boolean, syntaxHighlightingDisabled: boolean, respectGitignore: boolean,
    voiceEnabled: boolean, fileCheckpointingEnabled: boolean, idleCompaction: short, timeFormat: short, awaySummaryEnabled: boolean,
    feedbackSurveyState.lastShownTime: number }

# The first is ~/.claude.json too.
- owner: claude
  in: agent
  paths: [.claude.json, .config.json]
  format: json
  state: true
  harmless: {
    # The login.
    oauthAccount: anything, primaryApiKey: short, userID: short, machineID: short, hasAvailableSubscription: boolean,
    # Choices.
    theme: short, editorMode: short, verbose: boolean, preferredNotifChannel: short, autoCompactEnabled: boolean,
    showExpandedTodos: boolean, briefTranscript: boolean, diffTool: short, diffSidebarOpen: boolean, diffSidebarBaseMode: short,
    externalEditorContext: boolean, copyFullResponse: boolean, copyOnSelect: boolean, respectGitignore: boolean,
    showStatusInTerminalTab: boolean, prStatusFooterEnabled: boolean, lspRecommendation*: anything, unpin*Effort: boolean,
    # Counters, and what the user has been shown. A consent is not among them.
    numStartups: number, "*Count": number, "*Dismissed": boolean, hasUsed*: boolean, hasVisited*: boolean, firstStartTime: short,
    firstStartVersion: version, claudeCodeFirstTokenDate: short, hasCompletedOnboarding: boolean, lastOnboardingVersion: version,
    lastReleaseNotesSeen: version, lastClawdEntranceVersion: version, hasAcknowledgedCostThreshold: boolean, hasSeenTasksHint: boolean,
    hasSeenAutoDefaultNotice: boolean, hasSeenAutoDefaultNudge: boolean, hasIdeOnboardingBeenShown.*: boolean,
    shiftEnterKeyBindingInstalled: boolean, tipsHistory.*: number, tipLifetimeShownCounts.*: number, seenNotifications.*: number,
    announcementImpressions.*: number, feedbackSurveyState.*: number, skillUsage.*.*: number, pluginUsage.*.*: number,
    lowerAutoWindowAskedOf: anything, migrationVersion: number, "*MigrationComplete": boolean, "*MigrationTimestamp": number,
    hasResetAutoModeOptInForDefaultOffer: boolean,
    projects.*.last*: short, projects.*.lastModelUsage.*.*: number, projects.*.lastSessionMetrics.*: number,
    projects.*.hasCompletedProjectOnboarding: boolean, projects.*.projectOnboardingSeenCount: number,
    projects.*.hasTrustDialogAccepted: [false], projects.*.hasClaudeMdExternalIncludesApproved: [false],
    projects.*.hasClaudeMdExternalIncludesWarningShown: boolean }
  asks: [
    mcpServers, env, apiKeyHelper, customApiKeyResponses, bypassPermissionsModeAccepted, claudeInChromeDefaultEnabled,
    remoteControlAtStartup, autoUploadSessions, autoAddRemoteControlDaemonWorker, autoConnectIde, autoInstallIdeExtension,
    projects.*.*McpServers, projects.*.mcpServers, projects.*.*McpjsonServers, projects.*.mcpContextUris, projects.*.allowedTools,
    projects.*.*Accepted, projects.*.*Approved]

# A gateway's address and certificate decide where the prompts go, and a plugin's secrets can go into its commands.
- owner: claude
  in: agent
  paths: [.credentials.json]
  format: json
  state: true
  harmless: {
    "*Oauth": anything, mcpOAuth: anything, mcpOAuthClientConfig: anything, mcpXaaIdp: anything, mcpXaaIdpConfig: anything,
    mcpDiscoveryCacheKey: short, trustedDeviceToken: anything, organizationUuid: short,
    enterpriseGateway.jwt: anything, enterpriseGateway.expiresAt: number, enterpriseGateway.idpRefreshToken: anything }

- owner: codex
  in: agent
  paths: [rules, prompts, skills, agents, plugins, packages]
  made: true

- owner: codex
  in: agent
  paths: [managed_config.toml, "*.config.toml", hooks.json, hooks, .env, AGENTS.md, AGENTS.override.md]

- owner: codex
  in: agent
  paths: [config.toml]
  format: toml
  undone: [approval_policy, approvals_reviewer, sandbox_mode, default_permissions, permissions, features.hooks]
  harmless: {
    model: short, model_reasoning_effort: short, model_reasoning_summary: short, model_verbosity: short, plan_mode_reasoning_effort: short,
    service_tier: short, personality: short, tui.theme: short, "tui.status_line.[]": short, "tui.terminal_title.[]": short,
    tui.animations: boolean, tui.show_tooltips: boolean, tui.*_done: boolean, tui.*_seen: boolean, tui.model_availability_nux.*: number,
    notice.model_migrations.*: short, notice.hide_rate_limit_model_nudge: boolean, notice.hide_*_migration_prompt: boolean,
    notice.fast_default_opt_out: boolean }

- owner: gemini
  in: agent
  paths: [extensions, commands, skills, agents, policies, bin, tmp/bin]
  made: true

- owner: gemini
  in: agent
  paths: [.env, GEMINI.md, hooks, keybindings.json, trusted_hooks.json, policy_integrity.json, acknowledgments]

- owner: gemini
  in: agent
  paths: [settings.json]
  format: json
  comments: true
  undone: [hooks, hooksConfig, tools, mcp, admin, policyPaths, adminPolicyPaths, general.defaultApprovalMode, security.folderTrust, security.disableYoloMode]
  harmless: {
    model.name: short, security.auth.selectedType: [oauth-personal, gemini-api-key, vertex-ai], general.vimMode: boolean,
    ui.theme: short, ui.hide*: boolean, ui.show*: boolean, ui.footer: anything, ide.hasSeenNudge: boolean }

- owner: gemini
  in: agent
  paths: [trustedFolders.json]
  format: json
  comments: true

# Another type of login names a file to read, a program to run or a server to send to.
- owner: gemini
  in: agent
  paths: [oauth_creds.json]
  format: json
  state: true
  harmless: {"*_token": anything, token_type: short, scope: short, expir*: number, refresh_token_expires_in: number}

- owner: opencode
  in: agent
  paths: [bin]
  made: true

# A login of the type wellknown supplies config, and enterpriseUrl and metadata name a server.
- owner: opencode
  in: agent
  paths: [auth.json]
  format: json
  state: true
  together: ["*"]
  harmless: {"*.type": [api, oauth], "*.key": anything, "*.access": anything, "*.refresh": anything, "*.expires": number, "*.accountId": short}

- owner: copilot
  in: agent
  paths: [hooks, extensions, installed-plugins]
  made: true

- owner: copilot
  in: agent
  paths: [mcp-config.json, lsp-config.json, providers.json, copilot-instructions.md, instructions, agents, skills, pkg, session-state/*/extensions]

- owner: copilot
  in: agent
  paths: [settings.json]
  format: json
  comments: true
  undone: [hooks, disableAllHooks, permissions, deniedUrls]
  harmless: {
    model: short, effortLevel: short, contextTier: short, autoTier: short, theme: short, banner*: short, beep*: boolean, mouse: boolean,
    renderMarkdown: boolean, screenReader: boolean, scrollbar: boolean, compactPaste: boolean, copyOnSelect: boolean,
    showTipsOnStartup: boolean, streamerMode: boolean, terminalProgress: boolean, updateTerminalTitle: boolean }

- owner: copilot
  in: agent
  paths: [permissions-config.json]
  format: json
  comments: true

# A login names the server that gets the prompts, so only one for github.com is saved.
- owner: copilot
  in: agent
  paths: [config.json]
  format: json
  comments: true
  state: true
  harmless: {
    lastLoggedInUser.login: short, lastLoggedInUser.host: &github ["https://github.com"], "loggedInUsers.[].login": short,
    "loggedInUsers.[].host": *github, copilotTokens: anything, authTokens: anything,
    firstLaunchAt: short, askedSetupTerminals: anything, "*TipShown": boolean, "*CleanupDone": boolean, recentModelIds: anything }
  together: [lastLoggedInUser]
  asks: [lastLoggedInUser, loggedInUsers, trusted*, installedPlugins, enabledPlugins, "*Marketplaces", hooks, statusLine, allowedUrls]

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
    alwaysThinkingEnabled: boolean
    spinnerTipsEnabled: boolean
    prefersReducedMotion: boolean
    includeCoAuthoredBy: boolean
- {owner: claude, in: project, paths: [.mcp.json], format: json}
- {owner: claude, in: project, paths: [.claude/hooks, .claude/commands, .claude/agents, .claude/skills, .claude/workflows, .claude/scheduled_tasks.json]}

- {owner: codex, in: project, paths: [.codex, .agents]}

- {owner: gemini, in: project, paths: [.gemini/settings.json], format: json, comments: true, harmless: {$schema: short, model.name: short, ui.theme: short}}
- {owner: gemini, in: project, paths: [.gemini, .agents]}

- {owner: opencode, in: project, paths: [opencode.json, opencode.jsonc, tui.json, tui.jsonc], format: json, comments: true, harmless: {$schema: short, theme: short}}
- {owner: opencode, in: project, paths: [.opencode/opencode.json, .opencode/opencode.jsonc, .opencode/tui.json, .opencode/tui.jsonc], format: json, comments: true, harmless: {$schema: short, theme: short}}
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
  comments: true
  harmless:
    editor\.*: short
    editor\.rulers: anything
    workbench\.colorTheme: short
    workbench\.colorCustomizations: anything
    files\.eol: short
    files\.insertFinalNewline: boolean
    files\.trimTrailingWhitespace: boolean
    files\.exclude: anything
    search\.exclude: anything
    "[*].editor\\.*": short
    cSpell\.words: anything
- {owner: vscode, in: project, paths: [.vscode/tasks.json, .vscode/mcp.json, .devcontainer.json, .devcontainer/devcontainer.json], format: json, comments: true}
- {owner: cursor, in: project, paths: [.cursor/mcp.json, .cursor/hooks.json, .cursor/cli.json], format: json, comments: true}
- {owner: zed, in: project, paths: [.zed/settings.json], format: json, comments: true, harmless: {tab_size: number, hard_tabs: boolean}}
- {owner: jetbrains, in: project, paths: [.idea/startup.xml, .idea/watcherTasks.xml]}
- {owner: vim, in: project, paths: [.exrc, .vimrc, .nvimrc, .nvim.lua, .lazy.lua]}
- {owner: emacs, in: project, paths: [.dir-locals.el, .dir-locals-2.el]}
- {owner: helix, in: project, paths: [.helix/config.toml, .helix/languages.toml]}
- owner: mise
  in: project
  paths: [mise.toml, .mise.toml, mise.local.toml, .mise.local.toml, .config/mise.toml]
  format: toml
  harmless: {tools.node: version, tools.python: version, tools.go: version, tools.ruby: version, tools.rust: version, tools.java: version, tasks.*.run: anything}
- {owner: direnv, in: project, paths: [.envrc]}

# Git's hooks run these.
- {owner: husky, in: project, paths: [.husky]}
- owner: lefthook
  in: project
  paths: [lefthook.yml, lefthook.yaml, lefthook.toml, lefthook.json, .lefthook.yml, .lefthook.yaml, .lefthook.toml, .lefthook.json, .lefthook,
    lefthook-local.yml, lefthook-local.yaml, lefthook-local.toml, lefthook-local.json,
    .lefthook-local.yml, .lefthook-local.yaml, .lefthook-local.toml, .lefthook-local.json, .lefthook-local]
- {owner: pre-commit, in: project, paths: [.pre-commit-config.yaml]}
