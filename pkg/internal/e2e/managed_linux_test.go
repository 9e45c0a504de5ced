package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// managedRule is how a refusal names the managed policy.
const managedRule = "your administrator's /etc/nd7/policy.yaml"

func TestNothingOpensWhatTheManagedPolicyHides(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/outside/payroll/june", harness.Secret)
	w.Write("~/outside/notes", "notes")
	w.Write("certs/key.pem", harness.Secret)
	w.Write(".env", harness.Secret)
	w.Write("~/.config/gh/hosts.yml", harness.Secret)
	const read = "cat ~/outside/notes; cat ~/outside/payroll/june certs/key.pem .env ~/.config/gh/hosts.yml"
	w.Run(read, "--preset", "gh").OK().Says(strings.Repeat(harness.Secret, 4))
	w.Manage("hide: [~/outside/payroll, '*.pem', ~/missing, ~/.config/gh]\npreset: [dotenv]\n")
	w.Run(read).Refused(harness.NotFound).Says("notes").Lacks("missing")
	w.Run(read, "--without", "all", "--read", w.Home).Refused(harness.NotFound).Says("notes")
	w.Run(read, "--preset", "gh").Refused(harness.NotFound).Says("notes", managedRule)
	w.Run(read, "--without", "dotenv").Fails(125, managedRule+" does not allow --without dotenv")
	w.Run(read, "--reduced").Fails(125, managedRule)
	w.Sh("ln -s ~/outside/payroll ~/link").OK()
	s := w.Start()
	for _, path := range []string{"~/outside/payroll", "~/outside/payroll/june", "~/link/june", "certs/key.pem", ".env"} {
		w.Run(read, "--read", w.Path(path)).Fails(125, managedRule+" does not allow --read")
		s.Allow("--read", w.Path(path)).Fails(1, managedRule)
	}
	s.Allow("--preset", "gh").Fails(1, managedRule)
	s.Allow("--read", w.Home).OK()
	s.Command(read).Refused(harness.NotFound).Says("notes")
	w.ND7("why", "read", w.Path("~/outside/payroll/june")).Exits(1).Says("is hidden, by "+managedRule, "nothing can change this")
	w.ND7("policy").OK().Says("hide: ~/outside/payroll", "binds the session")
	s.End().OK()

	w.Write(harness.ConfigFile, "read: [~/outside/payroll]\nwithout: [dotenv]\n")
	w.Write(".nd7.yaml", "read: [certs/key.pem]\n")
	w.ND7("trust", "--yes").OK()
	w.Run(read).Refused(harness.NotFound).Says("notes", "config: "+managedRule, ".nd7.yaml: "+managedRule)
	w.Setenv("HOME=" + w.Mkdir("~/other"))
	w.Run("cat "+w.Path("~/outside/payroll/june"), "--without", "home").Refused(harness.NotFound)
}

