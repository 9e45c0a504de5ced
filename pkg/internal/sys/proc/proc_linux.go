package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Lookup reads /proc/PID/stat.
func Lookup(pid int) (Info, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Info{}, err
	}
	return parseStat(pid, stat)
}

func parseStat(pid int, stat []byte) (Info, error) {
	// The second field is the process's own choice of name, brackets and all.
	const parentField, startField = 1, 19
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > startField {
		parent, err1 := strconv.Atoi(string(fields[parentField]))
		start, err2 := strconv.ParseUint(string(fields[startField]), 10, 64)
		if err1 == nil && err2 == nil {
			return Info{PID: pid, Parent: parent, Start: start}, nil
		}
	}
	return Info{}, fmt.Errorf("cannot understand /proc/%d/stat", pid)
}

// Started returns Start as a time, to the second.
func (p Info) Started() time.Time {
	const ticksPerSecond = 100
	stat, _ := os.ReadFile("/proc/stat") // Without it, the time counts from 1970.
	_, rest, _ := bytes.Cut(stat, []byte("\nbtime "))
	var boot int64
	_, _ = fmt.Sscan(string(rest), &boot)
	return time.Unix(boot+int64(p.Start/ticksPerSecond), 0)
}

// All lists the processes in /proc, except pid 1.
func All() (pids []int, err error) {
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, _ := strconv.Atoi(e.Name()); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// Peer returns the pid at the other end of a unix socket.
func Peer(fd int) (int, error) {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Pid), nil
}
