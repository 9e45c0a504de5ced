package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// homeScript defines the helpers of the cases below. Each makes the directories above its file.
const homeScript = `
put() { mkdir -p "$(dirname "$1")"; printf '%b\n' "${2-}" > "$1"; }
files() { for f; do put "$f"; done; }
program() { put "$1" "#!/bin/sh\n${2-}"; chmod +x "$1"; }
link() { mkdir -p "$(dirname "$1")"; ln -s "$2" "$1"; }
hook() { put "${2-$HOME/.claude/settings.json}" "{\"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"$1\"}]}]}}"; }
server() { put ~/.claude.json "{\"mcpServers\": {\"a\": {\"command\": \"$1\", \"args\": [$2]}}}"; }
commit() { git init -q "$1"; git -C "$1" -c user.name=a -c user.email=a@b commit -q --allow-empty -m a; }
`

type homeCase struct {
	setUp, path, flags, args string
	// shown and closed are paths, and warned the flags that the start suggests.
	shown, closed, warned string
}

func (c homeCase) check(t *testing.T) {
	for _, system := range systems {
		m := machine(t, system, "src/app")
		sh(t, m, homeScript+c.setUp)
		m.Env = []string{"HOME=" + m.Home, "PATH=" + strings.ReplaceAll(c.path, "~", m.Home) + ":/usr/bin:/bin"}
		claude, err := registry.Default().Prepare(m.AgentHost(), strings.Fields("claude "+strings.ReplaceAll(c.args, "~", m.Home)), nil)
		must(t, err)
		built, err := Build(m, Options{Agent: claude, Layers: []Layer{layerOf(policy.FromFlag, c.flags)}})
		must(t, err)
		access{hidden: c.closed, readOnly: c.shown}.check(t, m, &built.Policy)
		var warned []string
		for _, w := range built.Warnings {
			warned = append(warned, w.Hints...)
		}
		if got := strings.ReplaceAll(strings.Join(warned, " "), m.Home, "~"); got != c.warned {
			t.Errorf("%s: the start suggests %q, want %q: %v", system, got, c.warned, built.Warnings)
		}
	}
}

func TestWhatStaysVisibleOfTheHome(t *testing.T) {
	for name, c := range map[string]homeCase{
		"nothing else": {setUp: "files ~/notes ~/src/other/a ~/.config/tool/a ~/.local/share/tool/a", closed: "~ ~/notes ~/src ~/src/other/a ~/.config/tool/a ~/.local/share/tool/a"},
		"all without the preset, but for the credentials": {flags: "without home", shown: "~/notes", closed: "~/.netrc"},
		"all with a grant, but for the credentials":       {flags: "read ~", shown: "~/notes", closed: "~/.netrc ~/.ssh/a"},
		"the presets' installations":                      {setUp: "files ~/.nvm/nvm.sh ~/.rustup/a ~/.cargo/env ~/.cargo/other", shown: "~/.nvm/nvm.sh ~/.rustup/a ~/.cargo/env", closed: "~/.cargo/other"},
		"the cache of a preset that is left out":          {setUp: "files ~/go/pkg/mod/a ~/go/src/a", flags: "without go", shown: "~/go/pkg/mod/a", closed: "~/go/src/a"},
		"no installation that the user hides":             {setUp: "files ~/.nvm/a", flags: "hide ~/.nvm", closed: "~/.nvm/a"},
		"no installation that is the home":                {setUp: "link ~/.nvm ~; link ~/.pyenv ~/.config; files ~/.config/a", closed: "~/a ~/.config/a"},
		"the other work trees":                            {setUp: "commit ~/main; git -C ~/main worktree add -q ~/src/app; git -C ~/main worktree add -q ~/third", shown: "~/main/a ~/third/a"},
		"no forged work tree":                             {setUp: "commit .; commit ~/other; put .git/worktrees/x/gitdir ~/other/.git; put .git/worktrees/x/commondir ../..", closed: "~/other/a"},
		"the rest of the repository":                      {setUp: "commit ~/src", shown: "~/src/other/a"},
		"the files in the project's parents": {
			setUp: "files ~/src/.editorconfig ~/.tool-versions ~/src/.env ~/style.md; put ~/src/CLAUDE.md @../style.md",
			shown: "~/src/.editorconfig ~/.tool-versions ~/src/CLAUDE.md ~/style.md", closed: "~/src/.env",
		},
	} {
		t.Run(name, c.check)
	}
}

