# Each preset has rules for both systems, and may have more under linux or darwin.
#
# In a path, A|B is a choice: a grant takes the first whose variables are set, and a
# narrowing rule takes all. $CONFIG, $DATA, $STATE and $XDG_CACHE are the XDG directories,
# $CACHE the system's own cache directory, $PROJECT the project, and $PARENTS the directories between that
# and the home directory, outside any repository. $PREFIXES are the installations in the home directory,
# $CONDAS those of conda, and $VIRTUALENVS the project's environments under virtualenvwrapper or Pipenv. An agent's
# name in capitals, such as $CLAUDE, is its directory. The preset with an agent's name is in
# force when that agent runs, in place of claude. Its login lists what credentials hides from the
# other programs; the agent itself reads the first choice of each. It also protects the entries of that directory that guard/table/table.yaml has.
# A grant may end in a * pattern, and is dropped where its path does not exist.
# A default preset makes nothing writable but its caches, over which a session has its project's layer. A missing cache is made if
# the program that it stands under is installed, unless it has if-exists. Without mounts, the first choice that is a variable
# alone leads the tool to the layer, or else variables do; options is then their value. With home, the first choice's variable names a
# directory in the layer that links to the rest of the user's. Of two caches with one variable, the first counts, and one with none is
# read-only. The cache begins as a clone in a project with one of the files in clone-for, with links to the user's entries under link, or empty.
# A variable with a relative value counts only for hiding. hide-file leaves a directory
# of that name alone.
# settings lists files that a session sees without their secrets: each choice, which may have * patterns. variable can
# lead the tool to a copy of the file, and directory-variable to a copy of its directory. syntax is shell or code for a program.
# logs are directories in a cache that record the user's own runs. With mounts, a session has its own in place of each that exists. No clone has them.
# open makes a hidden directory readable and writable, and withdraw takes a Mach service from the core rules.
# show stays visible in the closed home directory, as do a preset's caches and protected files, and the names
# under parents in each directory above the project. follow names an agent's settings and instructions:
# what they include, link to or run stays visible too.
# mirrors lists the variables, in capitals, and the system's files whose URLs pass the filter. So do those in such a preset's settings.
# offer lets the prompt ask for a preset, which must then reveal no key or token.

- name: home
  default: true
  purpose: hides your home directory, but for the project, your tools and their settings, and gives the agent only this project's share of its data
  finds: home
  show:
    # Shells, and the frameworks that their start-up files load.
    - $ZSH|~/.oh-my-zsh
    - $ZSH_CUSTOM
    - ~/.zcompdump
    - ~/.zprezto
    - ~/.zim
    - ~/.antidote
    - $DATA/zinit
    - ~/powerlevel10k
    - ~/.p10k.zsh
    - ~/.oh-my-bash
    - ~/.bash_it
    - ~/.fzf|~/.fzf.zsh|~/.fzf.bash
    - ~/.inputrc
    - ~/.dircolors
    - $TERMINFO|~/.terminfo
    # Package managers that install in the home directory.
    - ~/.local/lib
    - ~/.local/include
    - ~/.local/libexec
    - ~/.nix-profile|$STATE/nix/profile
    - $HOMEBREW_PREFIX|~/.linuxbrew
    - $ELAN_HOME|~/.elan
    - ~/.ghcup
    - ~/.opam
    - $JULIA_DEPOT_PATH/juliaup|~/.julia/juliaup
    - $PERL_LOCAL_LIB_ROOT|$PERLBREW_ROOT|~/perl5
    - $R_LIBS_USER
    # What your variables tell programs to load.
    - $LD_LIBRARY_PATH|$LIBRARY_PATH|$CPATH|$PKG_CONFIG_PATH
    - $SSL_CERT_FILE|$SSL_CERT_DIR|$CURL_CA_BUNDLE|$REQUESTS_CA_BUNDLE|$NODE_EXTRA_CA_CERTS|$GIT_SSL_CAINFO
    - $RIPGREP_CONFIG_PATH
    - $CONFIG/fontconfig|$DATA/fonts|~/.fonts
  parents: [.editorconfig, .ignore, .rgignore, .clang-format, .clang-tidy, .shellcheckrc]
  darwin:
    # Core Foundation reads the first three in every process that uses it, and the Security framework the fourth.
    show:
      - ~/.CFUserTextEncoding
      - ~/Library/Preferences/.GlobalPreferences.plist|~/Library/Preferences/.GlobalPreferences_m.plist
      - ~/Library/Preferences/ByHost/.GlobalPreferences.*
      - ~/Library/Preferences/com.apple.security.plist
      - ~/Library/Fonts

