package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// enterModule makes a module with one unit test and one end-to-end test, and changes to its directory.
func enterModule(t *testing.T, unit, endToEnd string) {
	t.Helper()
	t.Chdir(t.TempDir())
	source := func(imports, body string) string {
		return "package p\nimport (\"testing\"; " + imports + ")\nfunc TestIt(t *testing.T) { " + body + " }\n"
	}
	for name, content := range map[string]string{
		"go.mod":                              "module m\n",
		"unit/p_test.go":                      source("", unit),
		"pkg/internal/e2e/p_test.go":          source(`_ "m/pkg/internal/e2e/harness"`, endToEnd),
		"pkg/internal/e2e/harness/harness.go": "package harness\n",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheRunEndsWithItsSkips(t *testing.T) {
	const (
		skipUnit   = `t.Skip("it needs zsh")`
		skipKernel = `println("SKIPPED every end-to-end test: no Landlock")`
		both       = "Skipped:\n  every end-to-end test: no Landlock\n  m/unit TestIt: p_test.go:3: it needs zsh\n"
		alsoRan    = "Skipped:\n  every end-to-end test: no Landlock\n"
	)
	for name, c := range map[string]struct {
		unit, endToEnd string
		ci, fails      bool
		says, ends     string
	}{
		"no skips":           {ci: true, says: "ok  \tm/unit", ends: "No test was skipped.\n"},
		"skips":              {unit: skipUnit, endToEnd: skipKernel + ";" + skipKernel, ends: both},
		"skips in CI":        {unit: skipUnit, endToEnd: skipKernel, ci: true, fails: true, ends: both},
		"a unit failure":     {unit: `t.Error("wrong sum")`, fails: true, says: "wrong sum", endToEnd: skipKernel, ends: alsoRan},
		"a crash":            {unit: `go panic("crashed"); select {}`, fails: true, says: "crashed", endToEnd: skipKernel, ends: alsoRan},
		"a build error":      {unit: "missing()", fails: true, says: "undefined: missing", endToEnd: skipKernel, ends: alsoRan},
		"end-to-end failure": {endToEnd: `t.Error("not refused")`, fails: true, says: "not refused", ends: "No test was skipped.\n"},
	} {
		t.Run(name, func(t *testing.T) {
			enterModule(t, c.unit, c.endToEnd)
			var out strings.Builder
			r := runner{out: &out, withUnit: true, ci: c.ci, endToEndDirs: []string{"pkg/internal/e2e"}}
			err := r.run()
			if (err != nil) != c.fails || !strings.Contains(out.String(), c.says) || !strings.HasSuffix(out.String(), c.ends) {
				t.Errorf("got error %v and the output:\n%s", err, &out)
			}
		})
	}
}
