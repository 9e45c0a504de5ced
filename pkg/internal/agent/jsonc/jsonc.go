// Package jsonc reads the settings of agents that allow comments and trailing commas in JSON.
package jsonc

import (
	"bytes"
	"encoding/json"

	"github.com/tailscale/hujson"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const maxSize = 4 << 20

// Standard returns text as standard JSON.
func Standard(text []byte) ([]byte, error) {
	// The newline ends a comment on the last line.
	return hujson.Standardize(append(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))), '\n'))
}

// Unmarshal is [json.Unmarshal] for such text.
func Unmarshal[T any](text []byte, value *T) error {
	standard, err := Standard(text)
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, value)
}

// Read returns the text of a file, which may be a symlink, or nil if it cannot be read.
func Read(name string) []byte {
	text, _ := safefile.ReadLinked(name, maxSize)
	return text
}
