package hint

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// willingUser says yes at each prompt, to a session in which that changes nothing.
type willingUser struct{ asked []approval.Request }

func (u *willingUser) Prompt(_ context.Context, r approval.Request) approval.Answer {
	u.asked = append(u.asked, r)
	return approval.Yes
}

func (*willingUser) Available() bool                               { return true }
func (*willingUser) LastEnter() time.Time                          { return time.Time{} }
func (*willingUser) Apply(approval.Request, approval.Answer) error { return nil }
func (*willingUser) Has(approval.Request) bool                     { return false }
func (*willingUser) Asked(approval.Request)                        {}
func (*willingUser) Answered(approval.Request, approval.Answer)    {}

// promptFor returns the flags and warnings that a command's output brings before the user, and what the model is told.
func promptFor(t *testing.T, command, output string, kernelRefused ...uint16) (flags, warnings, told string) {
	s, user := macServer(t), &willingUser{}
	s.Routed = true
	s.Requests = approval.NewQueue(approval.In(t.TempDir()), user, user, time.Minute)
	s.Denied(policy.Action{Op: policy.OpListen, Port: 1111}) // This belongs to an earlier command.
	s.Respond(agent.Request{Event: agent.BeforeCommand, Text: command})
	for _, port := range kernelRefused {
		s.Denied(policy.Action{Op: policy.OpListen, Port: port})
	}
	told = s.Respond(agent.Request{Event: agent.AfterTool, Tool: agent.ShellTool, Text: command, Output: output}).Model
	for _, r := range user.asked {
		flags += strings.Join(grant.Flags(r.Grants...), " ")
		warnings += r.Warning
	}
	return flags, warnings, told
}

const (
	loopback   = "--preset loopback"
	javaBind   = "Exception in thread \"main\" java.net.SocketException: Operation not permitted\n\tat java.base/sun.nio.ch.Net.bind0(Native Method)\n"
	pythonBind = "    self.socket.bind(self.server_address)\nPermissionError: [Errno 1] Operation not permitted"
	rustBind   = "thread 'main' (533) panicked at src/main.rs:2:51:\n" +
		"called `Result::unwrap()` on an `Err` value: Os { code: 1, kind: PermissionDenied, message: \"Operation not permitted\" }"
)

// The texts are those of programs whose bind fails with EPERM. The command has a number that is no port.
func TestARefusedListenBringsThePrompt(t *testing.T) {
	for output, want := range map[string]string{
		"panic: httptest: failed to listen on a port: listen tcp6 [::1]:0: bind: operation not permitted": loopback,
		"    a_test.go:23: listen tcp 127.0.0.1:0: bind: operation not permitted":                         loopback,
		"listen tcp :8080: bind: operation not permitted":                                                 "--listen 8080",
		"listen unix /tmp/a.sock: bind: operation not permitted":                                          "",

		"Error: listen EPERM: operation not permitted 0.0.0.0":        loopback,
		"Error: listen EPERM: operation not permitted ::1":            loopback,
		"Error: bind EPERM 0.0.0.0":                                   loopback,
		"Error: listen EPERM: operation not permitted ::1:3000":       "--listen 3000",
		"Error: listen EPERM: operation not permitted :::3000":        "--listen 3000",
		"Error: listen EPERM: operation not permitted /etc/1234.pipe": "",

		"    s.bind((\"127.0.0.1\", 0))\n    ^^^^^^\nPermissionError: [Errno 1] Operation not permitted":                    loopback,
		"PermissionError: [Errno 1] Operation not permitted (while attempting to bind on address ('127.0.0.1', 0))":         loopback,
		"PermissionError: [Errno 1] error while attempting to bind on address ('127.0.0.1', 8000): operation not permitted": "--listen 8000",

		"-e:1:in `initialize': Operation not permitted - bind(2) for \"127.0.0.1\" port 0 (Errno::EPERM)":             loopback,
		"/usr/lib/ruby/3.1.0/socket.rb:686:in `bind': Operation not permitted - bind(2) for 127.0.0.1 (Errno::EPERM)": loopback,
		"-e:1:in `initialize': Operation not permitted - bind(2) for nil port 4567 (Errno::EPERM)":                    "--listen 4567",

		"error binding to 127.0.0.1:0: Operation not permitted (os error 1)": loopback,
		rustBind: "",
		"java.net.SocketException: Operation not permitted\n\tat java.base/sun.nio.ch.Net.connect0(Native Method)": "",
		"mkdir: /etc/bind: Operation not permitted":                                                                "",
	} {
		flags, warnings, told := promptFor(t, "run-tests --timeout 5000", output)
		if flags != want || (want != "" && !strings.Contains(told, "Try again")) {
			t.Errorf("%s\nasks for %q, want %q; the model is told %q", output, flags, want, told)
		}
		if want == loopback && !strings.Contains(warnings, "every service that listens on your Mac") {
			t.Errorf("%s\nwarns %q", output, warnings)
		}
	}
}

func TestThePortOfAnErrorThatNamesNone(t *testing.T) {
	for _, c := range []struct {
		command, output string
		kernel          []uint16
		want            string
	}{
		{"mvn test", javaBind, nil, loopback},
		{"mvn spring-boot:run", javaBind, []uint16{8080}, "--listen 8080"},
		{"pytest tests/test_2024.py", pythonBind, nil, loopback},
		{"python3 -m http.server 8123", pythonBind, nil, "--listen 8123"},
		{"pytest --timeout 3000", pythonBind, []uint16{0}, loopback},
		{"cargo test", rustBind, []uint16{0}, loopback},
		{"cargo run", rustBind, []uint16{7878}, "--listen 7878"},
		{"cargo test", "ok", []uint16{0}, ""},
	} {
		flags, _, told := promptFor(t, c.command, c.output, c.kernel...)
		if flags != c.want || strings.Contains(told, "preferIPv4Stack") != (c.output == javaBind) {
			t.Errorf("%+v asks for %q; the model is told %q", c, flags, told)
		}
	}
}

func TestTheModelIsToldHowToStopAServer(t *testing.T) {
	if got := macServer(t).Respond(agent.Request{Event: agent.SessionStart}).Model; !strings.Contains(got, "`$!`") {
		t.Error(got)
	}
}
