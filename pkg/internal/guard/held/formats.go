package held

import (
	"errors"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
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
	table.Git:  {git.Lines, git.Apply},
	table.JSON: {jsonLines, mergeAll(table.JSON)},
	table.TOML: {tomlLines, mergeAll(table.TOML)},
}

// mergeAll returns the merge for a format whose keys [filesync] knows. The file keeps its comments.
func mergeAll(f table.Format) func(before, after, now []byte) ([]byte, error) {
	return func(before, after, now []byte) ([]byte, error) {
		merged, err := filesync.AllKeys(table.File{Format: f, Comments: true})(before, after, now)
		return merged.Real, err
	}
}

func tomlLines(before, after []byte) ([]string, error) {
	before, errBefore := filesync.TOMLAsJSON(before)
	after, errAfter := filesync.TOMLAsJSON(after)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	return jsonLines(before, after)
}
