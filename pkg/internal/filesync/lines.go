package filesync

import (
	"bytes"
	"slices"
)

// Lines is the Merge for a log: each whole line that the session has added is appended to the user's file, and none is removed.
func Lines(base, private, actual []byte) (Merged, error) {
	added, appended := bytes.CutPrefix(private, base)
	known := map[string]bool{}
	for line := range bytes.Lines(actual) {
		known[string(line)] = true
	}
	if !appended {
		for line := range bytes.Lines(base) {
			known[string(line)] = true
		}
	}
	merged := slices.Clone(actual)
	for line := range bytes.Lines(added) {
		if known[string(line)] || !bytes.HasSuffix(line, newline) {
			continue
		}
		if len(merged) > 0 && !bytes.HasSuffix(merged, newline) {
			merged = append(merged, newline...)
		}
		merged = append(merged, line...)
	}
	if merged == nil { // The program may have made the file in order to lock it.
		return Merged{Private: []byte{}}, nil
	}
	return Merged{Real: merged, Private: merged}, nil
}

var newline = []byte{'\n'}
