package control

import (
	"fmt"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// noteWritable records what some rules let a session write, so that no later session takes the files there for the user's own.
// It leaves out the presets' caches and the session's temporary directories, in which nd7 follows nothing.
func noteWritable(in install.Installation, r *session.Record, rules []policy.Rule) error {
	for _, rule := range rules {
		_, fromPreset := rule.Source.Preset()
		if in.Trial || rule.Kind != policy.Write || fromPreset || rule.Prefix || rule.Path == r.Scratch || slices.Contains(r.MoreScratch, rule.Path) {
			continue
		}
		if err := ledger.WrittenIn(in.StateDir()).Add(rule.Path); err != nil {
			return fmt.Errorf("cannot note that a session can write %s: %w", rule.Path, err)
		}
	}
	return nil
}
