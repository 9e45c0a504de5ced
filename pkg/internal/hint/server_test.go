package hint

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/scratchtest"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// macServer is that of a macOS session, in a home whose ~/.aws holds a link to ~/outside.
func macServer(t testing.TB) *Server {
	t.Helper()
	home := scratchtest.Home(t)
	m := compile.Machine{System: policy.Darwin, Home: home, AccountHome: home, Dir: home + "/project", Self: "/opt/nd7/nd7", Exit: "/opt/nd7/nd7-exec"}
	for _, dir := range []string{"project", "outside", ".aws"} {
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	built, err := compile.Build(m, compile.Options{Layers: []compile.Layer{{Grants: grant.Of(grant.Without, "all")}}})
	if err != nil || os.Symlink("../outside", home+"/.aws/link") != nil {
		t.Fatal(err)
	}
	record := func() (*session.Record, error) { return &session.Record{Policy: built.Policy}, nil }
	return &Server{Recorder: &Recorder{Machine: m, Record: record}, Session: 7, NameOf: func(host string) string { return host }}
}

func TestHintsOnMacOS(t *testing.T) {
	d := macServer(t)
	for output, want := range map[string]string{
		"Error: listen EPERM: operation not permitted 127.0.0.1:3000":                                 "nd7 allow --listen 3000 --session 7",
		"  self.socket.bind(self.server_address)\nPermissionError: [Errno 1] Operation not permitted": "nd7 allow --listen 8123 --session 7",
		"curl: (7) Failed to connect to localhost port 5432 after 0 ms":                               "nd7 allow --connect 5432 --session 7",
		"curl: (7) Failed to connect to a.example port 443 after 0 ms":                                "",
		"touch: ~/.aws/link/a: Operation not permitted":                                               "~/.aws is hidden. nd7 does not say",
		"cat: ~/.aws/credentials: No such file or directory":                                          "~/.aws is hidden. nd7 does not say",
		"sandbox-exec: sandbox_apply: Operation not permitted":                                        "swift build --disable-sandbox",
		"mkdir: ~/outside/new: Operation not permitted":                                               "nd7 allow --create --write ~/outside/new",
		"mkdir: ~/outside/__pycache__: Operation not permitted":                                       "",
		"touch: /nd7-absent/a: Permission denied":                                                     "",
		"touch: a: Operation not permitted":                                                           "",
	} {
		got := d.Respond(agent.Request{Event: agent.AfterTool, Text: "python3 -m http.server 8123", Output: output}).Model
		got = strings.ReplaceAll(got, d.Machine.Home, "~")
		if !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s\ngot %q, want %q", output, got, want)
		}
	}
}

func TestTheModelIsToldWhatDiffersOnMacOS(t *testing.T) {
	d := macServer(t)
	d.Temp = "/private/var/folders/xx/T"
	got := d.Respond(agent.Request{Event: agent.SessionStart}).Model
	for _, want := range []string{"$TMPDIR, which is /private/var/folders/xx/T", `gives "Operation not permitted"`} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestTheExitSummaryLeavesOutHarmlessDenials(t *testing.T) {
	d := macServer(t)
	for _, a := range []policy.Action{
		{Op: policy.OpWrite, Path: "/private/tmp/cc-socks"},
		{Op: policy.OpConnect, Path: "/private/tmp/cc-socks/12.sock"},
		{Op: policy.OpWrite, Path: "/dev/dtracehelper"},
		{Op: policy.OpRead, Path: d.Machine.Home + "/.ssh/config"},
	} {
		if !d.Denied(a) || len(d.Summary()) > 0 {
			t.Fatalf("%+v gave %+v", a, d.Summary())
		}
	}
	d.Denied(policy.Action{Op: policy.OpWrite, Path: d.Machine.Home + "/outside"})
	if got := d.Summary(); len(got) != 1 || !strings.Contains(got[0].Hints[0], "nd7 allow --save --write") {
		t.Errorf("a denial that matters gave %+v", got)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(`{"Event":"PostToolUse","Tool":"Write","Dir":"/","Clues":[{"Kind":"not-permitted","Paths":["~/.aws/\u001b"]},{"Kind":"network","Host":"a","Port":22}]}`)
	f.Add(`{"Event":"SessionStart"}`)
	d := macServer(f)
	f.Fuzz(func(t *testing.T, text string) {
		var q agent.Request
		if json.Unmarshal([]byte(text), &q) != nil {
			return
		}
		if a := d.Respond(q); len(a.Model) > 64<<10 || strings.ContainsAny(a.Model+a.User, "\x1b\r") || strings.Contains(a.User, "nd7 allow --read") {
			t.Errorf("%s gave %+v", text, a)
		}
	})
}
