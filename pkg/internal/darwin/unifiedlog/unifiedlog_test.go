package unifiedlog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

var messages = map[string]Report{
	"Sandbox: git(30931) deny(1) file-read-data /a b\nTAG":                      {Action: policy.Action{Op: policy.OpRead, Path: "/a b"}},
	"3 duplicate reports for Sandbox: a b(1) deny(1) file-write-create /a\nTAG": {Action: policy.Action{Op: policy.OpWrite, Path: "/a"}},
	"Sandbox: zsh(2) allow process-exec* /bin/ls\nTAG":                          {policy.Action{Op: policy.OpExec, Path: "/bin/ls"}, true},
	"Sandbox: node(2) deny(1) network-bind local:*:0\nTAG":                      {Action: policy.Action{Op: policy.OpListen}},
	"Sandbox: node(2) deny(1) network-bind local:*:3000\nTAG":                   {Action: policy.Action{Op: policy.OpListen, Port: 3000}},
	"Sandbox: ssh(2) deny(1) network-outbound remote:203.0.113.1:22\nTAG":       {Action: policy.Action{Op: policy.OpConnect, Host: "203.0.113.1", Port: 22}},
	"Sandbox: cat(2) deny(1) file-test-existence /a\nTAG":                       {Action: policy.Action{Op: policy.OpRead, Path: "/a"}},
	"Sandbox: cp(2) deny(1) file-clone /a\nTAG":                                 {Action: policy.Action{Op: policy.OpRead, Path: "/a"}},
	"Sandbox: ln(2) deny(1) file-link /a\nTAG":                                  {Action: policy.Action{Op: policy.OpWrite, Path: "/a"}},
	"Sandbox: security(2) deny(1) mach-lookup com.apple.SecurityServer\nTAG":    {Action: policy.Action{Op: policy.OpLookup, Service: "com.apple.SecurityServer"}},
	// These are left out.
	"Sandbox: a(1) deny(1) mach-lookup com.apple.x\nTAG": {},
	"Sandbox: a(1) deny(1) file-read-data /a\nOTHER":     {},
}

func TestParse(t *testing.T) {
	for text, want := range messages {
		if got, ok := parse(text, "TAG"); ok != (want != Report{}) || (ok && got != want) {
			t.Errorf("%q: got %+v, %v", text, got, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range messages {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if r, ok := parse(text, "TAG"); ok && (r.Op == "" || (r.Target() == "" && r.Op != policy.OpListen) || !strings.Contains(text, r.Path)) {
			t.Errorf("%q gave %+v", text, r)
		}
	})
}

func standIn(t *testing.T, script string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(name, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestStream(t *testing.T) {
	reports := make(chan Report, 1)
	log := standIn(t, `echo "Filtering the log data using $5"; printf '%s\n' '{"eventMessage":"Sandbox: a(1) deny(1) file-read-data \/a\nTAG"}'; exec /bin/sleep 600`)
	stop, err := Stream(log, "TAG", func(r Report) { reports <- r })
	if err != nil {
		t.Fatal(err)
	}
	if r := <-reports; r.Path != "/a" {
		t.Errorf("got %+v", r)
	}
	if err := stop(); err != nil {
		t.Error(err)
	}
}

func TestAReaderThatIsRefusedSaysWhy(t *testing.T) {
	stop, err := Stream(standIn(t, "echo 'Must be admin' >&2"), "TAG", func(r Report) { t.Errorf("got %+v", r) })
	if err == nil {
		err = stop()
	}
	if err == nil || !strings.Contains(err.Error(), "Must be admin") {
		t.Errorf("got %v", err)
	}
}