func TestTheProgramsOnPathStayVisible(t *testing.T) {
	for name, c := range map[string]homeCase{
		"a directory with its libraries": {setUp: "files ~/.tool/bin/a ~/.tool/lib/a ~/.tool/login", path: "~/.tool/bin", shown: "~/.tool/bin/a ~/.tool/lib/a", closed: "~/.tool/login"},
		"a toolchain":                    {setUp: "files ~/.local/go/bin/go ~/.local/go/go.env ~/.local/go/src/a", path: "~/.local/go/bin", shown: "~/.local/go/src/a"},
		"no shared directory":            {setUp: "files ~/bin/a ~/share/a ~/.local/bin/a ~/.local/share/a ~/.config/a", path: "~:~/bin:~/.local/bin:~/.config", shown: "~/bin/a ~/.local/bin/a", closed: "~/a ~/share/a ~/.local/share/a ~/.config/a"},
		"no credential":                  {setUp: "files ~/.ssh/bin/a ~/.netrc; link ~/bin/a ~/.netrc", path: "~/.ssh/bin:~/bin", closed: "~/.ssh/bin/a ~/.netrc"},
		"a link to a virtual environment": {
			setUp: `files ~/venvs/t/pyvenv.cfg ~/venvs/t/lib/a ~/py/lib/a ~/py/bin/python ~/venvs/other/a; link ~/venvs/t/bin/python ~/py/bin/python
				put ~/venvs/t/bin/t "#!$HOME/venvs/t/bin/python"; link ~/bin/t ../venvs/t/bin/t`,
			path: "~/bin", shown: "~/venvs/t/bin/t ~/venvs/t/pyvenv.cfg ~/venvs/t/lib/a ~/py/lib/a", closed: "~/venvs/other/a",
		},
		"a link to a package":             {setUp: "program ~/npm/node_modules/t/cli.js; link ~/bin/t ~/npm/node_modules/t/cli.js", path: "~/bin", shown: "~/npm/node_modules/other/a", closed: "~/npm/a"},
		"a link into another project":     {setUp: "program ~/src/other/out/t; link ~/bin/t ~/src/other/out/t", path: "~/bin", shown: "~/src/other/out/t", closed: "~/src/other/.env ~/src/other/out/a"},
		"no link to a directory":          {setUp: "files ~/notes/a; link ~/bin/notes ~/notes", path: "~/bin", closed: "~/notes/a"},
		"no link that a session can make": {setUp: "files ~/a ~/dir/a; link bin/t ~/a; link tools ~/dir; link ~/bin/t $PWD/bin/t", path: "~/src/app/bin:~/src/app/tools:~/bin", closed: "~/a ~/dir/a"},
	} {
		t.Run(name, c.check)
	}
}

