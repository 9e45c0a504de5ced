package agent

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// scratchSession has programs that print their name and arguments in place of nd7, nd7-exec and the shell.
func scratchSession(t *testing.T, shell string) Session {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's here")
	program := func(name string) string {
		path := filepath.Join(dir, name)
		write(t, path, "#!/bin/sh\nprintf "+name+"\nfor word; do printf '[%s]' \"$word\"; done\n")
		return path
	}
	return Session{Self: program("nd7"), Exit: program("nd7-exec"), Shell: program(shell), Shared: SharedDir{Outside: dir, Inside: dir}}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func output(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{}, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// install returns a function that runs a front end. macOS runs it with bash 3.2.
// On another system, ND7_TEST_BASH can name such a bash.
func install(t *testing.T, f FrontEnd, s Session) func(env []string, args ...string) string {
	t.Helper()
	l := Launch{session: s}
	path := l.AddFrontEnd(f)
	if l.err != nil {
		t.Fatal(l.err)
	}
	if filepath.Base(path) != filepath.Base(s.Shell) {
		t.Errorf("%s does not have the name of %s", path, s.Shell)
	}
	return func(env []string, args ...string) string {
		t.Helper()
		if bash := os.Getenv("ND7_TEST_BASH"); bash != "" {
			return output(t, env, bash, append([]string{"-p", path}, args...)...)
		}
		return output(t, env, path, args...)
	}
}

var awkwardWords = []string{"", "true", " -c ", "it's", `'"'"'`, `a "b" \ \\ \'`, "$HOME `id` $(id) !! * ~ &", "two\nlines\n", "é\xff\x01\x7f"}

func TestFrontEndHandsAScriptOverWhole(t *testing.T) {
	plain := install(t, FrontEnd{}, scratchSession(t, "zsh"))
	withOptions := install(t, FrontEnd{Options: []string{"--norc", "--noprofile"}}, scratchSession(t, "bash"))
	for _, script := range awkwardWords {
		want := "nd7-exec[-c][" + script + "]"
		if got := plain(nil, "-c", script); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := withOptions(nil, "--norc", "--noprofile", "-c", script); got != want {
			t.Errorf("with options, got %q, want %q", got, want)
		}
	}
}

func TestFrontEndRoutesOtherOptionsToo(t *testing.T) {
	for _, shell := range []string{"bash", "zsh"} {
		if _, err := exec.LookPath(shell); err != nil && os.Getenv("CI") == "" {
			t.Skip("it needs", shell)
		}
		s := scratchSession(t, shell)
		write(t, s.Exit, "#!/bin/sh\nprintf 'routed '\nexec "+shell+" \"$@\"\n")
		run := install(t, FrontEnd{}, s)
		for _, word := range awkwardWords {
			for _, args := range [][]string{{"-lc", word}, {"-c", "-l", word}, {"-l", "-c", "true", "name", word}} {
				want := "routed " + shell + "[" + strings.Join(args, "][") + "]"
				if got := run([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Shared.Inside}, args...); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		}
	}
}

func TestFrontEndLeavesTheRestUnderTheFloor(t *testing.T) {
	run := install(t, FrontEnd{Unless: `[ -n "${HOOK-}" ]`}, scratchSession(t, "bash"))
	for want, got := range map[string]string{
		"bash":               run(nil),
		"bash[--version]":    run(nil, "--version"),
		"bash[-i][-l]":       run(nil, "-i", "-l"),
		"bash[-c][hook]":     run([]string{"HOOK=1"}, "-c", "hook"),
		"nd7-exec[-c][tool]": run(nil, "-c", "tool"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFrontEndChangesOnlyWhatItsPreludeSays(t *testing.T) {
	s := scratchSession(t, "bash")
	write(t, s.Exit, "#!/usr/bin/perl\nprint \"$_=$ENV{$_}\\n\" for keys %ENV\n")
	startUp := filepath.Join(s.Shared.Inside, "start-up")
	write(t, startUp, "echo the start-up file ran")
	kept := []string{"BASH_ENV=" + startUp, "BASH_FUNC_exec%%=() { echo the function ran; }", "CDPATH=/usr", "SHLVL=3", "SHELLOPTS=pipefail"}
	s.Env = kept
	run := install(t, FrontEnd{Prelude: []string{Restore("OWN", "it's mine"), Restore("ADDED", ""), LeavePath}}, s)
	path := "PATH=/first:" + filepath.Join(s.Shared.Inside, "shell") + ":/usr/bin:/bin"
	got := "\n" + run(append(kept, "OWN=nd7's", "ADDED=1", path), "-c", "true")
	for _, want := range append(kept, "OWN=it's mine", "PATH=/first:/usr/bin:/bin") {
		if !strings.Contains(got, "\n"+want+"\n") {
			t.Errorf("%s is not in the environment:%s", want, got)
		}
	}
	if strings.Contains(got, "\nADDED=") || strings.Contains(got, "\nthe ") {
		t.Errorf("the front end left a variable, or ran the user's code:%s", got)
	}
}
