// Package keychain serves a few items of the macOS keychain to a session that cannot reach the keychain.
//
// The session finds a front end named security on its PATH. That turns a command line into a [Request],
// and nd7 run, which is outside the sandbox, makes a call of its own for it.
package keychain

import (
	"encoding/hex"
	"flag"
	"io"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Program is the system's tool.
const Program = "/usr/bin/security"

// Op is something that the front end can ask for.
type Op string

// The operations. All but Status are on one generic password.
const (
	Status   Op = "status"   // fails if the default keychain is locked
	Describe Op = "describe" // prints the item's attributes
	Read     Op = "read"     // prints its value
	Write    Op = "write"    // adds it, or replaces its value
	Delete   Op = "delete"
)

// Request comes from inside the session, so none of it is trusted.
type Request struct {
	Op               Op
	Account, Service string
	Value            []byte
	// NamesKeychain is true if the caller named the keychain to write to. The name itself is dropped.
	NamesKeychain bool
}

// parseArgs returns the request that some arguments of security make, if they make one and ask for nothing else.
func parseArgs(args []string) (r Request, ok bool) {
	if len(args) == 0 {
		return r, false
	}
	options := flag.NewFlagSet("", flag.ContinueOnError)
	options.SetOutput(io.Discard)
	options.StringVar(&r.Account, "a", "", "")
	options.StringVar(&r.Service, "s", "", "")
	parse := func(operands int) bool {
		return options.Parse(args[1:]) == nil && options.NArg() <= operands && r.Account != "" && r.Service != ""
	}
	switch args[0] {
	case "show-keychain-info":
		r.Op = Status
		ok = len(args) == 1
	case "find-generic-password":
		value := options.Bool("w", false, "")
		ok = parse(0)
		r.Op = Describe
		if *value {
			r.Op = Read
		}
	case "add-generic-password":
		update := options.Bool("U", false, "")
		options.Func("X", "", func(digits string) (err error) {
			r.Value, err = hex.DecodeString(digits)
			return err
		})
		r.Op = Write
		ok = parse(1) && *update && len(r.Value) > 0
		r.NamesKeychain = options.NArg() > 0
	case "delete-generic-password":
		r.Op = Delete
		ok = parse(0)
	}
	return r, ok
}

var word = lazy.Regexp(`[\w-]+|"[^"\\\n]*"`)

// parseLine is parseArgs for one line of the input of `security -i`. It takes only bare words and double quotes without escapes.
func parseLine(line string) (Request, bool) {
	words := word().FindAllString(line, -1)
	if strings.Join(words, " ")+"\n" != line {
		return Request{}, false
	}
	for i := range words {
		words[i] = strings.Trim(words[i], `"`)
	}
	return parseArgs(words)
}
