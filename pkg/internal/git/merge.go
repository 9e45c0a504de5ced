package git

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxChanged and maxValues bound the work that a session can cause.
const (
	maxChanged = 2000
	maxValues  = 1000
)

// Merged is the outcome of a merge.
type Merged struct {
	// Real and Private are the new content of the user's file and of the session's copy.
	Real, Private []byte
	// HeldBack names the keys whose change stays in the copy.
	HeldBack []string
	// Overruled names the keys that both sides changed. The user's value is in both files.
	Overruled []string
	// URLs are the changes to the address of a remote or a submodule that Real gets, and to whether git fetches from a remote unasked.
	URLs []URLChange
}

// URLChange is a change to a key that holds addresses.
type URLChange struct {
	Key string
	// Remote is the name of the remote, if the key is its main URL.
	Remote   string
	From, To []string
}

// merge holds the three versions of a file, and the settings that the user's file is to get.
type merge struct {
	Filter
	base, private, actual, saved settings
	before, after                map[section]map[string][]value
}

// Merge combines the changes that the session and the user have made since base.
func (f Filter) Merge(base, private, actual []byte) (Merged, error) {
	var files [3]*configFile
	for i, data := range [][]byte{base, private, actual} {
		var err error
		files[i], err = parseConfig(data)
		if err != nil {
			return Merged{}, err
		}
	}
	// A write in place empties the file first, which must not count as the removal of every remote.
	if len(files[1].items) == 0 && len(files[0].items) > 0 {
		return Merged{}, errors.New("the session's copy is empty")
	}
	m := merge{Filter: f, base: files[0].values, private: files[1].values, actual: files[2].values}
	m.saved = maps.Clone(m.actual)
	m.before = m.base.sections()
	m.after = m.private.sections()
	changed, err := m.changed(slices.Concat(files[1].keys, files[0].keys))
	if err != nil {
		return Merged{}, err
	}
	result, held := m.apply(changed)
	var added []key
	if slices.ContainsFunc(held, m.isPromisor) {
		added = m.addStandIn()
		// The stand-in comes last, so that git in the session asks the true promisor first.
		changed = append(slices.DeleteFunc(changed, func(k key) bool { return slices.Contains(added, k) }), added...)
	}
	result.Real, err = files[2].edit(m.saved, changed)
	if err != nil {
		return Merged{}, err
	}
	result.Private = private
	kept := slices.DeleteFunc(slices.Clone(held), m.breaksWorktrees)
	if bytes.Equal(base, actual) && len(kept) == len(held) && added == nil {
		return result, nil
	}
	session := maps.Clone(m.saved)
	for _, k := range kept {
		session.set(k, m.private[k])
	}
	result.Private, err = files[2].edit(session, changed)
	return result, err
}

// breaksWorktrees reports whether a key that is not saved must not stay in the copy either. Git turns
// the extension on before it finds that it cannot move core.bare or core.worktree to config.worktree.
// Each linked work tree would then take those for its own.
func (m *merge) breaksWorktrees(k key) bool {
	return k == keyOf("extensions.worktreeconfig") && (m.private.last("core.bare").isTrue() || m.private.last("core.worktree").text != "")
}

// changed returns the keys that the session has changed, each once.
func (m *merge) changed(keys []key) (changed []key, err error) {
	seen := map[key]bool{}
	for _, k := range keys {
		if seen[k] || slices.Equal(m.base[k], m.private[k]) {
			continue
		}
		seen[k] = true
		changed = append(changed, k)
		if len(changed) > maxChanged || len(m.private[k]) > maxValues {
			return nil, fmt.Errorf("it changes more than %d keys, or gives one more than %d values", maxChanged, maxValues)
		}
	}
	return changed, nil
}

// apply puts the harmless changes in m.saved, and returns the keys of the others.
func (m *merge) apply(changed []key) (result Merged, held []key) {
	// Remotes come first, because a branch can only track one that is saved.
	ordered := slices.Clone(changed)
	slices.SortStableFunc(ordered, func(a, b key) int { return rank(a) - rank(b) })
	// refused holds the sections whose main key is not saved. The rest would be of no use without it.
	refused := map[section]bool{}
	for _, k := range ordered {
		values, agreed := combine(k, m.base[k], m.private[k], m.actual[k])
		switch {
		case !agreed:
			result.Overruled = append(result.Overruled, k.String())
			refused[k.section] = refused[k.section] || isMain(k)
		case slices.Equal(values, m.actual[k]):
		case refused[k.section] || !m.allowed(k):
			held = append(held, k)
			result.HeldBack = append(result.HeldBack, k.String())
			refused[k.section] = refused[k.section] || isMain(k)
		default:
			m.saved.set(k, values)
			if k.variable == "url" || k.variable == "pushurl" || k.variable == "promisor" {
				result.URLs = append(result.URLs, urlChange(k, m.actual[k], values))
			}
		}
	}
	return result, held
}

// isMain reports whether a key is the one on which the rest of its section depends.
func isMain(k key) bool {
	if k.kind == branch {
		return k.variable == "remote"
	}
	return k.variable == "url"
}

func rank(k key) int {
	switch {
	case isMain(k) && k.kind == remote:
		return 0
	case isMain(k):
		return 1
	}
	return 2
}

// combine merges the values of one key. It fails if the two sides disagree.
func combine(k key, base, private, actual []value) (values []value, agreed bool) {
	if slices.Equal(actual, base) || slices.Equal(actual, private) {
		return private, true
	}
	isList := k.kind == remote && (k.variable == "fetch" || k.variable == "push")
	if !isList || actual == nil || private == nil {
		return nil, false
	}
	values = slices.DeleteFunc(slices.Clone(actual), func(v value) bool { return slices.Contains(base, v) && !slices.Contains(private, v) })
	for _, v := range private {
		if !slices.Contains(base, v) && !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values, true
}

// allowed reports whether the session's change to a key can be saved.
func (m *merge) allowed(k key) bool {
	if k.ordinary() && m.after[k.section] == nil {
		return true // The whole section was removed or renamed.
	}
	if k.kind == remote && k.ordinary() && m.private[urlKey(k.name)] == nil {
		return false // Git would take the remote's name for a path.
	}
	return m.harmless(k, m.base[k], m.private[k]) || m.renamed(k.section)
}

// renamed reports whether a new section is a removed one under another name: all
// in it that could not be saved by itself is what the user had put in that one.
func (m *merge) renamed(s section) bool {
	if !s.ordinary() || s.kind == submodule || m.before[s] != nil {
		return false
	}
	for old, had := range m.before {
		if old.kind == s.kind && old.ordinary() && m.after[old] == nil && m.inherits(s, had) {
			return true
		}
	}
	return false
}

func (m *merge) inherits(s section, had map[string][]value) bool {
	for variable, values := range m.after[s] {
		if !slices.Equal(values, had[variable]) && !m.harmless(key{s, variable}, had[variable], values) {
			return false
		}
	}
	return true
}

func urlChange(k key, from, to []value) URLChange {
	c := URLChange{Key: k.String(), From: texts(from), To: texts(to)}
	if k == urlKey(k.name) {
		c.Remote = k.name
	}
	return c
}

func texts(values []value) (all []string) {
	for _, v := range values {
		all = append(all, v.text)
	}
	return all
}
