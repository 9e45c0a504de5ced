package compile

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/scratchtest"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/seatbelt"
)

var update = flag.Bool("update", false, "rewrite the golden profiles")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine returns a scratch home with some directories, the first of them the working directory.
func machine(t *testing.T, system policy.System, directories ...string) Machine {
	t.Helper()
	home := scratchtest.Home(t)
	for _, dir := range directories {
		must(t, os.MkdirAll(filepath.Join(home, dir), 0o700))
	}
	return Machine{
		System: system, Home: home, AccountHome: home, Dir: filepath.Join(home, directories[0]),
		Self: "/opt/nd7/bin/nd7", Exit: "/opt/nd7/libexec/nd7-exec",
	}
}

// moved returns the policy as it would be for the home /Users/me.
func moved(p policy.Policy, m Machine, built *Result) *policy.Policy {
	entry := regexp.MustCompile(`[^a-zA-Z0-9]`).ReplaceAllString(m.Home, "-")
	move := strings.NewReplacer(filepath.Base(m.LayerStore().Path(m.Dir, 1)), "app-0123456789abcdef-1", entry, "-Users-me", m.Real("/tmp")+fmt.Sprint("/claude-", os.Getuid()), "/private/tmp/claude-501", m.MacRoot, "", m.Home, "/Users/me", filepath.Base(built.Scratch), "nd7-own-abcdefgh").Replace
	for _, rules := range [][]policy.Rule{p.Rules, p.Grants} {
		for i := range rules {
			rules[i].Path = move(rules[i].Path)
		}
	}
	p.Project = move(p.Project)
	return &p
}

func TestGoldenProfiles(t *testing.T) {
	m := machine(t, policy.Darwin, "app", "app/.git", `da"ta\`, ".ssh/known_hosts", "Library/Keychains", "go/pkg/mod")
	m.MacRoot = m.Home + "/root"
	for name, o := range map[string]Options{"core": {Layers: []Layer{{Grants: grant.Of(grant.Without, "all")}}}, "default": {}} {
		built, err := Build(m, o)
		must(t, err)
		granted, _, err := Grant(m, built.Policy, Layer{Source: policy.FromAllow, Grants: slices.Concat(grant.Of(grant.Write, `~/da"ta\`), grant.Of(grant.Read, "~/.ssh/known_hosts"), grant.Of(grant.Connect, "5432"))})
		must(t, err)
		p := moved(granted.Policy, m, built)
		for _, profile := range []policy.Profile{policy.Floor, policy.Command} {
			got, err := seatbelt.Render(p, profile, "")
			must(t, err)
			if before, _, _ := strings.Cut(got, "(remote "); strings.LastIndex(got, "(deny network") > len(before) {
				t.Errorf("%s, %s: a deny follows the rules that allow TCP", name, profile)
			}
			file := filepath.Join("testdata", name+"-"+string(profile)+".sb")
			if *update {
				must(t, os.WriteFile(file, []byte(got), 0o644))
			}
			want, err := os.ReadFile(file)
			must(t, err)
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("%s differs; if that is meant, run go test -update:\n%s", file, diff)
			}
		}
	}
}

func TestAMacHasSocketsInItsWorktreesGitDirectory(t *testing.T) {
	m := machine(t, policy.Darwin, "tree", "app", "granted")
	sh(t, m, "cd ../app; git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a; git worktree add -q ../tree")
	built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "write ~/granted")}})
	must(t, err)
	for path, want := range map[string]bool{"~/app/.git/worktrees/tree/fsmonitor--daemon.ipc": true, "~/granted/socket": false} {
		if d := built.Policy.Decide(policy.Floor, policy.Action{Op: policy.OpConnect, Path: m.Abs(path)}); d.Allowed != want {
			t.Errorf("%s: %s", path, d.Reason)
		}
	}
}
