package git

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// memory is a Snapshot.
type memory map[string][]byte

func (m memory) Read(name string) ([]byte, error) {
	if data, ok := m[name]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (m memory) List(dir string, deep bool) ([]string, error) {
	return slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(name string) bool {
		rest, ok := strings.CutPrefix(name, strings.TrimPrefix(dir+"/", "/"))
		return !ok || !deep && strings.Contains(rest, "/")
	}), nil
}

func (m memory) with(files []FileUpdate) memory {
	m = maps.Clone(m)
	for _, f := range files {
		if m[f.Name] = f.Data; f.Data == nil {
			delete(m, f.Name)
		}
	}
	return m
}

// realGit is a work tree, and the git that works on it.
type realGit struct {
	testing.TB
	root, gitDir, path string
}

// newRealGit runs git init. With recent it takes a git that has reftables, from ND7_TEST_TOOLS if it is there.
func newRealGit(t testing.TB, recent bool, options string) realGit {
	g := realGit{TB: t, root: realTempDir(t), path: "/usr/bin:/bin"}
	g.gitDir = g.root + "/.git"
	if recent {
		tools := os.Getenv("ND7_TEST_TOOLS")
		if tools != "" {
			g.path = tools + ":" + g.path
		}
		if out, _ := g.try("git refs -h"); !strings.Contains(out, "verify") {
			if tools != "" {
				t.Fatalf("%s has no git 2.47 or later: %s", tools, out)
			}
			t.Skip("it needs git 2.47 or later, in ND7_TEST_TOOLS")
		}
	}
	g.run("git init -q --template= -b main " + options + " && git config gc.auto 0 && git config maintenance.auto false && git config core.fsync none")
	return g
}

func (g realGit) try(script string) (string, error) {
	cmd := exec.CommandContext(g.Context(), "sh", "-ec", script)
	cmd.Dir = g.root
	cmd.Env = []string{"HOME=" + g.root, "PATH=" + g.path, "GIT_CONFIG_NOSYSTEM=1", "TZ=XXX+3:30", "LC_ALL=C",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=Zoë C", "GIT_COMMITTER_EMAIL=c@example.com"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (g realGit) run(script string) string {
	g.Helper()
	out, err := g.try(script)
	if err != nil {
		g.Fatalf("%s: %v: %s", script, err, out)
	}
	return out
}

func (g realGit) check(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g realGit) fsck() {
	g.Helper()
	if out := g.run("git fsck --no-dangling --no-progress"); strings.Contains(out, "error") || strings.Contains(out, "warning") {
		g.Fatalf("git fsck: %s", out)
	}
}

func (g realGit) snapshot() memory {
	m := memory{}
	g.check(fs.WalkDir(os.DirFS(g.gitDir), ".", func(name string, e fs.DirEntry, err error) error {
		if name == "objects" {
			return fs.SkipDir
		}
		if err == nil && !e.IsDir() {
			m[name], err = os.ReadFile(filepath.Join(g.gitDir, name))
		}
		return err
	}))
	return m
}

// apply writes files in order. An empty directory gives way to a file, and the index keeps its time.
func (g realGit) apply(files ...FileUpdate) {
	g.Helper()
	for _, f := range files {
		path := filepath.Join(g.gitDir, f.Name)
		old, err := os.Stat(path)
		if err == nil || f.Data == nil {
			g.check(os.Remove(path))
		}
		if f.Data != nil {
			g.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, f.Data, 0o600)))
			if f.Name == "index" && old != nil {
				g.check(os.Chtimes(path, time.Time{}, old.ModTime()))
			}
		}
	}
}
