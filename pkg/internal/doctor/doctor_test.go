package doctor

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// answers is Tools that has an output for each program, by name.
type answers map[string]string

func (a answers) Output(program string, _ ...string) (string, error) {
	if out, ok := a[filepath.Base(program)]; ok {
		return out, nil
	}
	return "", errors.New("not found")
}

func TestMacOSChecks(t *testing.T) {
	const sip = "System Integrity Protection status: "
	for _, c := range []struct {
		tools        answers
		version, sip Status
	}{
		{answers{"sw_vers": "26.1", "csrutil": sip + "enabled."}, OK, OK},
		{answers{"sw_vers": "15.6.1", "csrutil": sip + "disabled."}, OK, Warn},
		{answers{"sw_vers": "14.7", "csrutil": sip + "enabled."}, Warn, OK},
		{answers{"sw_vers": "Tahoe", "csrutil": sip + "enabled."}, Warn, OK},
		{answers{"sw_vers": "27.0", "csrutil": sip + "unknown (Custom Configuration)."}, OK, Warn},
		{answers{}, Warn, Warn},
	} {
		if got := (Doctor{Tools: c.tools}).macOS(); got[0].Status != c.version || got[1].Status != c.sip {
			t.Errorf("%v: %+v", c.tools, got)
		}
	}
}

func TestMacOSACLs(t *testing.T) {
	const head = "drwxr-xr-x+ 2 root  wheel  64 Jan  1 00:00 /opt/nd7\n"
	for entries, want := range map[string]string{
		"":                                   "",
		" 0: group:everyone deny delete":     "",
		" 0: user:guest allow list,readattr": "",
		" 0: group:everyone deny delete\n 1: group:staff inherited allow list,add_file": "an ACL lets group:staff change /opt/nd7",
	} {
		got := ""
		if err := (Doctor{Installation: install.Installation{Machine: compile.Machine{System: policy.Darwin}}, Tools: answers{"ls": head + entries}}).checkACL("/opt/nd7"); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", entries, got, want)
		}
	}
}

func TestAToolThatHangsIsKilled(t *testing.T) {
	_, err := SystemTools{Timeout: 50 * time.Millisecond}.Output("/bin/sh", "-c", "/bin/sleep 600")
	if err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
}

func TestTheProfileCheck(t *testing.T) {
	p := policy.Policy{System: policy.Darwin, Project: "/p", Exit: "/e", Network: policy.NetworkHTTPS, Presets: []string{"go", "system"}, Rules: []policy.Rule{
		{Kind: policy.Hide, Path: "/key", Source: policy.FromCore},
		{Kind: policy.Write, Path: "/cache", Source: policy.FromPreset("go")},
		{Kind: policy.Feature, Feature: policy.NoInjection, Source: policy.FromPreset("system")},
		{Kind: policy.Feature, Feature: policy.HiddenENOENT, Source: policy.FromPreset("system")},
	}}
	for word, want := range map[string]Check{
		"no such word":  {Status: OK, Detail: "accepts"},
		"errno":         {Status: Warn, Detail: "the boundary is the same", Fix: reportFix},
		"ioctl-command": {Status: Fail, Detail: "preset system: unbound", Fix: "nd7 run --without system claude"},
		"no-sandbox":    {Status: Fail, Detail: "even the core rules", Fix: reportFix},
	} {
		got := checkProfile(p, func(profile string) error {
			if strings.Contains(profile, word) {
				return errors.New("unbound variable: " + word)
			}
			return nil
		})
		if got.Status != want.Status || got.Fix != want.Fix || !strings.Contains(got.Detail, want.Detail) {
			t.Errorf("with %q rejected: %+v", word, got)
		}
	}
}
