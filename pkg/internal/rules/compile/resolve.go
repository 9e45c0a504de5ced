package compile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var exists, isDir, isRegular = safefile.Exists, safefile.IsDir, safefile.IsRegular

// resolved is where a path leads.
type resolved struct {
	real string
	// links are the real paths of the symlinks on the way.
	links []string
	// err is why the path could not be followed to its end. The rest of real is then as written.
	err error
}

// Abs expands a leading ~ and makes a path absolute. It leaves ".." for
// resolve, since only the file system knows what lies above a link.
func (m Machine) Abs(name string) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return m.Home + name[1:]
	case filepath.IsAbs(name):
		return name
	default:
		return m.Dir + "/" + name
	}
}

// Real returns where a path leads, or would if it existed. Each name that exists is spelled as its volume has it.
func (m Machine) Real(name string) string { return m.resolve(name).real }

// ownName resolves all of a path but its last part.
func (m Machine) ownName(name string) string {
	name = m.Abs(name)
	return filepath.Join(m.Real(filepath.Dir(name)), filepath.Base(name))
}

// Seen returns where a path leads for a session. It looks at nothing that is
// hidden, so the result tells nothing of what is there. It does look at what is only closed.
func (m Machine) Seen(p *policy.Policy, name string) string {
	return m.resolveVisible(name, func(path string) bool {
		d := p.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: path})
		return (d.Allowed || d.Rule.Kind == policy.Close) && d.Rule.Kind != policy.Private && !m.System.Within(path, "/proc")
	}).real
}

// Links returns the real paths of the symlinks on the way to a path.
func (m Machine) Links(name string) []string { return m.resolve(name).links }

func (m Machine) resolve(name string) resolved {
	return m.resolveVisible(name, func(string) bool { return true })
}

func (m Machine) resolveVisible(name string, visible func(path string) bool) resolved {
	const maxLinks = 40
	r := resolved{real: "/"}
	rest := m.Abs(name)
	if below, ok := strings.CutPrefix(rest, m.Home+"/"); ok && m.Home != "" { // most paths begin there, and it is real already
		r.real, rest = m.Home, below
	}
	for rest != "" {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := m.Workspace.InCopy(filepath.Join(m.Workspace.InOrigin(r.real), part))
		if r.err != nil || next == r.real || !visible(next) {
			r.real = next
			continue
		}
		// In another Unicode form a hidden name does not look hidden.
		if stored := m.Volume.Correct(next); stored != next {
			next = m.Workspace.InCopy(stored)
			if !visible(next) {
				r.real = next
				continue
			}
		}
		info, err := os.Lstat(next)
		if err != nil || info.Mode()&os.ModeSymlink == 0 {
			r.real, r.err = next, err
			continue
		}
		target, err := os.Readlink(next)
		r.links = append(r.links, m.Canonical(next))
		if len(r.links) > maxLinks {
			err = fmt.Errorf("%s is a loop of symlinks", next)
		}
		r.err = err
		if err != nil {
			r.real = next
			continue
		}
		rest = target + "/" + rest
		if filepath.IsAbs(target) {
			r.real = "/"
		}
	}
	r.real = m.Workspace.InCopy(m.Canonical(r.real))
	return r
}

// Canonical strips the prefix under which macOS shows the data volume a second time.
func (m Machine) Canonical(name string) string {
	const volume = "/System/Volumes/Data"
	if m.System == policy.Darwin && len(name) > len(volume) && m.System.Within(name, volume) {
		return name[len(volume):]
	}
	return name
}
