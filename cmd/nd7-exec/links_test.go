package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// On macOS nd7-exec starts unconfined, and so does the init function of each package that it links.
// A package that is added here must be read with that in mind.
func TestWhatItLinks(t *testing.T) {
	common := []string{
		"cmd/nd7-exec", "pkg/nd7exec", "pkg/policy", "pkg/session", "pkg/internal/darwin/libsandbox", "golang.org/x/sys/unix",
		"pkg/internal/sys/account", "pkg/internal/sys/backupfile", "pkg/internal/sys/fnmatch", "pkg/internal/sys/proc",
		"pkg/internal/sys/safefile", "pkg/internal/sys/seam",
	}
	for system, own := range map[string][]string{
		"darwin": nil,
		"linux":  {"pkg/internal/linux/standin", "pkg/internal/linux/wire", "pkg/internal/sys/sig"},
	} {
		// Of the standard library it lists only those packages that would bring much code or C with them.
		const format = `{{if or (not .Standard) (eq .ImportPath "net" "crypto" "regexp" "plugin" "text/template" "runtime/cgo")}}{{.ImportPath}}{{end}}`
		list := exec.Command("go", "list", "-deps", "-f", format, ".")
		list.Env = append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Fields(strings.ReplaceAll(string(out), "github.com/nd7-dev/nd7/", ""))
		want := slices.Concat(common, own)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("on %s it links\n%q, and not\n%q", system, got, want)
		}
	}
}
