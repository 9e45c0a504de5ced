package broker

import (
	"errors"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// namespacesInUse lists the mount namespaces of the session's processes. A
// process can fork and exit during a scan, so it scans until the kernel has
// allocated no pid in the meantime. If it gives up, every namespace is kept
// until the next process exits.
func namespacesInUse() (map[uint64]bool, error) {
	const lastPID, tries = "/proc/sys/kernel/ns_last_pid", 3
	used := map[uint64]bool{}
	for range tries {
		before, _ := os.ReadFile(lastPID) // If the file is missing, there is only one scan.
		pids, err := proc.All()
		if err != nil {
			return nil, err
		}
		for _, pid := range pids {
			addNamespace(used, "/proc/"+strconv.Itoa(pid))
		}
		if after, _ := os.ReadFile(lastPID); string(after) == string(before) {
			return used, nil
		}
	}
	return nil, errors.New("processes keep starting")
}

func addNamespace(used map[uint64]bool, process string) {
	var st unix.Stat_t
	if unix.Stat(process+"/ns/mnt", &st) == nil {
		used[st.Ino] = true
		return
	}
	threads, _ := os.ReadDir(process + "/task") // The main thread may have exited before the others.
	for _, t := range threads {
		if unix.Stat(path.Join(process, "task", t.Name(), "ns/mnt"), &st) == nil {
			used[st.Ino] = true
			return
		}
	}
}
