// Command nd7 runs Claude Code, or any program, inside a kernel sandbox.
package main

import (
	"os"

	"github.com/nd7-dev/nd7/internal/cli"
	"github.com/nd7-dev/nd7/internal/run"
)

func main() {
	run.Init()
	os.Exit(cli.Main(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
