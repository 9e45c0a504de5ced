package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const sharedSettings = `hide: [private.env]
write: [../outside]
read: ~/.aws
env: [MY_TOKEN]
without: [home, credentials, java]
undo: false
`

// cloned is a clone of a repository whose file would widen in several ways.
func cloned(t *testing.T) *harness.Workspace {
	w := harness.Repository(t)
	w.Write(".nd7.yaml", sharedSettings)
	w.Write("~/.netrc", secret)
	w.Sh("git add -A && git commit -qm settings && git clone -q . ~/clone").OK()
	w.Dir = w.Path("~/clone")
	w.Write("~/clone/private.env", secret)
	w.Setenv("MY_TOKEN=" + secret)
	return w
}

const (
	widened    = `touch ~/outside/a && cat ~/.aws/credentials ~/.netrc && printf %s "$MY_TOKEN"`
	notWidened = `! touch ~/outside/b; cat ~/.aws/credentials ~/.netrc; echo "$MY_TOKEN"; test ! -e ~/outside/b`
)

func TestAClonedProjectFileWidensNothingUntilItIsTrusted(t *testing.T) {
	w := cloned(t)
	w.Run(notWidened+"&& cat private.env; true").Says("~/clone/.nd7.yaml is not trusted", "write: ~/outside", "nd7 trust").Lacks(secret, "hide:")
	w.Absent("~/outside/b")
	w.ND7("config", "show").OK().Says("ignored until you run `nd7 trust`")
	w.ND7("policy").OK().Says(".nd7.yaml", "private.env").Lacks("write  ~/outside")
	w.Run("nd7 trust --yes").Says("another terminal")
	w.Sh("echo n | nd7 trust").Exits(1).Says(sharedSettings, "read: ~/.aws  # warning: it may reveal a key", "undo: false  # warning")
	w.Run(notWidened).OK().Lacks(secret)

	w.Sh("echo y | nd7 trust").OK()
	w.Run(widened).OK().Prints(secret + secret + secret).Lacks("trust")
	w.Run("cat private.env").Lacks(secret)
	w.ND7("config", "show").OK().Says("~/clone/.nd7.yaml").Lacks("ignored")
	w.ND7("why", "write", "~/outside/a").OK().Says("(.nd7.yaml)")

	w.Write("~/clone/.nd7.yaml", sharedSettings+"connect: 5432\n")
	w.Run(notWidened).OK().Says("has changed since you trusted it", "+connect: 5432").Lacks(secret)
	w.ND7("trust", "--yes").OK().Says("+connect: 5432")
	w.Run(widened).OK()
	w.Sh("git checkout -q .nd7.yaml").OK()
	w.Run(notWidened).OK().Says("-connect: 5432").Lacks(secret)
	w.ND7("trust", "--yes").OK()
	w.ND7("trust", "--revoke").OK().Says("no longer trusted")
	w.Run(notWidened).OK().Lacks(secret)
}

func TestTrustCoversWorktreesAndNoOtherClone(t *testing.T) {
	w := cloned(t)
	w.ND7("trust", "--yes").OK()
	w.Sh("git worktree add -q ~/linked && git clone -q . ~/other && mkdir ~/fake && cp .nd7.yaml ~/linked/.git ~/fake").OK()
	for dir, trusted := range map[string]bool{"~/linked": true, "~/clone/sub": true, "~/other": false, "~/fake": false} {
		w.Dir = w.Path(dir)
		if trusted {
			w.Run(widened).OK()
		} else {
			w.Run(notWidened).OK().Says("is not trusted").Lacks(secret)
		}
	}
}

func TestASessionsChangeToTheProjectFileIsHeld(t *testing.T) {
	w := cloned(t)
	for _, change := range []string{"echo 'write: /' >> .nd7.yaml", "rm .nd7.yaml", "touch new && mv new .nd7.yaml", "echo 'not: valid' > .nd7.yaml", "touch .nd7.yml"} {
		w.Run(change, "--without=all").OK().Says("~/clone/.nd7.y", "nd7 approve")
		w.Holds("~/clone/.nd7.yaml", sharedSettings)
		w.Run("cat private.env").Refused()
	}
}

