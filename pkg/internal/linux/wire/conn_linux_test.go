package wire

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lowestFreeFD returns the number that the next descriptor will get.
func lowestFreeFD(t *testing.T) int {
	t.Helper()
	fd, err := unix.Dup(unix.Stderr)
	must(t, err)
	must(t, unix.Close(fd))
	return fd
}

func TestReceiveRefusesAMessageThatLostDescriptors(t *testing.T) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	sender, receiver := NewConn(pair[0]), NewConn(pair[1])
	defer sender.Close()
	defer receiver.Close()
	sent := Launch{Args: []string{"echo hello"}, Files: map[int]int{0: unix.Stderr, 1: unix.Stderr, 2: unix.Stderr}}
	must(t, sender.Send(sent.Message()))
	must(t, sender.Send(sent.Message()))

	// Leave room for only one of the three descriptors.
	free := lowestFreeFD(t)
	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(free + 1), Max: limit.Max}))
	m, err := receiver.Receive()
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, ErrTruncated) {
		got, _ := m.Launch()
		t.Fatalf("got the command %q and the error %v, want ErrTruncated", got.Args, err)
	}
	if lowestFreeFD(t) != free {
		t.Error("the descriptor that did arrive was left open")
	}

	m, err = receiver.Receive()
	must(t, err)
	defer m.Close()
	got, err := m.Launch()
	must(t, err)
	if got.Args[0] != sent.Args[0] || len(got.Files) != len(sent.Files) {
		t.Errorf("the next message decoded as %+v", got)
	}
}
