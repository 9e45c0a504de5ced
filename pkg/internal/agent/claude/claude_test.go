package claude

import (
	"slices"
	"strings"
	"testing"
)

// A --settings that is left among the arguments would replace the one with the hook.
func FuzzArgs(f *testing.F) {
	f.Add("-p\x00--settings={\"a\":1}\x00--\x00--settings")
	f.Add("--settings")
	f.Fuzz(func(t *testing.T, line string) {
		args, err := parseArgs(append(strings.Split(line, "\x00"), "--settings={}"))
		for _, arg := range args.Rest[:slices.Index(append(slices.Clone(args.Rest), "--"), "--")] {
			if err == nil && (arg == "--settings" || strings.HasPrefix(arg, "--settings=")) {
				t.Errorf("%q left %q", line, args.Rest)
			}
		}
	})
}
