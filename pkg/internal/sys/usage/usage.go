// Package usage measures the memory and the processor time of the user's own processes.
package usage

import (
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// Process is what one process uses.
type Process struct {
	// Name is the process's own choice.
	Name string `json:"name"`
	// Memory is the bytes that no file on a disk backs, in RAM or swapped out.
	Memory int64         `json:"memory"`
	CPU    time.Duration `json:"-"`
}

// Total is what some processes use together.
type Total struct {
	Processes int           `json:"processes"`
	Memory    int64         `json:"memory"`
	CPU       time.Duration `json:"cpu_ns"`
	Largest   Process       `json:"largest"`
}

// Of divides a page among the processes that share it. That takes Linux some milliseconds for each GiB.
func Of(job proc.Job) Total { return total(job, true) }

// AtMost is quick, and counts a shared page once for each process.
func AtMost(job proc.Job) Total { return total(job, false) }

func total(job proc.Job, divide bool) (t Total) {
	for _, member := range job {
		p, err := measure(member.PID, divide)
		if err != nil { // It has ended.
			continue
		}
		t.Processes++
		t.Memory += p.Memory
		t.CPU += p.CPU
		if p.Memory >= t.Largest.Memory {
			t.Largest = p
		}
	}
	return t
}
