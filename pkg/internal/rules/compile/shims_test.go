package compile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestAShimBringsTheToolBehindIt(t *testing.T) {
	const python = "Library/Frameworks/Python3.framework/Versions/3.9/"
	m := machine(t, policy.Darwin, "app")
	m.Env = m.Env.With("PATH", "/usr/bin").With("DEVELOPER_DIR", m.Home+"/Xcode.app")
	developer := m.Home + "/Xcode.app/Contents/Developer/"
	git := []string{"usr/bin/git", "usr/libexec/git-core/git-remote-https"}
	others := []string{"usr/bin/make", "Toolchains/XcodeDefault.xctoolchain/usr/bin/clang", python + "bin/python3.9", python + "Resources/Python.app/Contents/MacOS/Python"}
	for _, name := range append(git, others...) {
		must(t, os.MkdirAll(filepath.Dir(developer+name), 0o700))
		must(t, os.WriteFile(developer+name, nil, 0o700))
	}
	must(t, os.Symlink("../../"+python+"bin/python3.9", developer+"usr/bin/python3"))
	var behind []string
	for _, shim := range []string{"make", "clang", "python3", "true"} {
		behind = append(behind, m.BehindShim("/usr/bin/"+shim)...)
	}
	for i, name := range others {
		if len(behind) != len(others) || behind[i] != developer+name {
			t.Fatalf("behind the shims are %q", behind)
		}
	}

	check := func(when string, p policy.Policy, want bool) {
		t.Helper()
		runs := func(name string) bool {
			return p.Decide(policy.Command, policy.Action{Op: policy.OpExec, Path: developer + name}).Allowed
		}
		if runs(git[0]) != want || runs(git[1]) != want || runs(others[0]) {
			t.Errorf("%s: git runs: %v, its helper: %v, make: %v", when, runs(git[0]), runs(git[1]), runs(others[0]))
		}
	}
	listed, err := Build(m, Options{Layers: []Layer{{Source: policy.FromFlag, Grants: grant.Of(grant.Exec, "git")}}})
	must(t, err)
	check("listed at the start", listed.Policy, true)
	empty, err := Build(m, Options{Layers: []Layer{{LimitExec: true}}})
	must(t, err)
	check("not listed", empty.Policy, false)
	live := Layer{Source: policy.FromAllow, Grants: grant.Of(grant.Exec, "git")}
	granted, _, err := Grant(m, empty.Policy, live)
	must(t, err)
	check("granted", granted.Policy, true)
	revoked, _, err := Revoke(m, granted.Policy, live)
	must(t, err)
	check("revoked", revoked, false)
}
