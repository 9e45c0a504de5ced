// Command runtests runs the unit tests, if it is asked to, and then the end-to-end tests of
// each directory that it is given, whatever failed before. It ends by listing what was skipped and why.
// Run it from the root of the checkout.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	unit := flag.Bool("unit", false, "run the unit tests first")
	race := flag.Bool("race", false, "run the unit tests with the race detector")
	flag.Parse()
	r := runner{out: os.Stdout, withUnit: *unit, race: *race, ci: os.Getenv("CI") != "", endToEndDirs: flag.Args()}
	if err := r.run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runner runs the tests of the module in the working directory.
type runner struct {
	out                io.Writer
	withUnit, race, ci bool
	endToEndDirs       []string
	// skipped has one entry for each skip, in the form "what: why".
	skipped []string
}

func (r *runner) run() error {
	var err error
	if r.withUnit {
		err = r.unit()
	}
	for _, dir := range r.endToEndDirs {
		err = errors.Join(err, r.endToEnd(dir))
	}
	if len(r.skipped) == 0 {
		fmt.Fprintln(r.out, "\nNo test was skipped.")
		return err
	}
	// The end-to-end tests can run as two users, and then report a skip twice.
	slices.Sort(r.skipped)
	fmt.Fprintf(r.out, "\nSkipped:\n  %s\n", strings.Join(slices.Compact(r.skipped), "\n  "))
	if err == nil && r.ci {
		return errors.New("a skipped test is a failure in CI")
	}
	return err
}

// unitPackages is a template for `go list` that leaves out the packages whose tests use the end-to-end harness.
const unitPackages = `{{$unit := true}}{{$harness := print .Module.Path "/pkg/internal/e2e/harness"}}
{{- range .TestImports}}{{if eq . $harness}}{{$unit = false}}{{end}}{{end}}
{{- if $unit}}{{.ImportPath}}{{end}}`

func (r *runner) unit() error {
	list := exec.Command("go", "list", "-f", unitPackages, "./...")
	list.Stderr = os.Stderr
	packages, err := list.Output()
	if err != nil {
		return fmt.Errorf("go list: %w", err)
	}
	cmd := exec.Command("go", "test", "-json", "-vet=off") // `make lint` runs vet.
	if r.race {
		cmd.Args = append(cmd.Args, "-race")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1", "GORACE=atexit_sleep_ms=0") // Otherwise each process sleeps for a second as it exits.
	}
	cmd.Args = append(cmd.Args, strings.Fields(string(packages))...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := errors.Join(r.readEvents(events), cmd.Wait()); err != nil {
		return fmt.Errorf("the unit tests failed: %w", err)
	}
	return nil
}

// readEvents records the skips in the output of `go test -json`. It prints each
// package's result, build errors, and the output of tests that failed or never ended.
func (r *runner) readEvents(events io.Reader) error {
	type test struct{ Package, Test string }
	running := map[test]string{}
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var e struct {
			test
			Action, Output string
		}
		if json.Unmarshal(line, &e) != nil {
			fmt.Fprintf(r.out, "%s", line)
			continue
		}
		switch {
		case e.Test == "" && e.Action == "fail":
			for t, output := range running {
				if t.Package == e.Package {
					fmt.Fprint(r.out, output)
				}
			}
		case e.Test == "":
			if e.Output != "PASS\n" && !strings.HasSuffix(e.Output, "[no test files]\n") {
				fmt.Fprint(r.out, e.Output)
			}
		case e.Action == "output":
			if !strings.HasPrefix(e.Output, "=== ") && !strings.Contains(e.Output, "--- SKIP: ") {
				running[e.test] += e.Output
			}
		case e.Action == "skip":
			reason := strings.Join(strings.Fields(running[e.test]), " ")
			r.skipped = append(r.skipped, fmt.Sprintf("%s %s: %s", e.Package, e.Test, reason))
			delete(running, e.test)
		case e.Action == "fail":
			fmt.Fprint(r.out, running[e.test])
			delete(running, e.test)
		case e.Action == "pass":
			delete(running, e.test)
		}
	}
}

// endToEnd reads skips from the lines that the harness prints, because the
// harness runs the tests in child processes, and may start none at all.
func (r *runner) endToEnd(dir string) error {
	var output bytes.Buffer
	cmd := exec.Command("go", "test", "-vet=off", "-timeout", "25m")
	cmd.Dir = dir
	cmd.Stdout = io.MultiWriter(r.out, &output)
	cmd.Stderr = cmd.Stdout
	err := cmd.Run()
	for line := range strings.Lines(output.String()) {
		if skip, ok := strings.CutPrefix(line, "SKIPPED "); ok {
			r.skipped = append(r.skipped, strings.TrimSpace(skip))
		}
	}
	if err != nil {
		return fmt.Errorf("the end-to-end tests failed: %w", err)
	}
	return nil
}
