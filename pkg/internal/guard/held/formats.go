package held

import (
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
)

// format is what nd7 can do with a kind of file beyond comparing its text. A missing file is nil.
type format struct {
	// lines returns the keys that differ, as "- key: value" and "+ key: value".
	lines func(before, after []byte) ([]string, error)
	// merge returns now with the changes that lead from before to after.
	merge func(before, after, now []byte) ([]byte, error)
}

var formats = map[table.Format]format{
	table.JSON: {jsonLines, mergeJSON},
	table.Git:  {git.Lines, git.Apply},
}