func TestOnlyWhatTheManagedPolicyListsIsGranted(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	w.Mkdir("~/data/sub")
	w.Mkdir("~/else")
	w.Write("~/shared/.netrc", "")
	w.Sh("ln -s ~/else ~/data/link").OK()
	w.Setenv("MADE_UP_TOKEN="+harness.Secret, "GH_TOKEN="+harness.Secret)
	w.Manage(`allow:
  host: ['*.ok.example']
  connect: ['db.example:5432']
  write: [~/data]
  read: ["~"]
  secret: [github]
  preset: [here-documents]
  listen: any
`)
	s := w.Start()
	for _, flags := range []string{
		"--host other.example", "--host *.example.org", "--connect other.example:443", "--connect a.ok.example:22", "--connect 5432", "--write ~/else", "--write ~/data/link", "--write ~",
		"--read ~/.ssh", "--read /etc", "--secret github:all", "--secret MADE_UP_TOKEN@a.ok.example", "--preset docker", "--env MADE_UP_TOKEN",
	} {
		words := strings.Fields(strings.ReplaceAll(flags, "~", w.Home))
		w.Run("touch ran", words...).Fails(125, managedRule+" does not allow")
		s.Allow(words...).Fails(1, managedRule+" does not allow")
	}
	for _, flags := range []string{"--network https", "--without all", "--without home", "--project " + w.Home, "--project " + w.Path("~/else")} {
		w.Run("touch ran", strings.Fields(flags)...).Fails(125, managedRule+" does not allow")
	}
	w.Absent("ran")
	s.Floor("nd7 allow --host other.example").Exits(1).Says(managedRule)
	s.Floor(harness.Curl("https://other.example")).Refused(harness.Disconnected)
	s.Floor(harness.Curl("http://other.example")).Says(managedRule).Lacks("nd7 allow")
	w.ND7("status").Says("no live grants").Lacks("pending")
	w.ND7("log").Says(managedRule)
	w.ND7("why", "connect", "other.example").Exits(1).Says("nothing can change this: " + managedRule)

	s.Allow("--host", "a.ok.example", "--connect", "db.example:5432", "--secret", "github:read", "--read", w.Path("~/else"), w.Path("~/data/sub")).OK()
	s.Command("touch ~/data/sub/file && " + harness.Curl("https://a.ok.example https://registry.npmjs.org")).OK().Prints(harness.Greeting + harness.Greeting)
	s.End().OK()
	w.Run("touch ~/data/file", "--project", w.Path("~/data"), "--preset", "dotenv", "--hide", w.Outside, "--secret", "github").OK()

	// A host in the user's settings is a grant too.
	w.Setenv("npm_config_registry=https://mirror.example", "PIP_INDEX_URL=https://pip.ok.example", "ANTHROPIC_BASE_URL=https://gateway.example")
	w.Run(harness.Curl("https://pip.ok.example")).OK().Says("npm_config_registry: " + managedRule)
	w.Run(harness.Curl("https://mirror.example")).Refused(harness.Disconnected)
	w.ND7("policy").OK().Says(managedRule + " does not allow --host gateway.example")
}

func TestTheManagedPolicyBoundsTheOtherKeys(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	w.Write(harness.ConfigFile, "network: https\ntimeout: 9h\nmemory: 1GiB\nundo: false\n")
	w.Run(harness.Curl("https://any.example")).OK()
	w.Manage("network: off\ntimeout: 1h\nmemory: 2GiB\nundo: true\nexec: [/usr/bin]\n")
	w.Run("touch made; "+harness.Curl("https://any.example")).Refused(harness.Unresolved).Says("does not allow network: https, so it is off", "timeout: 9h, so it is 1h")
	w.ND7("diff").OK().Says("made")
	w.ND7("config", "show").OK().Says("1GiB", "policy.yaml")
	for _, flags := range []string{"--network=filter", "--timeout=2h", "--timeout=none", "--memory=3GiB", "--undo=false", "--connect=any.example:443", "--exec=" + w.Project} {
		w.Run("true", flags).Exits(125).Says(managedRule + " does not allow " + strings.Split(flags, "=")[0])
	}
	w.Run("true", "--timeout=5m", "--memory=2GiB", "--exec=/usr/bin/true").OK()
	w.Run("cp /usr/bin/true own && ./own").Refused()

	w.Manage("allow: {project: [~/outside]}")
	w.Run("true").Exits(125).Says(managedRule + " does not allow a session in")
	w.Dir = w.Outside
	w.Run("true").OK()
}

func TestANewManagedPolicyBindsARunningSessionsGrants(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	s.Allow("--host", "first.example").OK()
	w.Manage("allow: {}")
	s.Allow("--host", "second.example").Fails(1, managedRule)
	w.Manage("allow: [")
	s.Allow("--host", "second.example").Fails(1, "policy.yaml")
	s.Revoke("--host", "first.example").OK()
	w.ND7("stop").OK()
}

