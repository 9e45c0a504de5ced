package sbpleval

import "testing"

const header = "(version 1)\n(deny default)\n"

func mustParse(t *testing.T, text string) *Profile {
	t.Helper()
	p, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestCheck(t *testing.T) {
	type requests = []Request
	read := func(path string) Request { return Request{Op: "file-read-data", Path: path} }
	write := func(path string) Request { return Request{Op: "file-write-data", Path: path} }
	dial := func(host string, port int) Request { return Request{Op: "network-outbound", Host: host, Port: port} }
	bind := func(host string) Request { return Request{Op: "network-bind", Host: host, Port: 80} }
	socket := Request{Op: "network-outbound", Path: "/s"}
	for _, tt := range []struct {
		name, rules     string
		allowed, denied requests
	}{
		{"gaps in the default", ``,
			requests{{Op: "process-info-pidinfo"}, {Op: "file-test-existence"}, {Op: "file-link"}, {Op: "file-clone"}},
			requests{read("/a"), write("/dev/null"), {Op: "signal"}}},
		{"last default wins", `(allow default)`, requests{read("/a")}, nil},
		{"last match wins", `(allow file-read*) (deny file-read* (subpath "/a")) (allow file-read* (literal "/a/b"))`,
			requests{read("/a/b"), read("/ab")}, requests{read("/a"), read("/a/b/c")}},
		{"name before class", `(allow file-write-data (literal "/a")) (deny file-write*)`,
			requests{write("/a")}, requests{write("/b"), {Op: "file-write-unlink", Path: "/a"}}},
		{"outside the classes", `(deny file-read* file-write*) (deny file-link (literal "/b"))`,
			requests{{Op: "file-link", Path: "/a"}, {Op: "file-clone", Path: "/a"}, {Op: "file-test-existence", Path: "/a"}},
			requests{{Op: "file-link", Path: "/b"}}},
		{"alternatives and case", `(allow file-read* (literal "/É") (prefix "/p.json") (regex #"^/t\.x-") (subpath "/S"))`,
			requests{read("/é"), read("/P.json.lock"), read("/T.x-1"), read("/s/a")}, requests{read("/tax-1"), read("/p")}},
		{"root", `(allow file-read* (subpath "/"))`, requests{read("/"), read("/a")}, requests{read("")}},
		{"escapes and comments", "; (allow default)\n" + `(allow file-read* (literal "/a\";)\\"))`,
			requests{read(`/a";)\`)}, requests{read("/a")}},
		{"import", `(import "system.sb")`, requests{write("/dev/null")}, requests{write("/dev/tty")}},
		{"remote", `(allow network-outbound network-bind (remote tcp "*:443") (remote ip "localhost:*"))`,
			requests{dial("example.test", 443), dial("localhost", 1)}, requests{dial("example.test", 80), socket, bind("localhost")}},
		{"local", `(allow network-outbound network-bind (local ip "localhost:*"))`,
			requests{dial("example.test", 22), bind("localhost")}, requests{bind("example.test"), socket}},
		{"localhost is every local address", `(allow network-bind (local ip "localhost:*")) (allow network-outbound (remote ip "localhost:*"))`,
			requests{bind("0.0.0.0"), bind("::"), dial("127.0.0.1", 1), dial("::1", 1), {Op: "network-bind", Host: "192.0.2.1", Port: 1, OwnAddress: true}},
			requests{dial("::ffff:127.0.0.1", 1), dial("192.0.2.1", 1)}},
		{"fcntl", `(deny system-fcntl (fcntl-command 80 110))`,
			requests{{Op: "system-fcntl", Fcntl: 3}}, requests{{Op: "system-fcntl", Fcntl: 80}, {Op: "system-fcntl", Fcntl: 110}}},
		{"imported XPC services", `(import "system.sb")`,
			requests{{Op: "mach-lookup", Name: "a.b", XPC: true}}, requests{{Op: "mach-lookup", Name: "a.b"}}},
		{"denied XPC services", `(import "system.sb") (deny mach-lookup (xpc-service-name-prefix "")) (allow mach-lookup (global-name "a.b"))`,
			requests{{Op: "mach-lookup", Name: "a.b"}}, requests{{Op: "mach-lookup", Name: "a.b", XPC: true}}},
		{"unix socket", `(allow network-outbound (literal "/s"))`, requests{socket}, requests{dial("localhost", 1)}},
		{"service", `(allow mach-lookup (global-name "a.b"))`,
			requests{{Op: "mach-lookup", Name: "a.b"}}, requests{{Op: "mach-lookup", Name: "a.B"}}},
		{"ioctl", `(allow file-ioctl) (deny file-ioctl (ioctl-command 2147578994))`,
			requests{{Op: "file-ioctl", Name: "TIOCGETA"}}, requests{{Op: "file-ioctl", Name: "TIOCSTI"}}},
		{"sysctl", `(allow sysctl-read) (deny sysctl-read (sysctl-name-regex #"procargs"))`,
			requests{{Op: "sysctl-read", Name: "hw.ncpu"}}, requests{{Op: "sysctl-read", Name: "kern.procargs2"}}},
		{"target", `(allow process-info-pidinfo (target same-sandbox)) (deny process-info* (with message "m"))`,
			requests{{Op: "process-info-pidinfo", SameSandbox: true}}, requests{{Op: "process-info-pidinfo"}}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			p := mustParse(t, header+tt.rules)
			for _, r := range tt.allowed {
				if !p.Check(r).Allowed {
					t.Errorf("%+v is denied", r)
				}
			}
			for _, r := range tt.denied {
				if p.Check(r).Allowed {
					t.Errorf("%+v is allowed", r)
				}
			}
		})
	}
}

func TestNoSandboxFollowsTheWinningRule(t *testing.T) {
	const exit, plain = `(allow process-exec (with no-sandbox) (literal "/x"))`, `(allow process-exec)`
	for _, tt := range []struct {
		rules, path string
		want        bool
	}{
		{plain + exit, "/x", true},
		{plain + exit, "/y", false},
		{exit + plain, "/x", false},
	} {
		got := mustParse(t, header+tt.rules).Check(Request{Op: "process-exec", Path: tt.path})
		if want := (Verdict{Allowed: true, NoSandbox: tt.want}); got != want {
			t.Errorf("%s on %s: got %+v, want %+v", tt.rules, tt.path, got, want)
		}
	}
}
