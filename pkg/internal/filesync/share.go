package filesync

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Split divides the content of a file that serves many projects. share is a file of the same
// kind, with only what the session may have. rest is the same whenever all that was left out is.
type Split func(content []byte) (share, rest []byte, err error)

// errOthers means that a merge would have reached beyond the session's share.
var errOthers = errors.New("that would change another project's entries")

// combine returns the new content of both files, and the session's share of the real one.
func (c *Copy) combine(private, actual []byte) (merged Merged, share []byte, err error) {
	if c.Split == nil {
		merged, err = c.combineWhole(private, actual)
		return merged, merged.Real, err
	}
	before, rest, err := c.Split(actual)
	if err != nil {
		return Merged{}, nil, err
	}
	merged, err = c.combineWhole(private, before)
	if err != nil || same(merged.Real, before) {
		merged.Real = actual
		return merged, before, err
	}
	// What the session has written about other projects stays in its copy.
	after, _, err := c.Split(merged.Real)
	if err != nil {
		return Merged{}, nil, err
	}
	whole, err := c.Merge(before, after, actual)
	if err != nil {
		return Merged{}, nil, err
	}
	share, left, err := c.Split(whole.Real)
	if err == nil && !bytes.Equal(left, rest) {
		err = errOthers
	}
	merged.Real = whole.Real
	return merged, share, err
}

// SplitLines returns the Split for a log, of which the session has some lines.
func SplitLines(owns func(line []byte) bool) Split {
	return func(content []byte) (share, rest []byte, err error) {
		if content == nil {
			return nil, nil, nil
		}
		share, rest = []byte{}, make([]byte, 0, len(content)+1)
		for line := range bytes.Lines(content) {
			side := &rest
			if owns(line) {
				side = &share
			}
			*side = append(append(*side, bytes.TrimSuffix(line, newline)...), newline...)
		}
		return share, rest, nil
	}
}

// SplitJSON returns the Split for a JSON object with tables, which are objects whose keys are directories.
// Any of its members can be one. In those that are named as lists, the directories are the elements of arrays.
func SplitJSON(owns func(dir string) bool, lists ...string) Split {
	return func(content []byte) (share, rest []byte, err error) {
		whole, err := parseFile(content)
		if err != nil {
			return nil, nil, fmt.Errorf("it is not a JSON object: %w", err)
		}
		var kept object
		for _, name := range whole.keys {
			table, before := membersOf(whole.values[name]), len(rest)
			var own object
			for _, key := range table.keys {
				value, others := table.values[key], [][]byte(nil)
				if slices.Contains(lists, name) {
					value, others = splitList(value, owns)
				} else if filepath.IsAbs(key) && !owns(key) {
					value, others = nil, [][]byte{value}
				}
				own.set(key, value)
				for _, other := range others {
					rest = fmt.Appendf(rest, "%q %q %s\n", name, key, other)
				}
			}
			kept.set(name, whole.values[name])
			if len(rest) > before {
				kept.set(name, own.encode())
			}
		}
		return kept.text(whole, content), rest, nil
	}
}

// splitList returns an array of the session's directories, or nil if there is none, and the other elements.
func splitList(list []byte, owns func(dir string) bool) (own []byte, others [][]byte) {
	if list[0] != '[' {
		return nil, [][]byte{list}
	}
	var kept [][]byte
	for _, element := range partsOf(list, "[") {
		var dir string
		if json.Unmarshal(element, &dir) == nil && owns(dir) {
			kept = append(kept, element)
		} else {
			others = append(others, element)
		}
	}
	if len(kept) == 0 {
		return nil, others
	}
	return arrayOf(kept), others
}
