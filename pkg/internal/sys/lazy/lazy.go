// Package lazy defers work until it is needed. The hook starts nd7 for every
// tool call, and would otherwise pay for initializing every package.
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

// idleDelay is how long a process must have had nothing to do before it gives memory back.
const idleDelay = time.Second / 2

var freeTimer = sync.OnceValue(func() *time.Timer { return time.AfterFunc(idleDelay, debug.FreeOSMemory) })

// FreeMemory returns unused memory to the system after idleDelay has passed
// without another call. A session is idle for most of its life, and the Go
// runtime would otherwise keep that memory.
func FreeMemory() { freeTimer().Reset(idleDelay) }

// HoldGC lets the heap grow further than usual for idleDelay.
// A start allocates a few megabytes, and a collection would only slow it down.
func HoldGC() {
	usual := debug.SetGCPercent(400)
	time.AfterFunc(idleDelay, func() { debug.SetGCPercent(usual) })
}
