package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// copyNamed returns the directory of the project's workspace with a name.
func copyNamed(w *harness.Workspace, name string) string {
	w.T.Helper()
	found, _ := filepath.Glob(w.Path("~/.nd7-workspaces/*/" + name))
	if len(found) != 1 {
		w.T.Fatalf("the workspaces named %s are %q", name, found)
	}
	return found[0]
}

func isReduced(w *harness.Workspace) bool { return strings.Contains(w.Read(harness.ConfigFile), "reduced: true") }

func initRepository(w *harness.Workspace) {
	w.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	w.Write("sub/file", "text")
	w.Sh("git init -q && git add . && git commit -qm first").OK()
}

func TestASessionWorksInItsWorkspace(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		initRepository(w)
		w.Write("node_modules/.bin/tool", "#!/bin/sh\necho first\n")
		w.Sh("chmod +x node_modules/.bin/tool && ln -s project ~/link").OK()
		w.Setenv("PATH=" + w.Path("~/link/node_modules/.bin") + ":" + w.Bin + ":/usr/bin:/bin")
		s := w.Start("--workspace", "a")
		dir, seen := copyNamed(w, "a"), w.Project
		if isReduced(w) {
			seen = dir
			s.Said().Says(dir)
		}
		w.Write("later", "the user's")
		for _, do := range s.Profiles() {
			do("pwd -P; printenv PWD; tool").Prints(seen + "\n" + seen + "\nfirst\n")
			do(harness.Commit).OK()
			do("cat " + w.Path("later")).Hidden(w.Path("later"))
		}
		s.Command("sed -i s/first/second/ node_modules/.bin/tool").OK()
		s.End().OK().Says("this is the workspace a", "nd7 workspace diff a", "nd7 workspace apply a")
		w.Sh("git log --format=%s; tool; ls").Prints("first\nfirst\nlater\nnode_modules\nsub\n")

		// The same name is the same copy, however the program is named, and from inside the copy too.
		for _, program := range []string{"tool", "./node_modules/.bin/tool", "../project/node_modules/.bin/tool", w.Path("node_modules/.bin/tool")} {
			w.ND7("run", "--quiet", "--workspace", "a", program).Prints("second\n")
		}
		w.Dir = dir + "/sub"
		w.Run("pwd -P; git log --format=%s").Prints(seen + "/sub\nchange\nchange\nfirst\n")
	})
}
