package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/layers"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

func (d Doctor) state() []Check {
	return []Check{d.stateDir(), d.managed(), d.config(), d.sessions(), d.checkpoints(), d.layers()}
}

func (d Doctor) checkpoints() Check {
	projects, size := d.Checkpoints().Usage()
	return ok("checkpoints", "%s for %s", humanize.IBytes(uint64(size)), ui.Count(projects, "project"))
}

// layers names the largest.
func (d Doctor) layers() Check {
	const name, shown = "cache layers", 3
	store := d.LayerStore()
	all := store.List()
	if len(all) == 0 {
		return ok(name, "none yet")
	}
	slices.SortStableFunc(all, func(a, b layers.Info) int { return cmp.Compare(b.Size, a.Size) })
	var total int64
	var largest []string
	for _, l := range all {
		total += l.Size
		largest = append(largest, humanize.IBytes(uint64(l.Size))+" for "+ui.Tilde(l.Project, d.Home))
	}
	return ok(name, "%s in %s, of at most %s, in %s: %s", humanize.IBytes(uint64(total)), ui.Count(len(all), "layer"), humanize.IBytes(uint64(store.MaxSize)),
		ui.Tilde(store.Dir, d.Home), strings.Join(ui.Shorten(largest, shown), ", "))
}

func (d Doctor) stateDir() Check {
	const name = "~/.nd7"
	dir := d.StateDir()
	fix := shellword.Join("chmod", "700", dir)
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return checkCreatable(name, dir)
	case err != nil:
		return problem(name, Fail, err, fix)
	case !info.IsDir():
		return Check{name, Fail, dir + " is not a directory", shellword.Join("mv", dir, dir+".old")}
	case safefile.Owner(info) != os.Getuid():
		return Check{name, Fail, fmt.Sprintf("it belongs to uid %d", safefile.Owner(info)), shellword.Join("sudo", "chown", "-R", fmt.Sprint(os.Getuid()), dir)}
	case info.Mode().Perm()&0o022 != 0 || info.Mode().Perm()&0o700 != 0o700:
		return Check{name, Fail, fmt.Sprintf("its mode is %04o: you, and only you, must be able to write it", info.Mode().Perm()), fix}
	case unix.Access(dir, unix.W_OK) != nil:
		return Check{name, Fail, "it is on a read-only file system", shellword.Join("df", dir)}
	case info.Mode().Perm() != 0o700:
		return Check{name, Warn, fmt.Sprintf("its mode is %04o, so other users can look inside", info.Mode().Perm()), fix}
	}
	return ok(name, "mode 0700")
}

// checkCreatable is the check of a state directory that does not exist yet.
func checkCreatable(name, dir string) Check {
	if target, err := os.Readlink(dir); err == nil {
		return Check{name, Fail, "it is a symlink to " + target + ", which does not exist", shellword.Join("rm", dir)}
	}
	home := filepath.Dir(dir)
	if err := unix.Access(home, unix.W_OK|unix.X_OK); err != nil {
		return Check{name, Fail, fmt.Sprintf("it cannot be made in %s: %v", home, err), shellword.Join("ls", "-ld", home) + "  # your account needs a home directory that it can write"}
	}
	return ok(name, "the first run will make it")
}

func (d Doctor) requiresRoot() bool {
	settings, err := config.For(d.Machine, "", nil)
	return err == nil && settings.RequireRootOwned
}

func (d Doctor) managed() Check {
	const name = "managed policy"
	managed, err := d.ManagedPolicy()
	if managed != nil {
		_, err = compile.CheckLayers(d.Machine, []compile.Layer{managed.Layer})
	}
	switch {
	case err != nil:
		return problem(name, Fail, err, shellword.Join("sudoedit", install.ManagedPath()))
	case managed == nil:
		return ok(name, "none")
	}
	return ok(name, "%s is root's, and binds every session; `nd7 policy` shows it", managed.Path)
}

const configCheck = "config"

func (d Doctor) config() Check {
	const name = configCheck
	path := config.Path(d.Machine)
	if _, err := d.ManagedPolicy(); err != nil { // Its own check reports that.
		d.ReadManaged = nil
	}
	settings, err := config.For(d.Machine, "", nil)
	if err != nil {
		return problem(name, Fail, err, ui.EditCommand(path))
	}
	if _, err := os.Stat(path); err != nil {
		return ok(name, "none, so the defaults hold")
	}
	warnings, err := compile.CheckLayers(d.Machine, settings.Layers)
	if err != nil {
		return problem(name, Fail, err, ui.EditCommand(path))
	}
	warnings = append(warnings, settings.Warnings...)
	if len(warnings) > 0 {
		return problem(name, Warn, warnings[0], ui.EditCommand(path))
	}
	return ok(name, "%s is valid", ui.Tilde(path, d.Home))
}

func (d Doctor) sessions() Check {
	const name = "sessions"
	running, unreadable := d.Store.List()
	if unreadable != nil {
		return problem(name, Warn, unreadable, "nd7 status  # then end that session, and start it again")
	}
	if stale, _ := d.Store.Stale(); len(stale) > 0 { // List has reported any error
		return Check{name, Warn, ui.Count(len(stale), "stale record") + " left by a killed run; the next run removes them", "nd7 run true"}
	}
	return ok(name, "%d running, none stale", len(running))
}
