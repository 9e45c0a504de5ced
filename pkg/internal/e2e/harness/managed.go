package harness

import (
	"fmt"
	"os"
	"path/filepath"
)

// ManagedFile is the managed policy of a workspace's machine.
const ManagedFile = "~/root/etc/nd7/policy.yaml"

// Manage gives the workspace's machine a managed policy, and has nd7 take the test's user for root.
func (w *Workspace) Manage(policy string) {
	w.T.Helper()
	w.Write(ManagedFile, policy)
	w.Setenv(fmt.Sprint("ND7_TEST_ROOT_UID=", os.Getuid()))
}

// teamPolicy is the managed policy of ManageByRoot. The scripted APIs are on the loopback.
const teamPolicy = `hide: [~/outside/payroll]
memory: 256MiB
allow:
  host: [listed.example]
  connect: any
`

func installManaged() error {
	dir := Work("managed", "etc", "nd7")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "policy.yaml"), []byte(teamPolicy), 0o644)
}

// ManageByRoot gives the workspace's machine a managed policy that really is root's, whoever runs the test.
func (w *Workspace) ManageByRoot() {
	w.T.Helper()
	root, err := install("managed")
	w.Must(err)
	if w.Sh("test -z \"$(find "+root+" ! -user 0)\"").Code != 0 {
		Skip(w.T, "root to start the tests")
	}
	w.Setenv("ND7_TEST_ROOT=" + root)
}
