package mounts

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch returns a real directory, and a function that runs a script there.
func scratch(t *testing.T) (dir string, sh func(script string)) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir, func(script string) {
		t.Helper()
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		must(t, cmd.Run())
	}
}

func TestAboveMasks(t *testing.T) {
	for rules, want := range map[string][]string{
		"hide /h/a/b/k":             {"/h", "/h/a", "/h/a/b"},
		"hide /h/a/b/k, write /h/a": nil,
		"hide /etc/k":               nil,
		"protect /h/k":              nil,
	} {
		p := &policy.Policy{System: policy.Linux, Project: "/p", Rules: parseRules(strings.Split(rules, ", "))}
		listable := func(dir string) bool { return Listable(p, policy.Floor, []string{"/h"}, dir) }
		if got := For(p, policy.Floor, "/state").AboveMasks(listable); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", rules, got, want)
		}
	}
}

func TestAListingLeavesOutAMatchThatHasNoMaskYet(t *testing.T) {
	dir, sh := scratch(t)
	sh("touch a key key~")
	p := &policy.Policy{System: policy.Linux, Project: "/p", Rules: []policy.Rule{{Kind: policy.Hide, Path: dir + "/key", Backups: true}}}
	entry := func(kind Kind, name string) Mount {
		return Mount{Kind: kind, Path: dir + name, Source: dir + name, Listed: true, Synthetic: true}
	}
	want := Plan{{Kind: Listing, Path: dir, Source: dir}, entry(ReadOnly, "/a"), entry(Mask, "/key")}
	if diff := cmp.Diff(want, For(p, policy.Floor, "/state").WithListings(p, policy.Floor, []string{dir, dir + "/missing"})); diff != "" {
		t.Error(diff)
	}
}

func TestWithCopies(t *testing.T) {
	dir, sh := scratch(t)
	state, config, key := dir+"/state", dir+"/git/config", dir+"/key"
	sh("mkdir -p git/" + CopyDirName)
	var copied string
	must(t, AddWritableCopy(state, config, func(file string) error {
		copied = file
		return os.WriteFile(file, nil, 0o600)
	}))
	content, err := PrepareMaskContent(state, key)
	must(t, err)
	must(t, os.WriteFile(content, nil, 0o600))
	base := Plan{{Kind: ReadOnly, Path: config, Source: config}, {Kind: Mask, Path: key, Source: key}}
	plan := base.WithCopies(state, nil)
	if len(plan) != 3 {
		t.Fatalf("got %+v", plan)
	}
	if target, _ := os.Readlink(plan[0].Source); target != CopyDirName+"/config" || plan[1].Source != filepath.Dir(copied) || plan[2].Content != content || plan.LostCopy() {
		t.Errorf("got %+v", plan)
	}
	sh("rmdir git/" + CopyDirName)
	if now := base.WithCopies(state, nil); !plan.LostCopy() || len(now) != 2 || now[0].Source != config {
		t.Errorf("without its mount point, the copy must give way to the file: got %+v", now)
	}
}

func TestTracker(t *testing.T) {
	// Each step is a script, and then the moves that are known.
	for name, steps := range map[string][]string{
		"a rename, and back":            {"mv d/key a", "d/key>a", "mv a d/key", ""},
		"two renames":                   {"mv d/key a", "d/key>a", "mv a b", "d/key>a d/key>b"},
		"a rename of the directory":     {"mv d e", "d/key>e/key"},
		"a new file in the new place":   {"mv d/key a", "d/key>a", "touch new; mv new a", "d/key>a", "mv a b", "d/key>a d/key>b"},
		"a removal":                     {"rm d/key", ""},
		"a symlink in the file's place": {"touch a; ln -sf ../a d/key", "d/key>a"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, sh := scratch(t)
			sh("mkdir d; touch d/key")
			var tracker Tracker
			tracker.Add(dir + "/d/key")
			for step := range slices.Chunk(steps, 2) {
				sh(step[0])
				tracker.Add(dir + "/d/key")
				var moves []string
				for _, m := range tracker.Moves() {
					tracker.AddMoved(m)
					moves = append(moves, m.From+">"+m.To)
				}
				if got := strings.ReplaceAll(strings.Join(moves, " "), dir+"/", ""); got != step[1] {
					t.Errorf("after %s: got %q, want %q", step[0], got, step[1])
				}
			}
		})
	}
}
