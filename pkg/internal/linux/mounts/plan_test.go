package mounts

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// parseRules reads lines such as "hide /a" and "hide /a make".
func parseRules(lines []string) (rules []policy.Rule) {
	for _, line := range lines {
		words := strings.Fields(line)
		rules = append(rules, policy.Rule{Kind: policy.Kind(words[0]), Path: words[1], Make: len(words) > 2})
	}
	return rules
}

func TestFor(t *testing.T) {
	bind := func(kind Kind, path string) Mount { return Mount{Kind: kind, Path: path, Source: path} }
	synthetic := func(m Mount) Mount {
		m.Synthetic = true
		return m
	}
	created := func(m Mount) Mount {
		m.Make = true
		return m
	}
	project := bind(Writable, "/p")
	tmp := Mount{Kind: Writable, Path: "/tmp", Source: "/state/private/%2Ftmp"}
	for _, c := range []struct {
		name          string
		rules, grants []string
		want          Plan
		// wantFloor is nil if the floor's plan is the same as a command's.
		wantFloor Plan
	}{
		{name: "only the project", want: Plan{project}},
		{name: "rules that change no access", rules: []string{"write /p/sub", "protect /etc", "read /usr", "exec /bin"}, want: Plan{project}},
		{name: "nested hidden paths", rules: []string{"hide /h/k/a", "hide /h/k"}, want: Plan{bind(Mask, "/h/k"), project}},
		{name: "a sealed path with a grant inside", rules: []string{"seal /h/s", "read /h/s/f", "write /h/s/f"}, want: Plan{bind(Mask, "/h/s"), project}},
		{
			name:  "a readable file in a hidden directory",
			rules: []string{"read /h/k/f", "hide /h/k"},
			want:  Plan{bind(Mask, "/h/k"), synthetic(bind(ReadOnly, "/h/k/f")), project},
		},
		{
			name:  "the ancestors of a protected file are pinned",
			rules: []string{"protect /p/a/.git/config"},
			want:  Plan{project, bind(Pin, "/p/a"), bind(Pin, "/p/a/.git"), bind(ReadOnly, "/p/a/.git/config")},
		},
		{
			name:  "a directory is created only where the session could create it",
			rules: []string{"hide /h/k make", "hide /p/k make", "write /p/cache make"},
			want:  Plan{bind(Mask, "/h/k"), project, created(bind(Pin, "/p/cache")), created(bind(Mask, "/p/k"))},
		},
		{
			name:  "host paths in a private directory",
			rules: []string{"private /tmp", "write /tmp/w", "read /tmp/r"},
			want:  Plan{project, tmp, synthetic(bind(ReadOnly, "/tmp/r")), synthetic(bind(Writable, "/tmp/w"))},
		},
		{
			name:   "live grants reach only commands",
			rules:  []string{"protect /p/c"},
			grants: []string{"write /d", "write /p/c"},
			want:   Plan{bind(Writable, "/d"), project}, wantFloor: Plan{project, bind(ReadOnly, "/p/c")},
		},
		{
			name:   "a project inside a live grant stays a mount point",
			grants: []string{"write /"},
			want:   Plan{bind(Writable, "/"), bind(Pin, "/p")}, wantFloor: Plan{project},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := &policy.Policy{System: policy.Linux, Project: "/p", Rules: parseRules(append(c.rules, "write /p")), Grants: parseRules(c.grants)}
			if c.wantFloor == nil {
				c.wantFloor = c.want
			}
			for profile, want := range map[policy.Profile]Plan{policy.Command: c.want, policy.Floor: c.wantFloor} {
				if diff := cmp.Diff(want, For(p, profile, "/state")); diff != "" {
					t.Errorf("%s (-want +got):\n%s", profile, diff)
				}
			}
		})
	}
}