- name: credentials
  default: true
  purpose: hides the logins, tokens, password stores, browser profiles, mail and history in your home directory, takes the secrets out of your tools' settings, and closes a Mac's keychain
  settings:
    - {path: $DOCKER_CONFIG/config.json|~/.docker/config.json, directory-variable: DOCKER_CONFIG}
  show: [$DOCKER_CONFIG/contexts/meta|~/.docker/contexts/meta, $DOCKER_CONFIG/cli-plugins|~/.docker/cli-plugins]
  finds: logins
  hide:
    - $GNUPGHOME|~/.gnupg
    - $AWS_SHARED_CREDENTIALS_FILE
    - $AZURE_CONFIG_DIR|~/.azure
    - $CLOUDSDK_CONFIG|$CONFIG/gcloud
    - $GOOGLE_APPLICATION_CREDENTIALS
    - ~/.boto
    - ~/.s3cfg
    - ~/.oci
    - $CONFIG/doctl
    - $RCLONE_CONFIG|$CONFIG/rclone|~/.rclone.conf
    - ~/.fly/config.yml
    - ~/.terraform.d/credentials.tfrc.json
    - ~/.terraformrc
    - ~/.pulumi/credentials.json
    - ~/.vault-token
    - $KUBECONFIG|~/.kube
    - $HELM_REGISTRY_CONFIG|$HELM_CONFIG_HOME/registry/config.json|$CONFIG/helm/registry/config.json
    - $CONFIG/containers/auth.json
    - $XDG_RUNTIME_DIR/containers/auth.json
    - $NETRC|~/.netrc
    - ~/.authinfo
    - ~/.pgpass
    - ~/.my.cnf
    - ~/.git-credentials
    - $CONFIG/git/credentials
    - $GH_CONFIG_DIR|$CONFIG/gh
    - $CONFIG/hub
    - $GLAB_CONFIG_DIR|$CONFIG/glab-cli
    - $CONFIG/pnpm/auth.ini
    - ~/.pypirc
    - $POETRY_CONFIG_DIR/auth.toml|$CONFIG/pypoetry/auth.toml
    - $UV_CREDENTIALS_DIR|$DATA/uv/credentials
    - $CARGO_HOME/credentials.toml|~/.cargo/credentials.toml
    - $CARGO_HOME/credentials|~/.cargo/credentials
    - ~/.gem/credentials|$DATA/gem/credentials
    - $COMPOSER_HOME/auth.json|$CONFIG/composer/auth.json|~/.composer/auth.json
    - ~/.m2/settings-security.xml
    - $HF_HOME/token|$XDG_CACHE/huggingface/token
    - $HF_HOME/stored_tokens|$XDG_CACHE/huggingface/stored_tokens
    - $PASSWORD_STORE_DIR|~/.password-store
    - $OP_CONFIG_DIR|$CONFIG/op|~/.op
    - $SOPS_AGE_KEY_FILE|$CONFIG/sops/age
    - $CONFIG/github-copilot
    - $HISTFILE|~/.bash_history|~/.zsh_history|~/.zhistory|~/.histfile
    - $DATA/fish/fish_history
    - $DATA/atuin
    - ~/.python_history
    - ~/.node_repl_history
    - ~/.psql_history
    - ~/.mysql_history
  # A directory of this name is a Python virtual environment.
  hide-file: [~/.env]
  # These have command lines, whole environments, and the addresses of private modules.
  logs:
    - $npm_config_cache/_logs|$NPM_CONFIG_CACHE/_logs|~/.npm/_logs
    - $GRADLE_USER_HOME/daemon|~/.gradle/daemon
    - $GOMODCACHE/cache/vcs|$GOPATH/pkg/mod/cache/vcs|~/go/pkg/mod/cache/vcs
  linux:
    hide:
      - $DATA/keyrings
      - $DATA/kwalletd
      - $CONFIG/1Password
      - $CONFIG/Bitwarden
      - ~/.pki
      - ~/.mozilla|$CONFIG/mozilla|~/snap/firefox|~/.var/app/org.mozilla.firefox
      - $CONFIG/google-chrome
      - $CONFIG/chromium|~/snap/chromium
      - $CONFIG/BraveSoftware
      - $CONFIG/microsoft-edge
      - ~/.thunderbird
      - ~/Maildir
      - $DATA/evolution
  darwin:
    withdraw: &keychain [com.apple.SecurityServer]
    hide:
      - ~/Library/Keychains
      - ~/.zsh_sessions
      - ~/.bash_sessions
      - ~/Library/Application Support/doctl
      - ~/Library/Application Support/glab-cli
      - ~/Library/Application Support/pypoetry/auth.toml|~/Library/Preferences/pypoetry/auth.toml
      - ~/Library/Application Support/sops/age
      - ~/Library/Application Support/uv/credentials
      - ~/Library/Preferences/helm/registry/config.json
      - ~/Library/Preferences/pnpm/auth.ini
      - ~/Library/Cookies
      - ~/Library/Safari
      - ~/Library/Containers/com.apple.Safari
      - ~/Library/Mail
      - ~/Library/Messages
      - ~/Library/Thunderbird
      - ~/Library/Group Containers/2BUA8C4S2C.com.1password
      - ~/Library/Application Support/1Password
      - ~/Library/Application Support/Bitwarden|~/Library/Containers/com.bitwarden.desktop
      - ~/Library/Application Support/Firefox
      - ~/Library/Application Support/Google/Chrome
      - ~/Library/Application Support/Chromium
      - ~/Library/Application Support/BraveSoftware
      - ~/Library/Application Support/Microsoft Edge
      - ~/Library/Application Support/Arc

- name: env
  default: true
  purpose: withholds variables that look like secrets; --env NAME keeps one
  finds: secrets

- name: temp
  default: true
  purpose: gives a session on a Mac temporary directories of its own, in place of yours; a Linux session always has them
  finds: temp

