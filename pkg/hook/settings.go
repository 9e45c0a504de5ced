package hook

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Subscription asks for an event, for the tools that Matcher names.
type Subscription struct {
	Event   EventName
	Matcher string
}

type object map[string]json.RawMessage

// get decodes a member into v, which it leaves alone if the member is missing or null.
func get[T any](o object, key string, v *T) error {
	if raw := o[key]; len(raw) > 0 && string(raw) != "null" {
		if err := json.Unmarshal(raw, v); err != nil {
			return fmt.Errorf("%q has the wrong type", key)
		}
	}
	return nil
}

func encode[T any](v T) json.RawMessage {
	data, _ := json.Marshal(v) // Decoded JSON and plain structs always encode.
	return data
}

// Settings returns a value for Claude Code's --settings: the user's own, which
// may be empty, with command added as a hook and Claude Code's sandbox, which
// cannot nest, turned off. The two are merged because only the last --settings
// flag takes effect.
func Settings(user []byte, command []string, events []Subscription) ([]byte, error) {
	settings, hooks, sandbox := object{}, object{}, object{}
	user = bytes.TrimSpace(bytes.TrimPrefix(user, []byte("\ufeff")))
	if len(user) > 0 && string(user) != "null" {
		if err := json.Unmarshal(user, &settings); err != nil {
			return nil, fmt.Errorf("it is not a JSON object: %w", err)
		}
	}
	if err := get(settings, "hooks", &hooks); err != nil {
		return nil, err
	}
	if err := get(settings, "sandbox", &sandbox); err != nil {
		return nil, err
	}
	// With args, the command is run directly and no shell reads its path.
	type handler struct {
		Type    string   `json:"type"`
		Command string   `json:"command"`
		Args    []string `json:"args"`
	}
	type group struct {
		Matcher string    `json:"matcher,omitempty"`
		Hooks   []handler `json:"hooks"`
	}
	for _, s := range events {
		var groups []json.RawMessage
		if err := get(hooks, string(s.Event), &groups); err != nil {
			return nil, err
		}
		hooks[string(s.Event)] = encode(append(groups, encode(group{s.Matcher, []handler{{"command", command[0], command[1:]}}})))
	}
	sandbox["enabled"] = encode(false)
	settings["hooks"], settings["sandbox"] = encode(hooks), encode(sandbox)
	return encode(settings), nil
}
