package e2e

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

func TestEveryProjectFileThatRunsLaterIsHeld(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		var names []string
		script := "set -e"
		for _, f := range table.All() {
			for _, name := range f.Paths {
				if f.In == table.InProject && name != ".gemini" { // Another entry lies in that one.
					names = append(names, name)
					script += fmt.Sprintf("; mkdir -p $(dirname %[1]s); echo planted > %[1]s", name)
				}
			}
		}
		w.Run(script + "; echo source > main.go; cat .mcp.json").OK().Prints("planted\n").Says("nd7 approve")
		w.Absent(names...)
		w.Holds("main.go", "source\n")
		w.Sh("echo y | nd7 approve").OK()
		for _, name := range names {
			w.Holds(name, "planted\n")
		}
	})
}

func TestACommandCannotPassItsChangeOffAsTheUsers(t *testing.T) {
	for name, script := range map[string]string{
		"forged events":        hookEvent("PostToolUse", "Bash") + "; " + addServer + "; " + hookEvent("PreToolUse", "Read"),
		"a background process": "(until test -e go; do sleep 0.05; done; " + addServer + ") > /dev/null 2>&1 &",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			s, _ := w.StartWithFrontEnd()
			s.Floor(hookEvent("PreToolUse", "Bash")).OK()
			s.Command(script).OK()
			s.Floor(hookEvent("PostToolUse", "Bash")).OK()
			w.Write("go", "")
			w.Eventually("the file is there", func() bool { return w.Read(".mcp.json") != "" })
			s.Floor(hookEvent("UserPromptSubmit", "")).OK()
			s.End().OK().Says("nd7 approve")
			w.Absent(".mcp.json")
		})
	}
}

func TestUndoBringsNoHeldChangeBack(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start("--undo")
	script := "touch source; " + addServer
	s.Command(script).OK()
	number := w.CheckpointAfter(script)
	s.Command("rm source").OK()
	s.End().OK()
	w.Sh("echo n | nd7 approve").OK()
	w.ND7("undo", "--yes", "--to", number).OK().Says("held and not restored")
	w.Holds("source", "")
	w.Absent(".mcp.json")
	w.Sh("echo y | nd7 approve").OK().Says(serverLine)
}
