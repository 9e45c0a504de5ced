package selftest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/sbpleval"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// A session can drop the errno if macOS rejects it, so the errno must be all
// that the feature adds, and only the rows that check it may depend on it.
func TestDroppingTheErrnoKeepsEveryDeny(t *testing.T) {
	skipped := 0
	rendered := map[string]bool{}
	for _, h := range prepareRows(t, policy.Darwin) {
		if !h.AppliesTo(h.policy) {
			t.Errorf("%s does not apply to its own session", h)
		}
		// Rows that share a profile add nothing, unless they check the errno.
		key := h.testCase + h.Grants + string(h.Profile)
		if rendered[key] && h.Needs == "" {
			continue
		}
		rendered[key] = true
		without := *h.policy
		without.Rules = slices.DeleteFunc(slices.Clone(without.Rules), func(r policy.Rule) bool { return r.Feature == policy.HiddenENOENT || r.Feature == policy.CloneEXDEV })
		full, _ := render(t, h.policy, h.Profile)
		text, profile := render(t, &without, h.Profile)
		if text != strings.NewReplacer(" (with errno ENOENT)", "", " (with errno EXDEV)", "").Replace(full) || strings.Contains(text, "errno") {
			t.Fatalf("%s: more than the errno differs between\n%s\nand\n%s", h, full, text)
		}
		applies := h.AppliesTo(&without)
		if agrees(profile, h.action, h.Allowed) != applies {
			t.Errorf("%s: without the errno, it applies: %t, and holds: %t", h, applies, !applies)
		}
		if !applies {
			skipped++
		}
	}
	if skipped == 0 {
		t.Error("no row checks the errno")
	}
}

// Yarn 1 reads ~/.yarnrc at start. It goes on after ENOENT, and exits after EPERM.
func TestExactlyTheHiddenPathsGiveENOENT(t *testing.T) {
	each(t, policy.Darwin, func(d dice, p *policy.Policy) error {
		p.Rules = append(p.Rules, feature(policy.HideExistence), feature(policy.HiddenENOENT), feature(policy.Clones))
		text, profile := render(t, p, policy.Command)
		for range 20 {
			a := policy.Action{Op: probe.OpDistinguish, Path: d.path()}
			visible := p.Access(policy.Command, a.Path) != policy.Hidden
			// A closed directory on the way to something visible exists, and a file of that name does not.
			onTheWay := !visible && p.Decide(policy.Command, policy.Action{Op: exists, Path: a.Path}).Allowed
			if !onTheWay && !prunedTwice(a.Path) && !agrees(profile, a, visible) {
				return fmt.Errorf("%s, visible: %t, has the wrong errno under\n%s", a.Path, visible, text)
			}
		}
		return nil
	})
}

// Sources disagree on whether (deny default) covers a clone, so only a rule counts as allowing one.
func TestExactlyTheReadableFilesCanBeCloned(t *testing.T) {
	each(t, policy.Darwin, func(d dice, p *policy.Policy) error {
		p.Rules = append(p.Rules, feature(policy.Clones), feature(policy.CloneEXDEV))
		text, profile := render(t, p, policy.Command)
		for range 20 {
			source := d.path()
			if prunedTwice(source) {
				continue
			}
			file := profile.Check(sbpleval.Request{Op: "file-clone", Path: source})
			tree := profile.Check(sbpleval.Request{Op: "file-clone", Path: source, Directory: true})
			readable := p.Access(policy.Command, source) != policy.Hidden
			if file.Allowed != readable || file.Implicit || tree.Allowed || tree.Errno != "EXDEV" {
				return fmt.Errorf("%s, readable: %t, has the wrong answer under\n%s", source, readable, text)
			}
		}
		return nil
	})
}

func feature(name policy.FeatureName) policy.Rule {
	return policy.Rule{Kind: policy.Feature, Feature: name}
}

// Git takes a tracked file that gives ENOENT as deleted.
func TestAnUnreadablePathDoesNotLookAbsent(t *testing.T) {
	p := &policy.Policy{System: policy.Darwin, Project: "/p", Exit: "/bin/exit", Network: policy.NetworkOff, Rules: []policy.Rule{
		feature(policy.HideExistence), feature(policy.HiddenENOENT),
		{Kind: policy.Hide, Path: "/p/tracked", Unreadable: true}, {Kind: policy.Hide, Path: "/p/other"},
	}}
	text, profile := render(t, p, policy.Command)
	for path, distinguished := range map[string]bool{"/p/tracked/file": true, "/p/other/file": false} {
		if !agrees(profile, policy.Action{Op: probe.OpDistinguish, Path: path}, distinguished) || !agrees(profile, policy.Action{Op: policy.OpRead, Path: path}, false) {
			t.Errorf("%s is readable, or has the wrong errno, under\n%s", path, text)
		}
	}
}
