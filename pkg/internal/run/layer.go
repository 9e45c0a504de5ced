package run

import (
	"maps"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/layers"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// takeLayer locks one of the project's layers until the session has ended.
func (r *run) takeLayer(store layers.Store, project string) (dir string, err error) {
	r.layer, err = store.Take(project)
	if err != nil {
		return "", err
	}
	r.atEnd(r.layer.Release)
	r.evictLayers = func() { _ = store.Evict() } // A later session tries again.
	return r.layer.Dir, nil
}

// fillLayer prepares the caches of a session without mounts.
func (r *run) fillLayer() (err error) {
	if len(r.plan.Layered.Caches) == 0 {
		return nil
	}
	defer r.report.Progress(func() string { return "cloning your caches for this project's first session" })()
	r.program.Env, err = r.layer.Fill(r.plan.Layered, r.program.Env)
	if err != nil {
		return ui.Notef("cannot prepare the project's layer over your caches: %v; to begin a new one, remove it", err).Hint(layers.RemoveCommand(r.layer.Dir))
	}
	return nil
}

// mountLayer says which caches the kernel has no overlay for.
func (r *run) mountLayer() error {
	empty, err := r.box.MountLayer()
	if len(empty) == 0 {
		return err
	}
	caches := slices.Sorted(maps.Keys(empty))
	cause, example := empty[caches[0]], caches[0]
	for i, cache := range caches {
		caches[i] = ui.Tilde(cache, r.Host.Home)
	}
	warning := ui.Notef("the session has its own %s without your files, since no overlay can be mounted in %s (%s); put XDG_CACHE_HOME on a local disk, or share a cache, as with",
		strings.Join(ui.Shorten(caches, 4), ", "), ui.Tilde(r.layer.Dir, r.Host.Home), cause)
	r.report.Warn(warning.Hint(shellword.Join("--write", example)))
	return err
}
