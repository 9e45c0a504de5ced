package safefile

import (
	"bytes"
	"os"
	"slices"
)

// WriteOver covers the old content with one write, padded with empty lines, so that the file is never empty or cut short.
func WriteOver(file *os.File, data []byte, oldSize int) error {
	padding := bytes.Repeat([]byte("\n"), max(0, oldSize-len(data)))
	if _, err := file.WriteAt(slices.Concat(data, padding), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}
