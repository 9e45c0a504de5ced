package layers

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/treecopy"
)

// maxCloning bounds how long a project's first session waits for clones.
const maxCloning = 30 * time.Second

// CachesDir returns the part of a layer that a session without mounts writes by its own path.
func CachesDir(layer string) string { return filepath.Join(layer, cachesName) }

// Plan is what a session without mounts has in its layer. Each Name is relative to CachesDir.
type Plan struct {
	Caches []Cache
	Homes  []Home
}

// Cache takes the place of one of the user's.
type Cache struct {
	Name, Path string
	// Clone has it begin as a clone of the user's, without the entries in Omit.
	Clone bool
	Omit  []string
	// Link gives it a link to each installation in the user's.
	Link bool
}

// Home takes the place of a tool's directory that has more than caches. It has a link to each of the other entries.
type Home struct {
	// Variable names it for the tool, and is also its Name. Path is the user's.
	Variable, Path string
	// Omit has the entries that get no link.
	Omit []string
}

// Fill makes what a plan describes, and returns the environment that leads to its homes.
// Earlier sessions have written the layer, so no symlink in it is followed to the outside.
func (l *Layer) Fill(p Plan, env environ.Env) (environ.Env, error) {
	root, err := safefile.OpenRoot(CachesDir(l.Dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	for _, home := range p.Homes {
		// The variable may be a list, or lead to a copy of the user's directory without its secrets.
		first, rest, isList := strings.Cut(env.Get(home.Variable), ":")
		if filepath.IsAbs(first) {
			home.Path = first
		}
		err = errors.Join(err, p.link(root, home.Variable, home.Path, func(name string) bool { return slices.Contains(home.Omit, name) }))
		value := filepath.Join(CachesDir(l.Dir), home.Variable)
		if isList {
			value += ":" + rest
		}
		env = env.With(home.Variable, value)
	}
	cloning, stop := context.WithTimeout(context.Background(), maxCloning)
	defer stop()
	for _, c := range p.Caches {
		if _, missing := root.Lstat(c.Name); c.Clone && errors.Is(missing, fs.ErrNotExist) {
			err = errors.Join(err, root.MkdirAll(filepath.Dir(c.Name), 0o700), l.seed(cloning, c))
		}
		if c.Link { // The tool's own locks and records begin with a dot.
			err = errors.Join(err, p.link(root, c.Name, c.Path, func(name string) bool { return name[0] == '.' || name[0] == '_' }))
		}
	}
	return env, err
}

// link gives a directory of the layer a link to each entry of one of the user's, but for the caches.
// A link takes the place of what a session has put there, so that the user's settings hold.
func (p Plan) link(root *os.Root, dir, users string, omit func(name string) bool) error {
	if info, err := root.Lstat(dir); err == nil && !info.IsDir() {
		_ = root.Remove(dir) // Making it reports the failure.
	}
	if err := root.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	old, err := fs.ReadDir(root.FS(), dir)
	for _, e := range old {
		if e.Type() == fs.ModeSymlink {
			err = errors.Join(err, root.Remove(filepath.Join(dir, e.Name())))
		}
	}
	entries, _ := os.ReadDir(users) // The user may have none.
	for _, e := range entries {
		name, target := filepath.Join(dir, e.Name()), filepath.Join(users, e.Name())
		switch {
		case omit(e.Name()), slices.ContainsFunc(p.Caches, func(c Cache) bool { return c.Name == name }):
		case slices.ContainsFunc(p.Caches, func(c Cache) bool { return strings.HasPrefix(c.Name, name+"/") }):
			err = errors.Join(err, p.link(root, name, target, omit))
		default:
			err = errors.Join(err, root.RemoveAll(name), root.Symlink(target, name))
		}
	}
	return err
}

// seed makes a cache a clone of the user's, whole or not at all. It is empty if the file system has no clones, or if they take too long.
func (l *Layer) seed(ctx context.Context, c Cache) error {
	const stagingName = "cloning"
	staging, name := filepath.Join(l.Dir, stagingName), filepath.Join(cachesName, c.Name)
	root, err := safefile.OpenRoot(l.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	_ = l.trash(staging) // There is one only if nd7 was killed.
	cloner := treecopy.Copier{Method: treecopy.Clone, Counts: new(treecopy.Counts)}
	if cloner.Tree(ctx, c.Path, staging, nil) != nil {
		_ = l.trash(staging) // There is none if the user has no such cache.
		return root.Mkdir(name, 0o700)
	}
	for _, entry := range c.Omit {
		if err := root.RemoveAll(filepath.Join(stagingName, entry)); err != nil {
			return err
		}
	}
	return errors.Join(root.Rename(stagingName, name), safefile.Write(filepath.Join(l.Dir, clonedName), nil, 0o600))
}
