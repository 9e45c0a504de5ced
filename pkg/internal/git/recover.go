package git

import (
	"maps"
	"slices"
	"strings"
)

// Recover returns the last version of a session's copy, with the changes that git has dropped from it by accident.
//
// When the user's git replaces the real file, the session sees that file until
// the symlink is mounted again. A git that had already locked the copy then
// reads the real file and writes it over the copy, which undoes every change
// that was not saved. Such a version gives itself away by holding a change of
// the user's that has not been merged yet.
//
// versions are the contents that the copy has had since base, oldest first.
func Recover(base, actual []byte, versions [][]byte) []byte {
	last := versions[len(versions)-1]
	before, err := parseConfig(base)
	if err != nil {
		return last
	}
	user, err := parseConfig(actual)
	if err != nil {
		return last
	}
	byUser := differing(before.values, user.values)
	if len(byUser) == 0 {
		return last
	}
	dropped := settings{}
	previous := before
	var current *configFile
	for _, data := range versions {
		current, err = parseConfig(data)
		if err != nil {
			continue
		}
		fromReal := slices.ContainsFunc(byUser, func(k key) bool {
			return slices.Equal(current.values[k], user.values[k]) && !slices.Equal(previous.values[k], current.values[k])
		})
		for _, k := range differing(previous.values, current.values) {
			delete(dropped, k)
			if fromReal && slices.Equal(current.values[k], before.values[k]) {
				dropped[k] = previous.values[k]
			}
		}
		previous = current
	}
	if current == nil || len(dropped) == 0 || len(dropped) > maxChanged {
		return last
	}
	want := maps.Clone(current.values)
	for k, values := range dropped {
		want.set(k, values)
	}
	order := slices.SortedFunc(maps.Keys(dropped), func(a, b key) int { return strings.Compare(a.String(), b.String()) })
	recovered, err := current.edit(want, order)
	if err != nil {
		return last
	}
	return recovered
}

// differing returns the keys whose values are not the same in a and b.
func differing(a, b settings) (keys []key) {
	for k := range a {
		if !slices.Equal(a[k], b[k]) {
			keys = append(keys, k)
		}
	}
	for k := range b {
		if a[k] == nil {
			keys = append(keys, k)
		}
	}
	return keys
}
