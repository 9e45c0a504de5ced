// Command nd7 runs a coding agent, or any program, inside a kernel sandbox.
package main

import (
	"os"

	"github.com/nd7-dev/nd7/pkg/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