- name: git
  default: true
  purpose: lets git commit, also from a worktree, submodule or subdirectory, and jj from a second workspace, and protects their hooks, config and pointer files
  settings:
    - {path: $GIT_CONFIG_GLOBAL|$CONFIG/git/config|~/.gitconfig, variable: GIT_CONFIG_GLOBAL}
    - {path: $JJ_CONFIG|~/.jjconfig.toml|$CONFIG/jj/config.toml|$CONFIG/jj/conf.d/*.toml, variable: JJ_CONFIG}
  finds: repository
  show: [$CONFIG/git/ignore, $CONFIG/git/attributes, $GIT_TEMPLATE_DIR]

- name: project-files
  default: true
  purpose: holds uncommitted changes to the project's files that run by themselves, such as .mcp.json and .vscode/tasks.json, until you say yes
  finds: project-files

- name: claude
  default: true
  purpose: lets Claude Code keep its data, keeps the rest of its directory private, and protects its settings, hooks, commands, agents, skills, plugins and binary
  finds: agent
  # The state file may hold a key, and the backups are of that file.
  login:
    - $CLAUDE/.credentials.json
    - $CLAUDE/.credentials.json.sealed
    - $CLAUDE_CONFIG_DIR/.claude.json|~/.claude.json
    - $CLAUDE_CONFIG_DIR/.claude.json.backup|~/.claude.json.backup
    - $CLAUDE/.config.json
    - $CLAUDE/backups
  settings:
    - {path: $CLAUDE/plugins/known_marketplaces.json|$CLAUDE/plugins/marketplaces/*/.git/config}
  protect:
    - $DATA/claude
    - ~/.local/bin/claude
  cache:
    claude: [$CLAUDE/plugins/data, $XDG_CACHE/claude, $STATE/claude, $CACHE/claude-cli-nodejs]
  follow:
    - $CLAUDE/settings.json|$CLAUDE/settings.local.json
    - $CLAUDE/CLAUDE.md|$CLAUDE/rules
    - $CLAUDE/hooks|$CLAUDE/commands|$CLAUDE/agents|$CLAUDE/skills|$CLAUDE/output-styles|$CLAUDE/workflows|$CLAUDE/themes
    - $CLAUDE/plugins/known_marketplaces.json|$CLAUDE/plugins/installed_plugins.json
    - /etc/claude-code/managed-settings.json|/Library/Application Support/ClaudeCode/managed-settings.json
  show: [$CLAUDE_CODE_PLUGIN_DIRS, $CLAUDE_ENV_FILE, $CLAUDE_CODE_SHELL_PREFIX, $CONFIG/ccstatusline]
  parents: [CLAUDE.md, CLAUDE.local.md, AGENTS.md, .mcp.json, .claude/CLAUDE.md, .claude/rules, .claude/commands, .claude/agents, .claude/skills]
  set: [DISABLE_AUTOUPDATER=1]
  linux:
    private: [$CLAUDE/shell-snapshots, $CLAUDE/session-env]
  darwin:
    # A later `claude attach` starts what these describe.
    protect: [$CLAUDE/jobs, $CLAUDE/daemon]
    prefix: [$CLAUDE.lock]

