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

// Carry returns actual with the changes that lead from shown, which is actual without its secrets, to changed.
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
		return nil, errors.New("nd7 cannot edit a git config that has a secret of several lines")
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
