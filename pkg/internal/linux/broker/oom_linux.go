package broker

import (
	"os"
	"strconv"
)

// When memory runs out, the kernel kills the process with the highest sum of its share of
// the memory, in thousandths, and of such a score. So it takes a command, then the program, and only then one of the user's.
const (
	commandOOMScore = 1000
	programOOMScore = 900
)

// setOOMScore sets the score that a process and its later children have. Any user may, down to the score that nd7 inherited.
func setOOMScore(process string, score int) {
	_ = os.WriteFile("/proc/"+process+"/oom_score_adj", []byte(strconv.Itoa(score)), 0) // Where /proc is read-only, the kernel goes by size alone.
}
