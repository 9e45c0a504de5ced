// Command release does the steps of a release that goreleaser and quill do not.
// Run it from the root of the checkout.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

const usage = `usage: go run ./pkg/internal/release STEP
  manual DIR      write the man pages and completions
  unsign FILE     take Go's own signature off a Mach-O file
  harden FILE     set the hardened-runtime flag in ad-hoc signatures
  chain VARIABLE  check the certificate chain of the .p12 in a variable
  formula [DIST]  print the formula; without DIST, for --HEAD alone
  check DIST      check a finished release`

func main() {
	steps := map[string]func(string) error{"manual": manual, "unsign": unsign, "harden": harden, "chain": chain, "formula": printFormula, "check": check}
	args, err := slices.Concat(os.Args[1:], []string{"", ""}), errors.New(usage)
	if step := steps[args[0]]; step != nil && (args[1] != "" || args[0] == "formula") {
		err = step(args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
