package tools

import (
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// useTools puts programs on the PATH of the workspace, which has only the system's.
// It takes each from the directory that ND7_TEST_TOOLS names, if it is there.
func useTools(w *harness.Workspace, programs ...string) {
	w.T.Helper()
	bin := w.Mkdir("~/tools")
	for _, name := range programs {
		program := filepath.Join(os.Getenv("ND7_TEST_TOOLS"), name)
		if filepath.IsAbs(program) && w.Exists(program) {
			w.Must(os.Symlink(program, filepath.Join(bin, name)))
		}
	}
	w.Setenv("PATH=" + bin + ":" + w.Sh(`printf %s "$PATH"`).Out)
	w.Need(programs...)
}