- name: codex
  purpose: in force when Codex runs; protects its config, hooks, rules, prompts, skills, plugins and binary
  finds: agent
  login: [$CODEX/auth.json, $CODEX/.credentials.json, $CODEX/.env, $CODEX/secrets]
  follow: [$CODEX/*.toml, $CODEX/hooks.json, $CODEX/hooks, $CODEX/rules, $CODEX/prompts, $CODEX/skills, $CODEX/agents, ~/.agents/skills]
  show: [~/.agents]
  parents: [AGENTS.md, AGENTS.override.md]
  linux:
    # Another Codex runs the snapshots and the helpers in tmp, and connects to the server. It can do without them.
    private: &codex-runs [$CODEX/shell_snapshots, $CODEX/tmp, $CODEX/.tmp, $CODEX/app-server-control, $CODEX/app-server-daemon]
  darwin:
    protect: *codex-runs

- name: gemini
  purpose: in force when Gemini CLI runs; protects its settings, trusted folders, extensions, commands, skills, agents, policies and binary
  finds: agent
  login: [$GEMINI/oauth_creds.json, $GEMINI/gemini-credentials.json, $GEMINI/mcp-oauth-tokens.json, $GEMINI/a2a-oauth-tokens.json, $GEMINI/.env]
  follow: [$GEMINI/settings.json, $GEMINI/GEMINI.md, $GEMINI/hooks, $GEMINI/commands, $GEMINI/skills, $GEMINI/agents, $GEMINI/policies, ~/.agents/skills]
  show: [~/.agents, $GEMINI_SYSTEM_MD]
  parents: [GEMINI.md, AGENTS.md]

- name: opencode
  purpose: lets OpenCode keep its data, and protects its config, plugins, tools, cache and binary; in force when it runs
  finds: agent
  login: [$DATA/opencode/auth.json, $DATA/opencode/mcp-auth.json]
  protect-dir: [$CONFIG/opencode, $XDG_CACHE/opencode, $XDG_CACHE/opencode/bin]
  protect: [~/.opencode, $OPENCODE_CONFIG, $OPENCODE_CONFIG_DIR, $OPENCODE_TUI_CONFIG]
  follow: [$CONFIG/opencode, $CONFIG/opencode/*.json*, $OPENCODE_CONFIG, $OPENCODE_CONFIG_DIR, $OPENCODE_CONFIG_CONTENT, ~/.agents/skills, ~/.claude/skills]
  show: [~/.agents, ~/.claude/CLAUDE.md, ~/.claude/skills]
  parents: [AGENTS.md, CLAUDE.md, opencode.json, opencode.jsonc]
  set: [OPENCODE_DISABLE_AUTOUPDATE=1]

- name: copilot
  purpose: lets Copilot CLI keep its data, keeps the rest of its directory private, and protects its settings, hooks, extensions, plugins and code; in force when it runs
  finds: agent
  login: [$COPILOT/config.json, $COPILOT/mcp-oauth-config, $COPILOT/mcp-secrets]
  protect:
    - $COPILOT_PKG_CACHE_HOME/pkg|$COPILOT_CACHE_HOME/pkg|$CACHE/copilot/pkg
  follow: [$COPILOT/settings.json, $COPILOT/mcp-config.json, $COPILOT/lsp-config.json, $COPILOT/hooks, $COPILOT/hooks/*.json, $COPILOT/agents, $COPILOT/skills, ~/.agents/skills]
  show: [~/.agents, $COPILOT_CUSTOM_INSTRUCTIONS_DIRS]
  parents: [AGENTS.md]
  set: [COPILOT_AUTO_UPDATE=false]

- name: system
  default: true
  purpose: terminals, shared memory, semaphores, staying awake, file watchers, TLS trust, file clones and a program's own sockets; no typing into your shell, no XPC services, and no looking at other processes' environment
  settings:
    - {path: ~/.profile|~/.bash_profile|~/.bash_login|~/.bashrc|~/.bash_aliases|~/.bash_logout|~/.bashrc.d/*, syntax: shell}
    - {path: $ZDOTDIR/.zshenv|~/.zshenv, directory-variable: ZDOTDIR, syntax: shell}
    - {path: $ZDOTDIR/.zprofile|~/.zprofile, directory-variable: ZDOTDIR, syntax: shell}
    - {path: $ZDOTDIR/.zshrc|~/.zshrc, directory-variable: ZDOTDIR, syntax: shell}
    - {path: $ZDOTDIR/.zlogin|~/.zlogin, directory-variable: ZDOTDIR, syntax: shell}
    - {path: $ZDOTDIR/.zlogout|~/.zlogout, directory-variable: ZDOTDIR, syntax: shell}
    - {path: $ZSH_CUSTOM/*.zsh|$ZSH/custom/*.zsh|~/.oh-my-zsh/custom/*.zsh, syntax: shell}
    - {path: $ZSH_CUSTOM/plugins/*/*.plugin.zsh|$ZSH/custom/plugins/*/*.plugin.zsh|~/.oh-my-zsh/custom/plugins/*/*.plugin.zsh, syntax: shell}
    - {path: $CONFIG/fish/config.fish|$CONFIG/fish/conf.d/*.fish|$CONFIG/fish/fish_variables, syntax: shell}
    # No shell reads these by itself, but many start-up files do.
    - {path: ~/.aliases|~/.exports|~/.functions|~/.bashrc.local|~/.zshrc.local|~/.zshenv.local|$BASH_ENV, syntax: shell}
  linux:
    # These answer lookups of users and groups. nscd's socket is left out, because it also resolves host names.
    connect:
      - /var/lib/sss/pipes/nss
      - /run/systemd/userdb/io.systemd.Multiplexer
      - /run/systemd/userdb/io.systemd.NameServiceSwitch
      - /run/systemd/userdb/io.systemd.DropIn
      - /run/systemd/userdb/io.systemd.Home
  darwin:
    feature:
      - terminals
      - shared-memory
      - own-sockets
      - clones
      - clone-exdev
      - no-injection
      - no-inspection
      - no-fcntl-writes
      - no-xpc
      - hide-existence
      - hidden-enoent
    service:
      - com.apple.trustd.agent
      - com.apple.SystemConfiguration.DNSConfiguration
      - com.apple.system.opendirectoryd.libinfo
      - com.apple.FSEvents
      # caffeinate asks this service to keep the Mac awake, and opens no driver.
      - com.apple.PowerManagement.control

- name: filter
  default: true
  purpose: makes filter the network mode unless you choose one, and opens the mirrors, gateways and MCP servers that your own settings name
  finds: hosts

- name: remote-only
  default: true
  purpose: keeps a port that is open on other hosts, such as 443, closed on a Mac's own addresses, except in their IPv4-mapped form
  darwin:
    feature: [remote-only]

- name: go
  default: true
  purpose: Go's build and module caches
  linux:
    settings:
      - {path: $GOENV|$CONFIG/go/env, variable: GOENV}
  darwin:
    settings:
      - {path: $GOENV|~/Library/Application Support/go/env, variable: GOENV}
  show: [$GOROOT, ~/sdk, $GOPATH/bin|~/go/bin]
  parents: [go.work, go.work.sum, .golangci.yml, .golangci.yaml, .golangci.toml]
  # The proxy sends large modules from storage.googleapis.com, which takes anybody's uploads and so is not here.
  host: [proxy.golang.org, sum.golang.org, vuln.go.dev]
  mirrors: [GOPROXY, GOSUMDB]
  cache:
    go:
      - {path: $GOCACHE|$CACHE/go-build, clone-for: &go [go.mod, go.work]}
      - {path: $GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod, clone-for: *go}
      - {path: $GOPATH/pkg/sumdb|~/go/pkg/sumdb, home: true, clone-for: *go}
    golangci-lint: [$GOLANGCI_LINT_CACHE|$CACHE/golangci-lint]
    staticcheck: [$STATICCHECK_CACHE|$CACHE/staticcheck]
    gopls: [{path: $GOPLSCACHE/gopls|$CACHE/gopls, variables: [GOPLSCACHE]}]

- name: node
  default: true
  purpose: the caches and stores of npm, pnpm, Yarn, Bun and Deno
  settings:
    - {path: $NPM_CONFIG_USERCONFIG|$npm_config_userconfig|~/.npmrc, variable: NPM_CONFIG_USERCONFIG}
    - {path: $CONFIG/pnpm/rc|$CONFIG/pnpm/config.yaml}
    # YARN_RC_FILENAME renames a project's file, and not the one in the home directory.
    - {path: ~/.yarnrc|~/.yarnrc.yml}
    - {path: $PREFIXES/etc/npmrc|$NPM_CONFIG_GLOBALCONFIG|$npm_config_globalconfig}
    - {path: $PARENTS/.yarnrc|$PARENTS/.yarnrc.yml|$PARENTS/.npmrc}
    - {path: $XDG_CONFIG_HOME/.bunfig.toml|~/.bunfig.toml}
  show:
    - $NODE_PATH|~/.node_modules
    - $PNPM_HOME|$DATA/pnpm|~/Library/pnpm
    - $BUN_INSTALL/install/global|~/.bun/install/global|~/.bun/_bun
    - $CONFIG/yarn/global|~/.yarn/releases
    - ~/.deno/env
    - $CYPRESS_CACHE_FOLDER|$CACHE/Cypress|~/.cache/puppeteer|~/.cache/prisma|~/.node-gyp
  parents: [node_modules, .prettierrc, .prettierrc.json, .browserslistrc]
  # corepack takes Yarn from repo.yarnpkg.com, and node-gyp its headers from nodejs.org.
  host: [registry.npmjs.org, registry.yarnpkg.com, repo.yarnpkg.com, nodejs.org, jsr.io, npm.jsr.io]
  mirrors: [NPM_CONFIG_*REGISTRY, NPM_CONFIG_DIST*URL, NPM_CONFIG_*MIRROR, PNPM_CONFIG_*REGISTRY, YARN_*REGISTRY*, BUN_CONFIG_REGISTRY, COREPACK_NPM_REGISTRY,
    JSR_URL, '*NODEJS_ORG_MIRROR', ELECTRON_MIRROR, /etc/npmrc, /usr/etc/npmrc, /usr/local/etc/npmrc, /opt/homebrew/etc/npmrc]
  cache:
    npm:
      - {path: $npm_config_cache|$NPM_CONFIG_CACHE|~/.npm, clone-for: &node [package.json]}
      - {path: $npm_package_config_node_gyp_devdir|$CACHE/node-gyp, clone-for: *node}
    corepack: [{path: $COREPACK_HOME|$XDG_CACHE/node/corepack, clone-for: *node}]
    bun: [{path: $BUN_INSTALL_CACHE_DIR|~/.bun/install/cache, clone-for: [bun.lock*]}]
    deno: [{path: $DENO_DIR|$CACHE/deno, clone-for: [deno.json*, deno.lock]}]
    yarn:
      - {path: $YARN_GLOBAL_FOLDER|~/.yarn/berry, clone-for: [yarn.lock]}
    # pnpm 11 reads only the second variable.
    pnpm: [{path: $CACHE/pnpm, variables: [npm_config_cache_dir, pnpm_config_cache_dir], clone-for: &pnpm [pnpm-lock.yaml]}]
  linux:
    cache:
      pnpm: [{path: $npm_config_store_dir|$PNPM_HOME/store|$DATA/pnpm/store, home: true, clone-for: *pnpm}]
      # This variable would also move a later Yarn's cache out of the project. Yarn 1 falls back on the temporary directory.
      yarn: [{path: $YARN_CACHE_FOLDER|$CACHE/yarn, variables: []}]
  darwin:
    settings:
      - {path: ~/Library/Preferences/pnpm/rc|~/Library/Preferences/pnpm/config.yaml}
    cache:
      pnpm: [{path: $npm_config_store_dir|$PNPM_HOME/store|~/Library/pnpm/store, home: true, clone-for: *pnpm}]
      yarn: [{path: $YARN_CACHE_FOLDER|$CACHE/Yarn, variables: []}]

- name: python
  default: true
  purpose: the caches of pip, uv, uvx and Poetry
  settings:
    - {path: $PIP_CONFIG_FILE|$CONFIG/pip/pip.conf|~/.pip/pip.conf, variable: PIP_CONFIG_FILE}
    # With UV_CONFIG_FILE, uv would ignore the project's settings.
    - {path: $UV_CONFIG_FILE|$CONFIG/uv/uv.toml|$PARENTS/uv.toml}
    - {path: $POETRY_CONFIG_DIR/config.toml|$CONFIG/pypoetry/config.toml, directory-variable: POETRY_CONFIG_DIR}
    - {path: $CONFIG/pdm/config.toml|$CONFIG/hatch/config.toml}
    - {path: $CONDARC|~/.condarc|~/.conda/.condarc|$CONFIG/conda/.condarc|$CONFIG/conda/condarc, variable: CONDARC}
    - {path: $MAMBARC|~/.mambarc, variable: MAMBARC}
    - {path: $PREFIXES/pip.conf|$PREFIXES/.condarc|$PREFIXES/condarc|$PREFIXES/conda-meta/state}
    - {path: $PREFIXES/bin/postactivate|$PREFIXES/etc/conda/activate.d/env_vars.sh, syntax: shell}
  show:
    - $VIRTUAL_ENV|$PYTHONPATH|$PYTHONUSERBASE/lib|~/Library/Python
    - $UV_PYTHON_INSTALL_DIR|$DATA/uv/python
    # Each of the tools of pipx comes with its link on PATH.
    - $PIPX_HOME/shared|$DATA/pipx/shared|~/.local/pipx/shared|~/Library/Application Support/pipx/shared
    - $POETRY_HOME/venv|$DATA/pypoetry/venv|~/Library/Application Support/pypoetry/venv
    - $VIRTUALENVS|$DATA/hatch
    - $CONDAS|~/.conda/envs
    - $PIXI_HOME/envs|~/.pixi/envs
    - $CONFIG/ruff|$CONFIG/mypy|$CONFIG/black|~/.pylintrc
  parents: [.python-version, ruff.toml, .ruff.toml, .flake8, mypy.ini]
  # uv takes its builds of Python from releases.astral.sh.
  host: [pypi.org, files.pythonhosted.org, releases.astral.sh]
  mirrors: [PIP_*INDEX_URL, PIP_FIND_LINKS, UV_INDEX, UV_DEFAULT_INDEX, UV_*INDEX_URL, UV_FIND_LINKS, UV_*_MIRROR, PIPENV_PYPI_MIRROR, PDM_PYPI_URL,
    /etc/pip.conf, /etc/xdg/pip/pip.conf, /Library/Application Support/pip/pip.conf, /etc/uv/uv.toml]
  cache:
    python3: [{path: $PIP_CACHE_DIR|$CACHE/pip, clone-for: &python [pyproject.toml, setup.py, requirements*.txt, Pipfile]}]
    uv:
      - {path: $UV_CACHE_DIR|$XDG_CACHE/uv, clone-for: *python}
      # uvx takes a lock among the installed tools.
      - {path: $UV_TOOL_DIR|$DATA/uv/tools, link: true}
    # Its virtual environments have their own paths in them, so a clone would run the user's.
    poetry: [$POETRY_CACHE_DIR|$CACHE/pypoetry]
  darwin:
    settings:
      - {path: ~/Library/Application Support/pip/pip.conf, variable: PIP_CONFIG_FILE}
      - {path: ~/Library/Application Support/pypoetry/config.toml, directory-variable: POETRY_CONFIG_DIR}
      - {path: ~/Library/Application Support/pdm/config.toml|~/Library/Application Support/hatch/config.toml}

- name: rust
  default: true
  purpose: Cargo's registry and git caches
  settings:
    - {path: $CARGO_HOME/config.toml|$CARGO_HOME/config|~/.cargo/config.toml|~/.cargo/config, directory-variable: CARGO_HOME}
    - {path: $PARENTS/.cargo/config.toml}
  show: [$CARGO_HOME/env|~/.cargo/env, $CARGO_HOME/.crates.toml|~/.cargo/.crates.toml, $CARGO_HOME/.crates2.json|~/.cargo/.crates2.json, $CONFIG/rustfmt]
  parents: [rust-toolchain, rust-toolchain.toml, rustfmt.toml, .rustfmt.toml, clippy.toml]
  host: [index.crates.io, static.crates.io, static.rust-lang.org]
  mirrors: [CARGO_REGISTRIES_*_INDEX, RUSTUP_DIST_SERVER, RUSTUP_UPDATE_ROOT]
  cache:
    cargo:
      - {path: $CARGO_HOME/registry|~/.cargo/registry, home: true, found-above: [config, config.toml], clone-for: &rust [Cargo.toml]}
      - {path: $CARGO_HOME/git|~/.cargo/git, home: true, found-above: [config, config.toml], clone-for: *rust}
      # These are locks.
      - {path: $CARGO_HOME/.package-cache|~/.cargo/.package-cache, if-exists: true}
      - {path: $CARGO_HOME/.package-cache-mutate|~/.cargo/.package-cache-mutate, if-exists: true}
  linux:
    cache:
      sccache: [$SCCACHE_DIR|$CACHE/sccache]
  darwin:
    cache:
      sccache: [$SCCACHE_DIR|$CACHE/Mozilla.sccache]
    # Cargo's own git client cannot verify a server without the keychain's service.
    set: [CARGO_NET_GIT_FETCH_WITH_CLI=true]

- name: java
  default: true
  purpose: the caches of Maven and Gradle
  settings:
    - {path: ~/.m2/settings.xml|~/.m2/toolchains.xml}
    - {path: ~/.mavenrc, syntax: shell}
    - {path: $GRADLE_USER_HOME/gradle.properties|~/.gradle/gradle.properties, directory-variable: GRADLE_USER_HOME}
    - {path: $GRADLE_USER_HOME/init.gradle*|~/.gradle/init.gradle*, directory-variable: GRADLE_USER_HOME, syntax: code}
    - {path: $GRADLE_USER_HOME/init.d/*|~/.gradle/init.d/*, syntax: code}
  show:
    - $JAVA_HOME|$MAVEN_HOME|$GRADLE_HOME|~/.jdks|~/Library/Java/JavaVirtualMachines
    - $GRADLE_USER_HOME/jdks|~/.gradle/jdks
    - $ANDROID_HOME|$ANDROID_SDK_ROOT|~/Android/Sdk|~/Library/Android/sdk
  # Gradle itself comes from GitHub, which is not here.
  host: [repo.maven.apache.org, repo1.maven.org, plugins.gradle.org, plugins-artifacts.gradle.org, services.gradle.org]
  mirrors: [MVNW_REPOURL, /etc/maven/settings.xml]
  cache:
    java:
      # From 3.9, Maven reads the second repository too, and so has what the user installs later.
      - {path: ~/.m2/repository, variables: [MAVEN_OPTS], options: '-Dmaven.repo.local={own} -Dmaven.repo.local.tail={yours}'}
      - {path: $MAVEN_USER_HOME/wrapper|~/.m2/wrapper, home: true, clone-for: [mvnw]}
      - {path: $GRADLE_USER_HOME/caches|~/.gradle/caches, home: true, clone-for: &gradle [build.gradle*, settings.gradle*]}
      - {path: $GRADLE_USER_HOME/wrapper|~/.gradle/wrapper, home: true, clone-for: *gradle}
      - $GRADLE_USER_HOME/daemon|~/.gradle/daemon
      - $GRADLE_USER_HOME/native|~/.gradle/native
      - $GRADLE_USER_HOME/notifications|~/.gradle/notifications
      - $GRADLE_USER_HOME/workers|~/.gradle/workers
      - $GRADLE_USER_HOME/.tmp|~/.gradle/.tmp

- name: swift
  default: true
  purpose: the caches of SwiftPM, clang and Xcode; on a Mac, switches off the sandboxes of swift and xcodebuild, which cannot start inside another
  show: [$SWIFTLY_HOME_DIR|~/.swiftly|$DATA/swiftly, ~/Library/Developer/Toolchains]
  parents: [.swift-version]
  cache:
    swift: [$CACHE/org.swift.swiftpm, $CLANG_MODULE_CACHE_PATH|$XDG_CACHE/clang]
  darwin:
    show: [~/Library/Preferences/com.apple.dt.Xcode.plist]
    cache:
      # nd7's front end for xcodebuild reads this variable.
      xcodebuild: [{path: ~/Library/Developer/Xcode/DerivedData, variables: [ND7_DERIVED_DATA]}]

- name: ccache
  default: true
  purpose: the cache of ccache
  cache:
    ccache:
      # ccache prefers this directory where it exists.
      - {path: $CCACHE_DIR|~/.ccache, if-exists: true, clone-for: &c [CMakeLists.txt, meson.build, configure*, '*.c', '*.cc', '*.cpp']}
      - {path: $CCACHE_DIR|$XDG_CACHE_HOME/ccache|$CACHE/ccache, clone-for: *c}
      - $CCACHE_TEMPDIR|$XDG_RUNTIME_DIR/ccache-tmp
  show: [$CONFIG/ccache]

- name: pre-commit
  default: true
  purpose: the hook environments of pre-commit
  cache:
    pre-commit: [{path: $PRE_COMMIT_HOME|$XDG_CACHE/pre-commit, clone-for: [.pre-commit-config.yaml]}]

- name: ruby
  default: true
  purpose: the caches of Bundler and RubyGems, but not the installed gems
  settings:
    - {path: $BUNDLE_USER_CONFIG|$BUNDLE_USER_HOME/config|~/.bundle/config, variable: BUNDLE_USER_CONFIG}
    - {path: $GEMRC|~/.gemrc|$CONFIG/gem/gemrc, variable: GEMRC}
  show: [$GEM_HOME|$GEM_PATH|~/.gem/ruby|$DATA/gem/ruby]
  parents: [.ruby-version, .rubocop.yml]
  host: [rubygems.org, index.rubygems.org]
  mirrors: [BUNDLE_MIRROR__*, /etc/gemrc]
  cache:
    bundle: [{path: $BUNDLE_USER_CACHE|$BUNDLE_USER_HOME/cache|~/.bundle/cache, clone-for: [Gemfile]}]
    # The place of the specs depends on the version of RubyGems.
    gem:
      - $GEM_SPEC_CACHE|$XDG_CACHE/gem
      - $GEM_SPEC_CACHE|$DATA/gem/specs
      # Making ~/.gem would change where RubyGems looks for the user's gems.
      - {path: $GEM_SPEC_CACHE|~/.gem/specs, if-exists: true}
  # Where it cannot write ~, Bundler otherwise takes a temporary home, without the user's config and cache.
  set-path:
    bundle: BUNDLE_USER_HOME=~/.bundle

- name: php
  default: true
  purpose: Composer's cache
  settings:
    - {path: $COMPOSER_HOME/config.json|$CONFIG/composer/config.json|~/.composer/config.json}
  show: [$COMPOSER_HOME/vendor|$CONFIG/composer/vendor|~/.composer/vendor]
  host: [repo.packagist.org, packagist.org]
  mirrors: []
  cache:
    composer:
      - {path: $COMPOSER_CACHE_DIR|~/.composer/cache, if-exists: true, clone-for: &php [composer.json]}
      - {path: $COMPOSER_CACHE_DIR|$COMPOSER_HOME/cache|$CACHE/composer, clone-for: *php}

- name: dotnet
  default: true
  purpose: NuGet's packages and caches
  settings:
    - {path: ~/.nuget/NuGet/NuGet.Config|$CONFIG/NuGet/NuGet.Config}
    - {path: $PARENTS/NuGet.Config|$PARENTS/nuget.config}
  show: [$DOTNET_ROOT|~/.dotnet/host|~/.dotnet/sdk|~/.dotnet/shared|~/.dotnet/packs|~/.dotnet/tools]
  parents: [global.json, Directory.Build.props]
  host: [api.nuget.org, globalcdn.nuget.org]
  mirrors: []
  cache:
    dotnet:
      - {path: $NUGET_PACKAGES|~/.nuget/packages, clone-for: ['*.sln*', '*.??proj']}
      - {path: $NUGET_HTTP_CACHE_PATH, if-exists: true}
      - {path: $NUGET_PLUGINS_CACHE_PATH, if-exists: true}
      - {path: $DATA/NuGet, variables: [NUGET_HTTP_CACHE_PATH, NUGET_PLUGINS_CACHE_PATH]}

- name: playwright
  default: true
  purpose: the browsers that Playwright downloads
  host: [cdn.playwright.dev, playwright.download.prss.microsoft.com]
  mirrors: [PLAYWRIGHT_*DOWNLOAD_HOST]
  cache:
    # Playwright is usually a project's dependency, and not on PATH.
    npx: &playwright [{path: $PLAYWRIGHT_BROWSERS_PATH|$CACHE/ms-playwright, link: true}]
    playwright: *playwright

- name: version-managers
  default: true
  purpose: the caches and downloads of mise, asdf, nvm, pyenv, rbenv, rustup and SDKMAN; their shims and installed versions are read-only
  settings:
    - {path: $MISE_GLOBAL_CONFIG_FILE|$MISE_CONFIG_DIR/config.toml|$CONFIG/mise/config.toml, variable: MISE_GLOBAL_CONFIG_FILE}
    - {path: $PARENTS/mise.toml|$PARENTS/.mise.toml|$PARENTS/mise.local.toml|$PARENTS/.mise.local.toml|~/mise.toml|~/.mise.toml}
    - {path: $PARENTS/.config/mise.toml|$PARENTS/.config/mise/config.toml|$MISE_CONFIG_DIR/config.local.toml|$CONFIG/mise/config.local.toml}
    - {path: $RBENV_ROOT/vars|~/.rbenv/vars}
    - {path: $MISE_CONFIG_DIR/conf.d/*.toml|$CONFIG/mise/conf.d/*.toml}
  show:
    - $MISE_DATA_DIR|$DATA/mise
    - $MISE_STATE_DIR/trusted-configs|$STATE/mise/trusted-configs
    - $ASDF_DIR|$ASDF_DATA_DIR|~/.asdf|~/.asdfrc
    - $NVM_DIR|~/.nvm|$CONFIG/nvm
    - $FNM_DIR|~/.fnm|$DATA/fnm|~/Library/Application Support/fnm
    - $VOLTA_HOME|~/.volta
    - $PYENV_ROOT|~/.pyenv
    - $RBENV_ROOT|~/.rbenv|~/.rvm|~/.rubies
    - $RUSTUP_HOME|~/.rustup
    - $SDKMAN_DIR|~/.sdkman
    - ~/.nodenv|~/.goenv|~/.jenv|~/.tfenv|~/.plenv|~/.phpenv|~/.gvm|~/.proto/tools
  parents: [.tool-versions, .nvmrc, .node-version, .java-version, .go-version, .sdkmanrc, .terraform-version]
  cache:
    mise:
      - $MISE_CACHE_DIR|$CACHE/mise
      - $MISE_DATA_DIR/downloads|$DATA/mise/downloads
      # These say which tasks are up to date. The rest of its state names the configs that it trusts and loads.
      - {path: $MISE_STATE_DIR/task-sources|$STATE/mise/task-sources, home: true}
      - $MISE_STATE_DIR/task-auto-outputs|$STATE/mise/task-auto-outputs
    asdf: [$ASDF_DATA_DIR/downloads|~/.asdf/downloads]
    # Making these would make a manager's own directory, or turn its cache on.
    nvm: [{path: $NVM_DIR/.cache|~/.nvm/.cache, if-exists: true}]
    pyenv: [{path: $PYENV_ROOT/cache|~/.pyenv/cache, if-exists: true}]
    rbenv: [{path: $RBENV_ROOT/cache|~/.rbenv/cache, if-exists: true}]
    rustup: [{path: $RUSTUP_HOME/downloads|~/.rustup/downloads, if-exists: true}, {path: $RUSTUP_HOME/tmp|~/.rustup/tmp, if-exists: true}]
    sdk: [{path: $SDKMAN_DIR/tmp|~/.sdkman/tmp, if-exists: true}]

- name: dotenv
  purpose: hides the project's .env files, but not their examples
  finds: dotenv

- name: gpg
  purpose: lets git and gpg sign through the restricted socket of your gpg-agent
  gives: signing and decrypting with every key in your gpg-agent, and your public keys; never a private key
  finds: gnupg
  hide: [$GNUPGHOME|~/.gnupg]

- name: browser
  purpose: lets headless Chromium start on a Mac, with its own sandbox off; untested. Linux needs no preset
  gives: the Mach services by which Chromium's processes find each other, your own browser's among them, and the power management driver
  darwin:
    feature: [browser]

- name: keychain
  purpose: lets programs use a Mac's keychain; in force when the agent can reach its login in no other way
  gives: every item of your keychain that needs no prompt, such as the tokens of gh and git, and lets the session change or remove items
  darwin:
    service: *keychain
    open: [~/Library/Keychains]
    # The Security framework keeps its list of modules there.
    write: [$DARWIN_CACHE/mds]

- name: git-https
  in-keychain: true
  purpose: lets git fetch and push over HTTPS with the logins of its store helper; osxkeychain needs the preset keychain instead
  gives: every password and token that git has stored, and all that they can do
  read: [~/.git-credentials, $CONFIG/git/credentials]

- name: gh
  in-keychain: true
  purpose: lets the GitHub CLI use your login; on a Mac it usually needs the preset keychain too
  gives: your GitHub token, and all that it can do
  read: [$GH_CONFIG_DIR|$CONFIG/gh]
  env: [GH_TOKEN, GITHUB_TOKEN, GH_ENTERPRISE_TOKEN]
  host: [github.com, api.github.com]

- name: ssh-agent
  offer: true
  purpose: lets ssh and git sign with your ssh-agent
  gives: the use of every key in the agent, though not the keys themselves
  connect: &agent [$SSH_AUTH_SOCK]
  read: [~/.ssh/*.pub, ~/.ssh/allowed_signers]

- name: git-ssh
  offer: true
  purpose: lets git fetch and push over ssh, once the host is granted with --connect HOST:22
  gives: the use of every key in the agent, and your public keys, known hosts and ssh config, with all of config.d
  connect: *agent
  read: [~/.ssh/*.pub, ~/.ssh/known_hosts, ~/.ssh/config, ~/.ssh/config.d/*]

- name: npm-auth
  purpose: lets npm, pnpm, Yarn and Bun use your registry settings and logins
  gives: your registry tokens, which may be able to publish
  read: [$NPM_CONFIG_USERCONFIG|~/.npmrc, ~/.yarnrc.yml, ~/.yarnrc, ~/.bunfig.toml, $CONFIG/pnpm/rc, $CONFIG/pnpm/auth.ini]
  env: [NPM_TOKEN, NODE_AUTH_TOKEN, YARN_NPM_AUTH_TOKEN]
  darwin:
    read: [~/Library/Preferences/pnpm/rc, ~/Library/Preferences/pnpm/auth.ini]

- name: docker
  purpose: lets docker reach its daemon
  gives: a way out of the sandbox, since a container can mount any of your files; and your registry logins
  connect:
    - $DOCKER_HOST|/var/run/docker.sock
    - $XDG_RUNTIME_DIR/docker.sock
    - ~/.docker/run/docker.sock
    - ~/.docker/desktop/docker.sock
    - ~/.colima/default/docker.sock
    - ~/.orbstack/run/docker.sock
  read: [$DOCKER_CONFIG/config.json|~/.docker/config.json, $DOCKER_CONFIG/contexts|~/.docker/contexts]
  write: [$DOCKER_CONFIG/buildx|~/.docker/buildx]

- name: clipboard
  purpose: lets you paste images, and programs copy
  gives: reading and writing the clipboard; on Linux the whole display server, which under X11 can type into your other windows
  linux:
    connect: [$XDG_RUNTIME_DIR/$WAYLAND_DISPLAY|/tmp/.X11-unix/X*]
  darwin:
    # pbcopy looks types up in the second, which is read-only.
    service: [com.apple.pasteboard.1, com.apple.lsd.mapdb]

- name: here-documents
  purpose: lets Apple's bash run a here-document from a read-only directory; elsewhere it needs no preset
  gives: a chance to change the here-documents of your own scripts while they run
  darwin:
    feature: [here-documents]
    prefix: [/private/var/tmp/sh-thd]

- name: loopback
  offer: true
  purpose: lets servers listen, and programs connect, on every port of a Mac's own addresses; a Linux session has a loopback of its own
  gives: every service that listens on your Mac, of which a debugger or Docker would run commands outside the sandbox; and other machines can reach the session's servers
  darwin:
    feature: [loopback]