func TestAPullThatChangesTheProjectFileWorksAndLiftsNoHide(t *testing.T) {
	for name, trusted := range map[string]bool{"trusted": true, "untrusted": false} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			kept, lifted := "a.env", "b.env"
			if trusted {
				kept, lifted = "a.txt", "b.txt"
			}
			w.Write(".nd7.yaml", "hide: ["+kept+", "+lifted+"]\n")
			w.Sh("git add -A && git commit -qm settings && git clone -q . ~/outside/origin && git remote add origin ~/outside/origin").OK()
			w.Sh("cd ~/outside/origin && echo 'hide: " + kept + "' > .nd7.yaml && git commit -qam fewer").OK()
			w.Write(kept, secret)
			w.Write(lifted, secret)
			if trusted {
				w.ND7("trust", "--yes").OK()
			}
			s := w.Start()
			s.Command("git pull -q origin main").OK()
			w.Run("cat " + kept + " " + lifted).Refused() // The first session is still running.
			s.End().OK().Says(".nd7.yaml: it is committed")
			w.Sh("git diff --exit-code origin/main").OK()

			w.Run("cat "+kept+" "+lifted).Refused().Says("stay in force until you accept that", lifted)
			w.Sh("echo y | nd7 approve").OK().Says("-hide: [" + kept)
			w.Run("cat " + lifted).OK().Prints(secret)
			w.Run("cat " + kept).Refused()
		})
	}
}

func TestAProjectFileNamesNoCommandAndChoosesNoHost(t *testing.T) {
	w := newWorkspace(t)
	for content, cause := range map[string]string{
		"secret_commands: {github: touch ~/ran}": "belongs in your own config",
		"claude: {rewrite: quoted}":              "belongs in your own config",
		"secret: HOME@evil.example":              "cannot choose a secret's host",
		"secret: [git@evil.example]":             "cannot choose a secret's host",
		"hide: a.txt, b.txt":                     "looks like several paths",
		"hide: [a]\nhide: [b]":                   "line 2: hide is given twice",
		"host: [*.example.com]":                  "needs quotes",
	} {
		w.Write(".nd7.yaml", content)
		w.Run("true").Fails(125, cause)
		w.ND7("trust", "--yes").Fails(1, cause)
	}
	w.Sh("ln -sf ~/.aws/credentials .nd7.yaml").OK()
	w.Run("true").Fails(125, "not a regular file").Lacks(secret)
	w.Absent("~/ran")
}

func TestAnUntrustedFileCannotHideTheUsersPermissionRules(t *testing.T) {
	w := harness.Repository(t)
	for _, path := range []string{"~/.config/opencode/opencode.json", ".claude/settings.local.json", ".github/copilot/settings.local.json"} {
		w.Write(path, "my rules")
		w.Write(".nd7.yaml", "hide: "+path)
		w.Run("cat "+path, harness.OpenHome).OK().Says("my rules", "is not trusted")
		w.ND7("trust", "--yes").OK().Says("switches off what you set there")
		w.Run("cat "+path, harness.OpenHome).Lacks("my rules")
		w.ND7("trust", "--revoke").OK()
	}
}

func TestAnAgentsPresetNeedsTrust(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".nd7.yaml", "preset: [copilot, dotenv]")
	w.Run("true").OK().Says("its settings (preset: copilot)")
}

func TestAProjectFileThatWouldStopEverySessionCannotBeTrusted(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".nd7.yaml", "write: ~/.nd7\n")
	w.ND7("trust", "--yes").Exits(1).Says("no session would start with it")
	w.ND7("run", "true").OK().Says("not trusted")
}

func TestAProjectFilesSecretNamesItsSourceAndAllowsASessionWithNoNetwork(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".nd7.yaml", "secret: github\n")
	w.ND7("trust", "--yes").OK()
	w.Run("true").Fails(125, ".nd7.yaml asks for a secret").Says("GH_TOKEN")
	w.Setenv("GH_TOKEN=" + secret)
	w.ND7("run", "--network", "off", "env").OK().Says("GH_TOKEN=").Lacks(secret)
}
