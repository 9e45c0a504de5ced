package broker

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/linux/inotify"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// disk is a scratch home directory.
type disk struct {
	*testing.T
	home string
}

func newDisk(t *testing.T, script string) disk {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	d := disk{t, home}
	d.sh("mkdir p; " + cmp.Or(script, "true"))
	return d
}

func (d disk) sh(script string) {
	d.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = d.home
	if out, err := cmd.CombinedOutput(); err != nil {
		d.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (d disk) path(name string) string { return filepath.Join(d.home, name) }

// policy reads rules such as "hide p/key" and "hide p *.pem", with paths in the home directory. p is the project.
func (d disk) policy(lines ...string) *policy.Policy {
	p := &policy.Policy{System: policy.Linux, Project: d.path("p")}
	for _, line := range append(lines, "write p") {
		words := append(strings.Fields(line), "")
		p.Rules = append(p.Rules, policy.Rule{Kind: policy.Kind(words[0]), Path: d.path(words[1]), Pattern: words[2], Backups: words[0] == "hide"})
	}
	return p
}

// describe returns the mounts in the home directory.
func (d disk) describe(plan mounts.Plan) string {
	kinds := map[mounts.Kind]string{mounts.Mask: "mask", mounts.ReadOnly: "ro", mounts.Writable: "rw", mounts.Pin: "pin", mounts.Listing: "list"}
	var lines []string
	for _, m := range plan {
		line := kinds[m.Kind] + " " + m.Path
		if m.Unreadable {
			line = "unreadable " + m.Path
		}
		if m.Source != m.Path {
			line += "=" + m.Source
		}
		if policy.Linux.Within(m.Path, d.home) {
			lines = append(lines, line)
		}
	}
	return strings.NewReplacer(d.home+"/", "", d.home, "~").Replace(strings.Join(lines, ", "))
}

func TestPlan(t *testing.T) {
	for name, c := range map[string]struct {
		// setUp makes the files. moves are lines such as "a b", and "a b link".
		setUp                 string
		rules, moves, sockets []string
		want                  string
	}{
		"only the project": {setUp: "touch a", want: "rw p"},
		"a hidden file in the home directory makes it a listing": {
			setUp: "touch a key key.bak", rules: []string{"hide key"},
			want: "list ~, ro a, mask key, unreadable key.bak, rw p",
		},
		"a copy that a grant names shows": {
			setUp: "touch key~", rules: []string{"hide key", "read key~"},
			want: "list ~, mask key, ro key~, rw p",
		},
		"the copies of an opened file show": {setUp: "touch p/key p/key~", rules: []string{"hide p/key", "read p/key"}, want: "rw p, ro p/key"},
		"matches get masks, and no pins": {
			setUp: "mkdir -p p/a/b; touch p/a/b/k.pem p/a/k.txt; ln -s k.txt p/a/link.pem", rules: []string{"hide p **/*.pem"},
			want: "rw p, unreadable p/a/b/k.pem",
		},
		"a match that has a rule keeps its mask": {setUp: "touch p/k.pem", rules: []string{"hide p *.pem", "hide p/k.pem"}, want: "rw p, mask p/k.pem"},
		"a match in a hidden or private directory needs none": {
			setUp: "mkdir p/d.pem p/own; touch p/d.pem/k.pem p/own/k.pem", rules: []string{"hide p **/*.pem", "private p/own"},
			want: "rw p, unreadable p/d.pem, rw p/own=/state/private/OWN",
		},
		"a match that is opened for reading stays read-only": {setUp: "touch p/k.pem", rules: []string{"hide p *.pem", "read p/k.pem"}, want: "rw p, ro p/k.pem"},
		"a moved file": {
			setUp: "mkdir p/a; touch p/a/b", rules: []string{"hide p/key"}, moves: []string{"p/key p/a/b"},
			want: "rw p, unreadable p/a/b, mask p/key",
		},
		"a moved directory keeps the mask at its old path too": {
			setUp: "mkdir p/new; touch p/new/key", rules: []string{"hide p/old/key"}, moves: []string{"p/old/key p/new/key"},
			want: "rw p, unreadable p/new/key, pin p/old, mask p/old/key=p/new/key",
		},
		"a symlink that the user made hides its target": {
			setUp: "touch p/a; ln -s p/a key", rules: []string{"hide key"}, moves: []string{"key p/a link"},
			want: "list ~, mask key, rw p, unreadable p/a",
		},
		"a symlink that the session may have made does not": {rules: []string{"hide p/key"}, moves: []string{"p/key p/a link"}, want: "rw p, mask p/key"},
		"sockets outside": {rules: []string{"connect granted"}, sockets: []string{"granted", "other", "p/own"}, want: "mask other, rw p"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t, c.setUp)
			p := d.policy(c.rules...)
			s := newSearch(p, inotify.New())
			if _, err := s.update([]string{"/"}); err != nil {
				t.Fatal(err)
			}
			state := hostState{matches: slices.Sorted(maps.Keys(s.matches))}
			for _, line := range c.moves {
				words := strings.Fields(line)
				state.moves = append(state.moves, mounts.Move{From: d.path(words[0]), To: d.path(words[1]), Link: len(words) > 2})
			}
			for _, name := range c.sockets {
				state.sockets = append(state.sockets, d.path(name))
			}
			b := &broker{Config: Config{HomeDirs: []string{d.home}}, stateDir: "/state"}
			l := b.newLayout(p, policy.Command)
			l.refresh(state, []string{"/"}, inotify.New())
			want := strings.ReplaceAll(c.want, "/state/private/OWN", mounts.BackingDir("/state", d.path("p/own")))
			if got := d.describe(l.plan); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestTheSearchFollowsChanges(t *testing.T) {
	d := newDisk(t, "mkdir -p p/a out/in; touch p/a/1.pem out/in/2.pem")
	watcher := inotify.New()
	s := newSearch(d.policy("hide p **/*.pem", "hide later/dir/key"), watcher)
	changed := []string{"/"}
	for _, c := range []struct{ change, want string }{
		{"true", "p/a/1.pem"},
		{"mkdir -p p/b/c; touch p/b/c/3.pem", "p/a/1.pem p/b/c/3.pem"},
		{"mv p/b p/d; rm p/a/1.pem", "p/d/c/3.pem"},
		{"touch p/d/c/4.pem; mv out/in p", "p/d/c/3.pem p/d/c/4.pem p/in/2.pem"},
		{"rm -r p/d; mkdir -p p/d/c; ln -s ../in p/d/link", "p/in/2.pem"},
		{"touch p/d/c/5.pem; mv p/in out", "p/d/c/5.pem"},
		{"touch out/in/6.pem; mv p q; mkdir p", ""},
		{"touch p/7.pem; mkdir -p later/dir", "p/7.pem"},
		{"touch later/dir/key~", "later/dir/key~ p/7.pem"},
	} {
		d.sh(c.change)
		if _, err := s.update(append(changed, watcher.Read()...)); err != nil {
			t.Fatal(err)
		}
		changed = nil
		if got := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(s.matches)), " "), d.home+"/", ""); got != c.want {
			t.Errorf("after %s: got %q, want %q", c.change, got, c.want)
		}
	}
}

func TestADirectoryThatCannotBeSearchedIsAnError(t *testing.T) {
	d := newDisk(t, "")
	root, err := os.OpenRoot(d.path("p"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	if err := root.MkdirAll(strings.Repeat(fmt.Sprintf("%0200d/", 0), 22), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := newSearch(d.policy("hide p **/*.pem"), inotify.New()).update([]string{"/"}); err == nil {
		t.Error("a path that is too long to mount on must not be passed over")
	}
}
