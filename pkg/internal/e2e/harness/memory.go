package harness

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"
)

var holdMemory = NewHelper("hold-memory", func(args []string) error {
	mebibytes, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	held := bytes.Repeat([]byte{1}, mebibytes<<20)
	if err := os.WriteFile(args[1], nil, 0o600); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < Timeout; time.Sleep(20 * time.Millisecond) {
		if os.Remove(args[1]+".release") == nil {
			break
		}
	}
	runtime.KeepAlive(held)
	fmt.Println("released")
	return nil
})

// HoldMemory is a command that takes some MiB, makes a file, and keeps them until FILE.release appears.
func HoldMemory(mebibytes int, file string) string { return holdMemory(strconv.Itoa(mebibytes), file) }
