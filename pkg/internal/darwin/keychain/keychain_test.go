package keychain

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
)

var items = Items{Account: "me", Services: regexp.MustCompile(`^(login|probe)$`), Probe: "probe"}

// serve returns the socket of a server whose tool prints its arguments and its input.
func serve(t *testing.T, session int) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "nd7-") // A socket needs a short path.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := Server{Items: items, Program: filepath.Join(dir, "security"), Home: dir}
	if err := os.WriteFile(s.Program, []byte("#!/bin/sh\necho \"$1\"\n/bin/cat\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	l, err := s.Serve(filepath.Join(dir, "socket"), session)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return filepath.Join(dir, "socket")
}

func ask(t *testing.T, socket string, r Request) Response {
	t.Helper()
	response, err := channel.CallWithin[Response](time.Minute, socket, r)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestTheServerTrustsNoRequest(t *testing.T) {
	socket := serve(t, os.Getpid())
	if !ask(t, socket, Request{Op: Read, Account: "me", Service: "login"}).Served {
		t.Fatal("the control is not served")
	}
	for _, r := range []Request{
		{},
		{Op: "dump-keychain", Account: "me", Service: "login"},
		{Op: Read, Account: "me", Service: "gh:github.com"},
		{Op: Read, Account: "you", Service: "login"},
		{Op: Read, Account: "me"},
		{Op: Delete, Service: "login"},
		{Op: Write, Account: "me", Service: "login"},
		{Op: Write, Account: "me", Service: "login\n", Value: []byte("a")},
		{Op: Write, Account: "me", Service: "login", Value: []byte("a"), NamesKeychain: true},
	} {
		if got := ask(t, socket, r); got != (Response{}) {
			t.Errorf("%+v gave %+v", r, got)
		}
	}
}

func TestOnlyTheSessionsProcessesAreAnswered(t *testing.T) {
	other := exec.Command("sleep", "600")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	for session, want := range map[int]bool{os.Getpid(): true, other.Process.Pid: false} {
		if got := ask(t, serve(t, session), Request{Op: Status}); got.Served != want {
			t.Errorf("session %d gave %+v", session, got)
		}
	}
}

func TestAValueIsOneLineThatFitsOrElseAnArgument(t *testing.T) {
	socket := serve(t, os.Getpid())
	seen := map[string]bool{}
	for size := maxLine/2 - 40; size < maxLine/2-20; size++ {
		value := bytes.Repeat([]byte("\"\n"), size)[:size]
		first, input, _ := strings.Cut(ask(t, socket, Request{Op: Write, Account: "me", Service: "login", Value: value}).Stdout, "\n")
		seen[first] = true
		if first == "-i" && (len(input) >= maxLine || strings.Index(input, "\n") != len(input)-1) {
			t.Errorf("%d bytes gave %d of input: %q", size, len(input), input)
		}
	}
	if !seen["-i"] || !seen["add-generic-password"] {
		t.Errorf("the sizes do not span the limit: %v", seen)
	}
}

func TestASessionThatDoesNotAnswerIsNoMissingLogin(t *testing.T) {
	code, err := FrontEnd{Socket: "/nonexistent", Program: "true"}.Run([]string{"find-generic-password", "-a", "me", "-w", "-s", "login"})
	if code != codeFailed || err == nil || !strings.Contains(err.Error(), "--preset keychain") {
		t.Errorf("got %d, %v", code, err)
	}
}

// FuzzParseLine checks that whatever is served becomes one of a few fixed calls.
func FuzzParseLine(f *testing.F) {
	f.Add(`add-generic-password -U -a "me" -s "login" -X "7b7d"` + "\n")
	f.Add(`add-generic-password -U -a "me" -s "probe" -X "7b7d" "/a b"` + "\n")
	f.Add(`add-generic-password -U -A -a "me" -s "login" -X "7b7d"` + "\n")
	f.Add("find-generic-password -a me -w -s login\n")
	f.Add("show-keychain-info\ndump-keychain\n")
	fixed := regexp.MustCompile(`^(show-keychain-info|(find-generic-password( -w)?|delete-generic-password|add-generic-password -U -X [0-9a-f]+) -a me -s (login|probe))$`)
	f.Fuzz(func(t *testing.T, line string) {
		r, ok := parseLine(line)
		if !ok || !items.allow(r) {
			return
		}
		args := Server{}.args(r)
		if !fixed.MatchString(strings.Join(args, " ")) || strings.Count(line, "\n") != 1 {
			t.Errorf("%q gave %q", line, args)
		}
		if again, ok := parseArgs(args); !ok || !slices.Equal(Server{}.args(again), args) {
			t.Errorf("%q does not read back: %+v", args, again)
		}
	})
}
