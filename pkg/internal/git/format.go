package git

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
)

// differing returns the keys to which two files give different values, each once.
func differing(before, after *configFile) (keys []key) {
	for _, k := range after.keys {
		if !slices.Equal(before.values[k], after.values[k]) {
			keys = append(keys, k)
		}
	}
	for _, k := range before.keys {
		if after.values[k] == nil {
			keys = append(keys, k)
		}
	}
	return keys
}

// Lines returns the difference between two configs, as "- key = value" and "+ key = value".
// What was in the first is the user's, and is shown without its secrets. What is new is shown whole, since it is to be judged.
func Lines(before, after []byte) (lines []string, err error) {
	old, err1 := parseConfig(before)
	changed, err2 := parseConfig(after)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	users := map[item]bool{}
	for _, it := range old.items {
		users[unnamed(it.key, it.value)] = true
	}
	keys := differing(old, changed)
	slices.SortFunc(keys, func(a, b key) int { return strings.Compare(a.String(), b.String()) })
	for _, k := range keys {
		name := k.String()
		if old.values[k] != nil {
			name = redact.URLs(name)
		}
		name = quoteIf(name, strings.ContainsAny(name, " ="))
		add := func(sign string, values []value) {
			for _, v := range values {
				setting := k.variable + " = " + quoteIf(v.text, v.text == "" || v.text != strings.TrimSpace(v.text))
				if users[unnamed(k, v)] {
					setting = string(redact.Redactor{}.Text(redact.Data, []byte(setting)))
				}
				if v.bare {
					setting = k.variable
				}
				lines = append(lines, sign+name+strings.TrimPrefix(setting, k.variable))
			}
		}
		add("- ", old.values[k])
		add("+ ", changed.values[k])
	}
	return lines, nil
}

// unnamed is the same for a value before and after its section is renamed.
func unnamed(k key, v value) item {
	k.name = ""
	return item{key: k, value: v}
}

func quoteIf(text string, unclear bool) string {
	if unclear || !printable(text) || strings.HasPrefix(text, `"`) {
		return strconv.Quote(text)
	}
	return text
}

// Apply returns now with the changes that lead from before to after. The rest of it stays as it is, comments included.
// It fails if now has given one of those keys yet another value.
func Apply(before, after, now []byte) ([]byte, error) {
	old, err1 := parseConfig(before)
	changed, err2 := parseConfig(after)
	present, err3 := parseConfig(now)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	want := maps.Clone(present.values)
	keys := differing(old, changed)
	for _, k := range keys {
		values, agreed := combine(k, old.values[k], changed.values[k], present.values[k])
		if !agreed {
			return nil, fmt.Errorf("%s has another value", redact.URLs(k.String()))
		}
		want.set(k, values)
	}
	return present.edit(want, keys)
}
