// Package lazy puts work off until it is needed. The hook starts nd7 for every
// tool call, and would otherwise pay for all that nd7 can do.
package lazy

import (
	"regexp"
	"runtime/debug"
	"sync"
	"time"
)

// Regexp returns a function that compiles the pattern on its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// rest is how long a process must have had nothing to do before it gives memory back.
const rest = time.Second / 2

var tidying = sync.OnceValue(func() *time.Timer { return time.AfterFunc(rest, debug.FreeOSMemory) })

// FreeMemory gives garbage back to the system once it has not been called for a
// moment. A session is idle for most of its life, and Go would keep the garbage.
func FreeMemory() { tidying().Reset(rest) }
