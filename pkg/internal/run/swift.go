package run

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/swift"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// addSwiftFrontEnds puts them first on the PATH of a macOS session, whatever its program is.
func (r *run) addSwiftFrontEnds() error {
	rules, p := &r.plan.Policy, r.program
	if !r.session.Backend.Profiles || !slices.Contains(rules.Presets, swift.Preset) {
		return nil
	}
	names, err := swift.WriteFrontEnds(filepath.Join(r.shared.Outside, swift.Preset), func(name string) bool {
		found := r.Host.Program(name)
		return found != name && rules.Decide(policy.Floor, policy.Action{Op: policy.OpExec, Path: r.Host.Real(found)}).Allowed
	})
	if err != nil {
		return fmt.Errorf("cannot write the front ends of the preset %s: %w", swift.Preset, err)
	}
	if len(names) == 0 {
		return nil
	}
	dir := filepath.Join(r.shared.Inside, swift.Preset)
	p.Env = p.Env.With("PATH", dir+":"+p.Env.Get("PATH"))
	if slices.Contains(names, r.Args[0]) {
		p.Path = filepath.Join(dir, r.Args[0])
	}
	source := policy.FromPreset(swift.Preset)
	p.swiftRules = []policy.Rule{{Kind: policy.Protect, Path: dir, Source: source}}
	if rules.LimitExec {
		for _, program := range append([]string{dir, swift.Interpreter}, r.Host.Helpers(swift.Interpreter)...) {
			p.swiftRules = append(p.swiftRules, policy.Rule{Kind: policy.Exec, Path: program, Source: source})
		}
	}
	return nil
}
