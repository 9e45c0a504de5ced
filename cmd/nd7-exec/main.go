// Command nd7-exec runs a shell command under its session's per-command policy.
package main

import (
	"os"

	"github.com/nd7-dev/nd7/pkg/nd7exec"
)

func main() { os.Exit(nd7exec.Main(os.Args[1:], os.Stderr)) }
