package hint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// matcher works out what a match was an attempt at, where the sandbox could have given its error.
type matcher struct {
	Explainer
	agent.Request
	matches []errorMatch
	profile policy.Profile
	server  *Server
}

func attempt(op policy.Op, path string) Attempt {
	return Attempt{Action: policy.Action{Op: op, Path: path}}
}

// attempts returns the likeliest first.
func (m matcher) attempts(c errorMatch) (all []Attempt) {
	switch c.Kind {
	case SSH:
		return []Attempt{m.SSH()}
	case Network:
		return m.connection(c)
	case Bind:
		return m.bind(c)
	}
	for _, name := range c.Paths[:min(len(c.Paths), 2)] {
		if name == "" || len(name) > policy.MaxPathLen {
			continue
		}
		if moved := m; !filepath.IsAbs(name) {
			moved.Dir = m.lastDir()
			if moved.Dir != m.Dir {
				all = append(all, moved.atPath(c, name)...)
			}
		}
		all = append(all, m.atPath(c, name)...)
	}
	if m.mayBeBind(c) {
		all = append(all, m.bind(c)...)
	}
	return all
}

var changesDir = lazy.Regexp(`(?:^|[\n;&(])\s*(?:cd|pushd) +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))`)

// lastDir follows a command's plain uses of cd, which the hook's own directory does not show.
func (m matcher) lastDir() string {
	const most = 8
	for _, groups := range changesDir().FindAllStringSubmatch(m.Text, most) {
		if to := strings.Replace(strings.Join(groups[1:], ""), "$HOME", "~", 1); len(to) <= policy.MaxPathLen && !strings.Contains(to, "$") {
			m.Dir = m.locate(to)
		}
	}
	return m.Dir
}

func (m matcher) connection(c errorMatch) []Attempt {
	host, err := hostname.Name(c.Host)
	if err != nil || c.Port == 0 {
		return nil
	}
	// A server of the session's own that is not up yet fails in the same way.
	host = m.server.NameOf(host)
	if policy.IsLoopback(host) && backend.For(m.Policy).PrivateNetwork && !listening(c.Port) {
		return nil
	}
	return []Attempt{{Action: policy.Action{Op: policy.OpConnect, Host: host, Port: c.Port}}}
}

func (m matcher) locate(name string) string {
	switch {
	case filepath.IsAbs(name) || strings.HasPrefix(name+"/", "~/"):
	case strings.HasPrefix(name, ".git/"): // git speaks from the top of the work tree
		name = m.Policy.Project + "/" + name
	default:
		name = m.Dir + "/" + name
	}
	return m.Seen(m.Policy, name)
}

var errnos = map[Kind]syscall.Errno{ReadOnly: syscall.EROFS, NotPermitted: syscall.EPERM, Denied: syscall.EACCES}

func (m matcher) atPath(c errorMatch, name string) (all []Attempt) {
	path, p := m.locate(name), m.Policy
	change := attempt(policy.OpWrite, path)
	change.Directory = c.Directory
	if c.Remove {
		change.Op = policy.OpRemove
	}
	b := backend.For(p)
	errno := errnos[c.Kind]
	switch {
	case c.Kind == Socket:
		return []Attempt{attempt(policy.OpConnect, path)}
	case m.Closed(m.profile, path):
		return m.inClosed(c, change)
	case c.Kind == Unfound:
		return nil
	case c.Kind == Unspecified && m.Tool != agent.ReadTool:
		return []Attempt{change}
	case p.Access(m.profile, path) == policy.Hidden && c.Kind != ReadOnly, c.Kind == Missing && m.inUsersTemp(path):
		return []Attempt{attempt(policy.OpRead, path)}
	case errno == b.WriteErrno && errno != b.AccessErrno:
		return []Attempt{change}
	case errno != b.AccessErrno:
		return nil
	}
	if program := m.locate(m.Program(name)); p.LimitExec && m.runnable(program) {
		all = append(all, attempt(policy.OpExec, program))
	}
	// Where a refused write has another errno, this one comes from the file's own mode.
	if errno == b.WriteErrno && m.Tool != agent.ReadTool && AccountCanWrite(path) {
		all = append(all, change)
	}
	return all
}

// inUsersTemp reports whether the user can read a file at a path that the session's own /tmp covers.
func (m matcher) inUsersTemp(path string) bool {
	return m.Policy.Access(m.profile, path) == policy.Own && m.System.Within(path, m.server.Temp) &&
		!m.Hidden(m.Real(path)) && accountCanRead(path)
}

func accountCanRead(path string) bool { return unix.Access(path, unix.R_OK) == nil }

// runnable cannot look into the session's own /tmp, and takes the error's word there.
func (m matcher) runnable(path string) bool {
	if access := m.Policy.Access(m.profile, path); access == policy.Own || access == policy.Hidden {
		return access == policy.Own
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// listening reports whether one of the user's own services has a port on Linux.
func listening(port uint16) bool {
	const listenState = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			if f := strings.Fields(line); len(f) > 3 && f[3] == listenState && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", port)) {
				return true
			}
		}
	}
	return false
}
