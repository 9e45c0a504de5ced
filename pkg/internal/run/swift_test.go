package run

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestSwiftGetsAFrontEndOnMacOS(t *testing.T) {
	tools, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	tool := filepath.Join(tools, "swift")
	must(t, os.WriteFile(tool, []byte("#!/bin/sh\nprintf '%s ' \"$@\"\n"), 0o700))
	for name, c := range map[string]struct {
		flags    []grant.Grant
		frontEnd bool
	}{
		"by default":         {nil, true},
		"without the preset": {grant.Of(grant.Without, "swift"), false},
		"on an allowlist":    {grant.Of(grant.Exec, tool), true},
		"not on it":          {grant.Of(grant.Exec, "/usr/bin/env"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := macRun(t, compile.Options{Layers: []compile.Layer{{Source: policy.FromFlag, Grants: c.flags}}})
			r.Host.Env = r.Host.Env.With("PATH", tools).With("HOME", r.Host.Home)
			r.Args, r.program.Path, r.program.Env = []string{"swift", "build"}, tool, r.Host.Env
			must(t, r.addSwiftFrontEnds())
			want := "build "
			if c.frontEnd {
				want += "--disable-keychain --disable-sandbox "
			}
			for _, cmd := range []*exec.Cmd{exec.Command(r.program.Path, "build"), exec.Command("/bin/sh", "-c", "command -v xcodebuild; swift build")} {
				cmd.Env = r.program.Env
				if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
					t.Errorf("%s printed %q: %v", cmd, out, err)
				}
			}
			if !c.frontEnd {
				return
			}
			p := r.withOwnFiles(r.plan.Policy)
			runs := func(path string) bool {
				return p.Decide(policy.Floor, policy.Action{Op: policy.OpExec, Path: path}).Allowed
			}
			if d := p.Decide(policy.Command, policy.Action{Op: policy.OpWrite, Path: r.program.Path}); d.Rule.Kind != policy.Protect || !runs(r.program.Path) || !runs("/bin/sh") {
				t.Errorf("the front end cannot run, or is not protected: %+v", r.program.swiftRules)
			}
		})
	}
}