func TestAManagedPolicyThatIsWrongStopsND7(t *testing.T) {
	w := newWorkspace(t)
	refused := func(cause string) {
		t.Helper()
		w.Run("touch ran").Fails(125, cause).Says("policy.y")
		w.Absent("ran")
	}
	for text, cause := range map[string]string{
		"hid: [~/x]":                 `line 1: unknown key "hid"; did you mean "hide"?`,
		"host: [github.com]":         "put host under allow",
		"allow:\n  hosts: [a.test]":  `line 2: unknown key "hosts"; did you mean "host"?`,
		"allow:\n  host: [any]":      "in place of the list",
		"":                           "has no rules",
		"# allow: {}\n":              "has no rules",
		"memory: 8":                  "is not a size",
		"network: off\n---\nask: no": "a second document",
	} {
		w.Manage(text)
		refused(cause)
	}
	w.ND7("policy").Fails(1, "policy.yaml")
	w.Manage("\ufeffNetwork: off\r\n")
	w.ND7("policy").OK().Says("network: off")
	w.Run("echo >> "+w.Path(harness.ManagedFile), "--write", w.Path("~/root")).Refused()
	w.Must(os.Chmod(w.Path(harness.ManagedFile), 0o666))
	refused("can be changed by other users")
	if os.Getuid() == 0 {
		w.Must(os.Chown(w.Path(harness.ManagedFile), 4242, -1))
	} else {
		w.Must(os.Chmod(w.Path(harness.ManagedFile), 0))
		refused("permission denied")
		w.Setenv("ND7_TEST_ROOT_UID=0")
	}
	refused("and not to root")
	w.Sh("cd ~/root/etc/nd7 && mv policy.yaml policy.yml").OK()
	refused("would be ignored")
}

func TestDoctorWorksUnderAManagedPolicy(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Manage("network: off\nallow: {}")
	w.ND7("doctor").OK().Says("policy.yaml is root's, and binds every session")
	w.ND7("trial", "/bin/true").Fails(125, "only nd7 doctor")
	w.Manage("allow: none")
	w.ND7("doctor").Exits(1).Says("policy.yaml: line 1", "sudoedit")
}

func TestTheManagedPatternsHoldWhereverASessionLooks(t *testing.T) {
	w := harness.Repository(t)
	for _, dir := range []string{w.Project, "~/api", "~/lib"} {
		w.Write(dir+"/deep/.env", harness.Secret)
		w.Write(dir+"/key.pem", harness.Secret)
		w.Write(dir+"/plain", "plain")
	}
	read := func(dir string) string { return "cd " + dir + " && cat deep/.env key.pem plain" }
	w.Dir = w.Mkdir("sub")
	w.Run(read("..")).OK().Says(harness.Secret)
	w.Run(read(".."), "--preset", "dotenv", "--hide", "*.pem").Says("plain").Lacks(harness.Secret)
	w.Manage("hide: ['*.pem']\npreset: [dotenv]")
	w.Run("true", "--read", w.Path("~/api/key.pem")).Fails(125, managedRule)
	s := w.Start("--write", w.Path("~/api"))
	s.Allow("--read", w.Path("~/lib")).OK()
	for _, do := range s.Profiles() {
		for _, dir := range []string{"..", "~/api", "~/lib"} {
			do(read(dir)).Says("plain").Lacks(harness.Secret)
		}
	}
	w.Write("~/lib/later.pem", harness.Secret)
	s.Command("cat ~/lib/later.pem ~/lib/plain").Says("plain").Lacks(harness.Secret)
	w.Dir = w.Path("~/api")
	w.Run(read("."), "--project", w.Project).Says("plain").Lacks(harness.Secret)
}

func TestOnlyTheListOpensWhatAManagedPresetHides(t *testing.T) {
	w := newWorkspace(t)
	const read = "cat ~/.config/gh/hosts.yml"
	w.Write("~/.config/gh/hosts.yml", harness.Secret)
	w.Manage("preset: [credentials]")
	w.Run(read, "--preset", "gh").Refused(harness.NotFound).Says(managedRule)
	w.Start().Allow("--preset", "gh").Fails(1, managedRule)
	w.Manage("preset: [credentials]\nallow: {preset: [gh]}")
	w.Run(read, "--preset", "gh").OK().Prints(harness.Secret)
	w.ND7("policy", "--agent", "claude").OK().Lacks("left out")
}
