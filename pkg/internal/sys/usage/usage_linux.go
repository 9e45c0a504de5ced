package usage

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

func measure(pid int, divide bool) (p Process, err error) {
	dir := "/proc/" + strconv.Itoa(pid)
	stat, err := os.ReadFile(dir + "/stat")
	if err != nil {
		return p, err
	}
	p.Name, p.CPU = parseStat(string(stat))
	status, err := os.ReadFile(dir + "/status")
	p.Memory = sumSizes(string(status), "RssAnon", "RssShmem", "VmSwap")
	if !divide {
		return p, err
	}
	// A process can keep others from reading this file, and then has the larger figure.
	if rollup, err := os.ReadFile(dir + "/smaps_rollup"); err == nil {
		p.Memory = sumSizes(string(rollup), "Pss_Anon", "Pss_Shmem", "SwapPss")
	}
	return p, err
}

// parseStat returns a process's name, and its time with that of the children that it has waited for.
func parseStat(stat string) (name string, cpu time.Duration) {
	const firstTime, times, tick = 11, 4, 10 * time.Millisecond
	end := max(strings.LastIndexByte(stat, ')'), 0)
	_, name, _ = strings.Cut(stat[:end], "(")
	if fields := strings.Fields(strings.TrimPrefix(stat[end:], ")")); len(fields) >= firstTime+times {
		for _, field := range fields[firstTime : firstTime+times] {
			ticks, _ := strconv.ParseUint(field, 10, 32) // The kernel prints only numbers there.
			cpu += time.Duration(ticks) * tick
		}
	}
	return name, cpu
}

// sumSizes adds up some lines of the form "Key: 12 kB", in bytes.
func sumSizes(text string, keys ...string) (bytes int64) {
	for line := range strings.Lines(text) {
		var kib uint32
		if key, value, _ := strings.Cut(line, ":"); slices.Contains(keys, key) {
			_, _ = fmt.Sscan(value, &kib) // The kernel prints only numbers there.
		}
		bytes += int64(kib) << 10
	}
	return bytes
}