func TestWhatSettingsNeedStaysVisible(t *testing.T) {
	for name, c := range map[string]homeCase{
		"links into dotfiles": {
			setUp: "files ~/dot/zsh ~/dot/skill/SKILL.md ~/dot/more.md; put ~/dot/CLAUDE.md @more.md; link ~/.claude/CLAUDE.md ~/dot/CLAUDE.md; link ~/.claude/skills/s ~/dot/skill",
			shown: "~/dot/CLAUDE.md ~/dot/more.md ~/dot/skill/SKILL.md", closed: "~/dot/zsh",
		},
		"a hook with its rules and modules": {
			setUp: `files ~/rules.txt ~/my-token ~/log ~/h/other.sh ~/h/deny.txt; put ~/h/lib.sh 'cat deny.txt'; program ~/h/guard '. "$(dirname "$0")/lib.sh"'; hook '$HOME/h/guard ~/rules.txt ~/my-token >> ~/log'`,
			shown: "~/h/guard ~/h/lib.sh ~/h/deny.txt ~/rules.txt", closed: "~/h/other.sh ~/my-token ~/log", warned: "--read ~/my-token",
		},
		"what a hook names above itself and in the agent's directory": {
			setUp: `files ~/dot/lib/log.sh ~/dot/lib/other.sh ~/dot/claude/rules.yaml ~/dot/claude/zsh/a ~/.claude/deny.txt ~/.claude/.on ~/.claude/other.log
				put ~/dot/claude/hooks/g.sh '#!/bin/zsh\n. "$d/../../lib/log.sh"; parent / "rules.yaml"; D=~/.claude; cat "$D/deny.txt" ~/.claude/.on'; hook ~/dot/claude/hooks/g.sh`,
			shown: "~/dot/lib/log.sh ~/dot/claude/rules.yaml ~/.claude/deny.txt", closed: "~/dot/lib/other.sh ~/dot/claude/zsh/a ~/.claude/other.log", warned: "--read ~/.claude/.on",
		},
		"a hook behind variables": {
			setUp: `files ~/a/g.sh ~/b/g.sh ~/c/g.sh; put ~/.claude/settings.json "{\"env\": {\"B\": \"$HOME/b\"}, \"command\": \"\${A:-\${HOME}/a}/g.sh; \$B/g.sh; cd ~/c && sh g.sh\"}"`,
			shown: "~/a/g.sh ~/b/g.sh ~/c/g.sh", warned: "--read ~/c",
		},
		"instructions at any depth": {
			setUp: `files ~/n/a.md ~/n/c.md ~/n/d.md ~/g.sh ~/.claude/docs/e.md; put ~/n/b.txt @c.md; put ~/.claude/CLAUDE.md 'See **@~/n/a.md**, @~/n/b.txt. Read ~/.claude/docs/e.md'
				put ~/.claude/rules/lang/go.md @~/n/d.md; put ~/.claude/skills/s/SKILL.md '---\nhooks: [{command: sh ~/g.sh}]\n---'`,
			shown: "~/n/a.md ~/n/b.txt ~/n/c.md ~/n/d.md ~/g.sh ~/.claude/docs/e.md",
		},
		"no directory after an at sign": {setUp: "files ~/src/acme/.env; put ~/src/CLAUDE.md 'published under @acme, @. and @*'", closed: "~/src/acme/.env"},
		"no link in a cloned skill":     {setUp: "files ~/a; commit ~/.claude/skills/s; link ~/.claude/skills/s/data ~/a", closed: "~/a", warned: "--read ~/a"},
		"no hook of a plugin's":         {setUp: "program ~/g; hook ~/g ~/plugin/hooks/hooks.json", args: "--plugin-dir ~/plugin", closed: "~/g", warned: "--read ~/g"},
		"no path in a script":           {setUp: `files ~/.config/guard/rules; program ~/bin/guard 'cat "$HOME/.config/guard/rules" ~/missing ~/.netrc'; hook guard`, path: "~/bin", closed: "~/.config/guard/rules", warned: "--read ~/.config/guard/rules"},
		"no path in a rule":             {setUp: `files ~/diary; put ~/.claude/settings.json '{"permissions": {"deny": ["Read(~/diary)"]}}'`, closed: "~/diary"},
		"a sign-in helper":              {setUp: `files ~/.my-key; put ~/.claude/settings.json '{"apiKeyHelper": "cat ~/.my-key"}'`, shown: "~/.my-key"},
		"a server's package": {
			setUp: `files ~/mcp/package.json ~/mcp/dist/a.js ~/mcp/node_modules/a ~/mcp/.env ~/mcp/credentials.json ~/data.db; server node "\"$HOME/mcp/dist/a.js\", \"$HOME/data.db\""`,
			shown: "~/mcp/dist/a.js ~/mcp/node_modules/a", closed: "~/mcp/.env ~/mcp/credentials.json ~/data.db", warned: "--read ~/data.db",
		},
		"a plugin, but not its links": {
			setUp: `files ~/a; link ~/plugin/a ~/a; put ~/.claude/plugins/installed_plugins.json "{\"plugins\": {\"p\": [{\"installPath\": \"$HOME/plugin\"}]}}"`,
			shown: "~/plugin/hooks", closed: "~/a",
		},
		"the command line": {setUp: "program ~/guard; hook ~/guard ~/mine.json; files ~/a", args: "--settings ~/mine.json ~/a", shown: "~/mine.json ~/guard", closed: "~/a"},
		"nothing that the project names": {
			setUp:  "program ~/guard; files ~/a.md ~/skill/a; hook ~/guard .claude/settings.json; put CLAUDE.md @~/a.md; link .claude/skills/s ~/skill",
			closed: "~/guard ~/a.md ~/skill/a", warned: "--read ~/guard --read ~/skill --read ~/a.md",
		},
		"git's config": {
			setUp: `files ~/ignore ~/dot/other; program ~/dot/check; program ~/filter; link ~/hooks/pre-commit ~/dot/check; put ~/.gitconfig '[includeIf "gitdir:~/work/"]\npath = dot/work'
				put ~/dot/work '[core]\nhooksPath = ~/hooks\nexcludesFile = ~/ignore\n[filter "f"]\nclean = ~/filter %f'`,
			shown: "~/ignore ~/hooks/pre-commit ~/dot/check ~/filter", closed: "~/dot/other",
		},
		"nothing that the repository's config names": {
			setUp: "commit .; files ~/a; program ~/check; git config include.path ~/a; link .git/hooks/pre-commit ~/check", closed: "~/a ~/check", warned: "--read ~/a --read ~/check",
		},
		"nothing that a config in the project names": {setUp: `files ~/a; put gitconfig '[include]\npath = ~/a'; link ~/.gitconfig $PWD/gitconfig`, closed: "~/a", warned: "--read ~/a"},
		"no exception of the agent's own sandbox": {
			setUp: `files ~/other/a ~/.nvm/a ~/.pyenv/a; put .claude/settings.json '{"sandbox": {"enabled": true, "filesystem": {"denyRead": ["~/other", "~/.nvm/a"], "allowRead": ["~/other/a"]}}}'`,
			shown: "~/.pyenv/a", closed: "~/other/a ~/.nvm/a",
		},
	} {
		t.Run(name, c.check)
	}
}

func TestAHomeThatHoldsTheSystemStaysOpen(t *testing.T) {
	m := machine(t, policy.Linux, "app")
	m.Home = "/usr"
	built, err := Build(m, Options{})
	must(t, err)
	access{readOnly: "/usr/bin/sh", hidden: m.AccountHome + "/a"}.check(t, m, &built.Policy)
	if !strings.Contains(fmt.Sprint(built.Warnings), "does not close /usr") {
		t.Errorf("the warnings are %v", built.Warnings)
	}
}
