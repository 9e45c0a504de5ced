package denial

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// judge works out what a clue was an attempt at, where the sandbox could have given its error.
type judge struct {
	Explainer
	Question
	profile policy.Profile
	desk    *Server
}

func attempt(op policy.Op, path string) Attempt {
	return Attempt{Action: policy.Action{Op: op, Path: path}}
}

// attempts returns the likeliest first.
func (j judge) attempts(c ErrorMatch) (all []Attempt) {
	switch c.Kind {
	case SSH:
		return []Attempt{j.SSH()}
	case Network:
		return j.connection(c)
	case Bind:
		return j.bind(c)
	}
	for _, name := range c.Paths[:min(len(c.Paths), 2)] {
		if name == "" || len(name) > policy.MaxPathLen {
			continue
		}
		if moved := j; !filepath.IsAbs(name) {
			moved.Dir = j.lastDir()
			if moved.Dir != j.Dir {
				all = append(all, moved.onPath(c, name)...)
			}
		}
		all = append(all, j.onPath(c, name)...)
	}
	return all
}

var changesDir = lazy.Regexp(`(?:^|[\n;&(])\s*(?:cd|pushd) +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))`)

// lastDir follows a command's plain uses of cd, which the hook's own directory does not show.
func (j judge) lastDir() string {
	const most = 8
	for _, m := range changesDir().FindAllStringSubmatch(j.Text, most) {
		if to := strings.Replace(strings.Join(m[1:], ""), "$HOME", "~", 1); len(to) <= policy.MaxPathLen && !strings.Contains(to, "$") {
			j.Dir = j.locate(to)
		}
	}
	return j.Dir
}

// bind takes the port from the command where the error has none, as Python's has not.
func (j judge) bind(c ErrorMatch) []Attempt {
	for _, word := range strings.FieldsFunc(j.Text, func(r rune) bool { return r < '0' || r > '9' }) {
		if port, err := strconv.ParseUint(word, 10, 16); c.Port == 0 && err == nil && port >= 1024 {
			c.Port = uint16(port)
		}
	}
	if j.Policy.PrivateNetwork() || (c.Port == 0 && j.Policy.Reduced) {
		return nil
	}
	return []Attempt{{Action: policy.Action{Op: policy.OpListen, Port: c.Port}}}
}

func (j judge) connection(c ErrorMatch) []Attempt {
	host, err := hostname.Name(c.Host)
	if err != nil || c.Port == 0 {
		return nil
	}
	// A server of the session's own that is not up yet fails in the same way.
	host = j.desk.NameOf(host)
	if policy.IsLoopback(host) && j.Policy.PrivateNetwork() && !listening(c.Port) {
		return nil
	}
	return []Attempt{{Action: policy.Action{Op: policy.OpConnect, Host: host, Port: c.Port}}}
}

func (j judge) locate(name string) string {
	switch {
	case filepath.IsAbs(name) || strings.HasPrefix(name+"/", "~/"):
	case strings.HasPrefix(name, ".git/"): // git speaks from the top of the work tree
		name = j.Policy.Project + "/" + name
	default:
		name = j.Dir + "/" + name
	}
	return j.Seen(j.Policy, name)
}

func (j judge) onPath(c ErrorMatch, name string) (all []Attempt) {
	path, p := j.locate(name), j.Policy
	change := attempt(policy.OpWrite, path)
	change.Directory = c.Directory
	if c.Remove {
		change.Op = policy.OpRemove
	}
	// The error with which this system's kernel refuses.
	kernels := (c.Kind == NotPermitted && p.System == policy.Darwin) || (c.Kind == Denied && p.System == policy.Linux)
	switch {
	case c.Kind == Socket:
		return []Attempt{attempt(policy.OpConnect, path)}
	case p.Access(j.profile, path) == policy.Hidden && c.Kind != ReadOnly:
		return []Attempt{attempt(policy.OpRead, path)}
	case c.Kind == ReadOnly && p.System == policy.Linux:
		return []Attempt{change}
	case !kernels:
		return nil
	}
	if program := j.locate(j.Program(name)); p.LimitExec && j.runnable(program) {
		all = append(all, attempt(policy.OpExec, program))
	}
	// With mounts, a refused write is EROFS, and this is the file's own mode.
	if !p.PrivateNetwork() && j.Tool != "Read" && AccountCanWrite(path) {
		all = append(all, change)
	}
	return all
}

// runnable cannot look into the session's own /tmp, and takes the error's word there.
func (j judge) runnable(path string) bool {
	if access := j.Policy.Access(j.profile, path); access == policy.Own || access == policy.Hidden {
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
