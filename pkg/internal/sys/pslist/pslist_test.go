package pslist

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// startChild starts a process that waits for the end of its input, and returns its pid.
func startChild(t *testing.T) int {
	t.Helper()
	cmd := exec.Command("cat")
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = in.Close()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

// lines returns the lines of a listing without their padding.
func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		all = append(all, strings.Join(strings.Fields(line), " "))
	}
	return all
}

func list(t *testing.T, format string, args ...any) []string {
	t.Helper()
	text, err := List(strings.Fields(fmt.Sprintf(format, args...)))
	if err != nil {
		t.Fatal(err)
	}
	return lines(text)
}

func TestListsParentsAndChildren(t *testing.T) {
	child := startChild(t)
	if got, want := list(t, "-A -o pid= -o ppid="), fmt.Sprint(child, os.Getpid()); !slices.Contains(got, want) {
		t.Errorf("%q is not in %q", want, got)
	}
	if got := list(t, "-P %d", os.Getpid()); !slices.Equal(got, []string{fmt.Sprint(child)}) {
		t.Errorf("the children are %q, want only %d", got, child)
	}
	if got := list(t, "-P %d", child); got != nil {
		t.Errorf("a process with no child has %q", got)
	}
}

func TestStartTimesAreThoseOfPS(t *testing.T) {
	args := fmt.Sprintf("-o pid= -o lstart= -p %d,%d", os.Getpid(), startChild(t))
	ps := exec.Command("ps", strings.Fields(args)...)
	ps.Env = append(os.Environ(), "LC_ALL=C")
	want, err := ps.Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := list(t, "%s", args); len(got) != 2 || !slices.Equal(got, lines(string(want))) {
		t.Errorf("got %q, and ps prints %q", got, want)
	}
}

func TestOtherArgumentsAreRefused(t *testing.T) {
	for _, args := range []string{"", "aux", "-P", "-P x", "-P 1,", "-P 1 name", "-A -o pid= -o ppid= 1"} {
		if text, err := List(strings.Fields(args)); err == nil {
			t.Errorf("%q gave %q", args, text)
		}
	}
}
