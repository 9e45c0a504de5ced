package git

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Relocate returns the content of a config file for a copy that lies elsewhere. It includes first, unless that is "",
// and has what to returns in place of each file that it includes. What git could not read stays as it is.
func (u User) Relocate(content []byte, file, first string, to func(included string) string) []byte {
	f, err := parseConfig(bytes.TrimPrefix(content, []byte(byteOrderMark)))
	if err != nil {
		return content
	}
	want := maps.Clone(f.values)
	for k, values := range f.values {
		if k.variable != "path" || (k.kind != "include" && k.kind != "includeif") {
			continue
		}
		want[k] = slices.Clone(values)
		for i, v := range values {
			if v.text != "" && !strings.HasPrefix(v.text, "%(") {
				want[k][i].text = to(Config{home: u.Home}.expand(v.text, filepath.Dir(file)))
			}
		}
	}
	relocated, err := f.edit(want, nil)
	if err != nil {
		return content
	}
	if first == "" {
		return relocated
	}
	return append([]byte(formatHeader(section{kind: "include"})+formatValue("path", value{text: first})), relocated...)
}

// Conceal returns a config without the secrets that redact takes out of a text. Each header and value stays one,
// which Carry depends on: one whose quotes do not survive is left empty.
func Conceal(content []byte, redact func(text []byte) []byte) []byte {
	f, err := parseConfig(content)
	if err != nil {
		return redact(content)
	}
	shown := []byte{}
	between := func(text []byte) {
		if len(text) > 0 {
			shown = append(shown, concealed(text, redact, 0, "\n")...)
		}
	}
	at := 0
	for _, it := range f.items {
		between(content[at:it.start])
		empty := formatValue(it.variable, value{})
		if it.variable == "" {
			empty = formatHeader(section{kind: it.kind})
		}
		shown = append(shown, concealed(content[it.start:it.end], redact, 1, empty)...)
		at = it.end
	}
	between(content[at:])
	return shown
}

// concealed returns a part of a config without its secrets, or else empty if that would not have as many items or end its line as it did.
func concealed(text []byte, redact func([]byte) []byte, items int, empty string) []byte {
	shown := redact(text)
	if bytes.Equal(shown, text) {
		return text
	}
	next := ""
	if bytes.HasSuffix(text, []byte("\n")) {
		next = "[next]"
		items++
	}
	if f, err := parseConfig(append(slices.Clip(shown), next...)); err != nil || len(f.items) != items {
		return []byte(empty)
	}
	return shown
}

// Carry returns actual with the changes that lead from shown, which Conceal has made of it, to changed.
// A value that has not changed keeps its secret, also in a section that has been renamed.
func Carry(shown, changed, actual []byte) ([]byte, error) {
	if bytes.Equal(shown, actual) {
		return changed, nil
	}
	before, err1 := parseConfig(shown)
	after, err2 := parseConfig(changed)
	whole, err3 := parseConfig(actual)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	if len(before.items) != len(whole.items) {
		return nil, errors.New("the copy does not have the layout of the file")
	}
	had, has := before.values.sections(), after.values.sections()
	restore := func(k key, v value) value {
		for i, it := range before.items {
			renamed := had[k.section] == nil && has[it.section] == nil && it.kind == k.kind && it.variable == k.variable
			if (it.key == k || renamed) && it.value == v {
				return whole.items[i].value
			}
		}
		return v
	}
	want := maps.Clone(whole.values)
	var order []key
	for _, k := range slices.Concat(after.keys, before.keys) {
		if slices.Equal(before.values[k], after.values[k]) || slices.Contains(order, k) {
			continue
		}
		order = append(order, k)
		var values []value
		for _, v := range after.values[k] {
			values = append(values, restore(k, v))
		}
		want.set(k, values)
	}
	return whole.edit(want, order)
}

// CanBeIncluded reports whether git works as well with a repository's config in another file. It looks for the repository's layout in that one alone.
func CanBeIncluded(config string) bool {
	f, err := readConfig(config)
	ofLayout := func(k key) bool { return k.kind == "extensions" || k == keyOf("core.worktree") }
	return err == nil && !f.values.last("core.bare").isTrue() && !slices.ContainsFunc(f.keys, ofLayout)
}

// IncludeParameter returns the entry of GIT_CONFIG_PARAMETERS that includes a file.
func IncludeParameter(file string) string { return parameter("include.path", file) }
