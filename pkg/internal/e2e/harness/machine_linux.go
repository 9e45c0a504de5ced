package harness

import (
	"fmt"
	"strings"
	"testing"
)

// EachMode runs a test with namespaces, and reduced.
func EachMode(t *testing.T, test func(w *Workspace)) {
	t.Parallel()
	for _, reduced := range []bool{false, true} {
		t.Run(fmt.Sprint("reduced=", reduced), func(t *testing.T) {
			w := New(t)
			w.Write("~/.nd7/config.yaml", fmt.Sprintln("reduced:", reduced))
			test(w)
		})
	}
}

// Broker returns the pid of the session's broker.
func (s *Session) Broker() string { return strings.TrimSpace(s.Sh("pgrep -P " + s.PID).OK().Out) }

// OnMachine runs a script as uid 4242, in a mount namespace that root has first
// changed with setUp. /run and the user's home, /run/home, are new there.
func (w *Workspace) OnMachine(setUp, script string) Result {
	w.T.Helper()
	w.Need("unshare", "setpriv")
	const prepare = `set -e; mount -t tmpfs -o mode=755 run /run; umask 022
cover() { copy=$(mktemp -p /run); chmod 644 $copy; cat > $copy; mount --bind $copy $1; }
echo member:x:4242:4242::/run/home:/bin/bash | cover /etc/passwd
install -d -o 4242 -g 4242 /run/home /run/home/project
`
	const start = `
cd /run/home/project
exec setpriv --reuid 4242 --regid 4242 --clear-groups env -i HOME=/run/home SHELL=/bin/bash PATH="$1:/usr/bin:/bin" bash -ec "$2"`
	return w.Do(w.Cmd("unshare", "-m", "bash", "-c", prepare+setUp+start, "bash", w.Bin, script))
}

// MountAt mounts a file system in the tests' own mount namespace.
func (w *Workspace) MountAt(dir, arguments string) {
	w.T.Helper()
	w.Sh("mount " + arguments + " " + w.Mkdir(dir)).OK()
	w.T.Cleanup(func() { w.Sh("cd / && umount -l " + w.Path(dir)).OK() })
}
