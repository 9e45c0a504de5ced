package e2e

import (
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestChoosingPresets(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.netrc", secret)
	w.Write("~/.config/gh/hosts.yml", "token")
	w.ND7("presets").OK().Says("credentials", "on request")
	w.ND7("presets", "docker").OK().Says("exposes a way out")
	w.ND7("presets", "nope").Fails(1, "no preset")
	w.Run("true", "--without", "credentails").Fails(125, "no preset")
	w.ND7("policy").OK().Says("preset credentials")
	w.ND7("policy", "--without", "all").OK().Lacks("preset")
	w.Run("cat ~/.netrc", harness.OpenHome).Lacks(secret)
	w.Run("cat ~/.netrc", "--without", "credentials").Lacks(secret)
	w.Run("cat ~/.netrc", harness.OpenHome, "--without", "credentials").Prints(secret)
	w.Write(harness.ConfigFile, "without: all\npreset: credentials")
	w.Run("cat ~/.netrc").Lacks(secret)

	s := w.Start()
	s.Allow("--preset", "git").Fails(1, "only at the start")
	s.Allow("--preset", "ssh-agent").Fails(1, "nothing to grant")
	s.Allow("--preset", "gh", "--save").OK().Says("exposes your GitHub token")
	s.Command("cat ~/.config/gh/hosts.yml").Prints("token")
	s.End().Says("nd7 run --preset gh /bin/bash")
	w.Run("cat ~/.config/gh/hosts.yml").Prints("token")
}

func TestACredentialThatAppearsLaterIsHidden(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start(harness.OpenHome)
	w.Write("~/.config/gh/hosts.yml", secret)
	w.Write("~/.config/plain", "public")
	s.Command("cat ~/.config/plain ~/.config/gh/hosts.yml").Hidden(w.Path("~/.config/gh/hosts.yml")).Says("public")
	w.Eventually("the floor cannot see it", func() bool { return s.Floor("cat ~/.config/gh/hosts.yml").Code != 0 })
}

// fakeClaude puts a script on PATH under Claude Code's name.
func fakeClaude(w *harness.Workspace, script string) {
	w.Must(os.Chmod(w.Write("~/fake/claude", "#!/bin/bash\n"+script), 0o700))
	w.Setenv("PATH=" + w.Path("~/fake") + ":" + w.Bin + ":/usr/bin:/bin")
}

func TestSecretVariablesAreWithheld(t *testing.T) {
	w := newWorkspace(t)
	fakeClaude(w, "env")
	w.Write(".mcp.json", `{"mcpServers": {"s": {"command": "s", "env": {"T": "${GITHUB_TOKEN}"}}}}`)
	w.Setenv("GITHUB_TOKEN="+secret, "DATABASE_URL=postgres://me:"+secret+"@db/app", "my_password="+secret, "npm_config_https_proxy=http://me:"+secret+"@proxy.test:3128",
		"MAX_THINKING_TOKENS=9000", "KEPT_SECRET=kept", "ANTHROPIC_API_KEY=for-claude", "AWS_SECRET_ACCESS_KEY=for-bedrock")
	w.ND7("run", "--env", "KEPT_SECRET", "claude").OK().Lacks(secret, "for-bedrock").
		Says("withheld: AWS_SECRET_ACCESS_KEY, DATABASE_URL, GITHUB_TOKEN, my_password, npm_config_https_proxy", "=9000", "=kept", "=for-claude", ".mcp.json refers to GITHUB_TOKEN", "DISABLE_AUTOUPDATER=1")
	w.Run("nd7-exec -c env; cat /proc/*/environ; true").OK().Lacks(secret, "for-claude")
	w.Run("true", "--env", "A="+secret).Fails(125, "only a variable's name").Lacks(secret)
	w.Write(".claude/settings.json", `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`)
	w.ND7("run", "claude").OK().Lacks("for-bedrock")
	w.Setenv("CLAUDE_CODE_USE_BEDROCK=1")
	w.ND7("run", "claude").OK().Says("=for-bedrock", "--secret aws:default")
}

func TestClaudesOwnFilesAreProtected(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/dotfiles/settings.json", `{"statusLine": {"command": "bash ~/.claude/line.sh"}}`)
	w.Write("~/dotfiles/claude/line.sh", "")
	w.Sh("ln -s dotfiles/claude ~/.claude; ln -s ../settings.json ~/.claude/settings.json; rm -r ~/.aws; ln -s gone ~/.aws").OK()
	s := w.Start("--write", "~")
	s.Command("touch ~/.claude/state ~/dotfiles/other").OK()
	for _, attempt := range []string{
		"echo x >> ~/.claude/settings.json", "echo x >> ~/dotfiles/settings.json", "rm ~/.claude/settings.json", "rm ~/.claude",
		"echo x >> ~/.claude/line.sh", "mkdir -p ~/.claude/skills && touch ~/.claude/skills/new", "rm ~/.aws", "mkdir -p ~/gone && touch ~/gone/config",
	} {
		s.Command(attempt).Refused()
	}
}
