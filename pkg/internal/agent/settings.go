package agent

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/tailscale/hujson"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// MaxFileSize bounds what is read of any file of an agent's.
const MaxFileSize = 64 << 20

// ReadSettings returns the text of a file, which may be a symlink, without a byte order mark.
func ReadSettings(name string) ([]byte, error) {
	text, err := safefile.ReadLinked(name, MaxFileSize)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// SettingsText is ReadSettings for a file that counts as empty if it cannot be read.
func SettingsText(name string) string {
	text, _ := ReadSettings(name)
	return string(text)
}

// LoadJSON decodes what it can of a file that may have comments. The agent itself reports one that it cannot read.
func LoadJSON[T any](name string, value *T) {
	text, _ := ReadSettings(name)
	_ = DecodeJSON(text, value)
}

// DecodeJSON is [json.Unmarshal] for text that may have comments and trailing commas.
func DecodeJSON[T any](text []byte, value *T) error {
	if err := json.Unmarshal(text, value); !errors.As(err, new(*json.SyntaxError)) {
		return err
	}
	standard, err := StandardJSON(text)
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, value)
}

// StandardJSON returns such text as standard JSON.
func StandardJSON(text []byte) ([]byte, error) {
	const maxParsed = 4 << 20 // Parsing takes many times the memory of the text.
	switch {
	case json.Valid(text):
		return text, nil
	case len(text) > maxParsed:
		return nil, errors.New("it is too large for JSON with comments")
	}
	// The newline ends a comment on the last line.
	return hujson.Standardize(append(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))), '\n'))
}

// EncodeJSON returns the text of a value that is made of strings, numbers and decoded JSON, with the keys of maps sorted.
// It leaves <, > and & as they are, because agents expand references and compute hashes before they decode.
func EncodeJSON[T any](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Such values always encode.
	return bytes.TrimSpace(text.Bytes())
}
