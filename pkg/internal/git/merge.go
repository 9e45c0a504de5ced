package git

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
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
	// Accepted is what Real becomes if the user accepts all that is held, or nil if nothing is.
	Accepted []byte
}

// merge holds the three versions of a file, and the settings that the user's file is to get.
type merge struct {
	Filter
	base, private, actual, saved settings
	// before, after and users are base, private and actual by section.
	before, after, users map[section]map[string][]value
	// lost are the user's remotes that the session has removed.
	lost      []string
	inherited func() settings
	refs      func() Refs
}

// Harmless returns before with those of the changes that lead to after which are harmless. If all are, it returns after itself.
func (f Filter) Harmless(before, after []byte) ([]byte, error) {
	merged, err := f.merge(before, after, before)
	if err == nil && len(merged.HeldBack) == 0 {
		return after, nil
	}
	return merged.Real, err
}

// Merge combines the changes that the session and the user have made since base.
func (f Filter) Merge(base, private, actual []byte) (Merged, error) {
	// A write in place empties the file first, which must not count as the removal of every key.
	if len(private) == 0 && len(base) > 0 {
		return Merged{}, errors.New("the session's copy is empty")
	}
	return f.merge(base, private, actual)
}

func (f Filter) merge(base, private, actual []byte) (Merged, error) {
	var files [3]*configFile
	for i, data := range [][]byte{base, private, actual} {
		var err error
		files[i], err = parseConfig(data)
		if err != nil {
			return Merged{}, err
		}
	}
	m := merge{Filter: f, base: files[0].values, private: files[1].values, actual: files[2].values}
	m.saved = maps.Clone(m.actual)
	m.before, m.after, m.users = m.base.sections(), m.private.sections(), m.actual.sections()
	m.lost = slices.DeleteFunc(routes{own: m.base}.names(remote), func(name string) bool { return !m.isLost(name) })
	m.inherited, m.refs = sync.OnceValue(f.others), sync.OnceValue(f.repository().Refs)
	changed := differing(files[0], files[1])
	if len(changed) > maxChanged || slices.ContainsFunc(changed, func(k key) bool { return len(m.private[k]) > maxValues }) {
		return Merged{}, fmt.Errorf("it changes more than %d keys, or gives one more than %d values", maxChanged, maxValues)
	}
	result, held := m.apply(changed)
	var added []key
	if slices.ContainsFunc(held, m.isPromisor) {
		added = m.addStandIn()
		// The stand-in comes last, so that git in the session asks the true promisor first.
		changed = append(slices.DeleteFunc(changed, func(k key) bool { return slices.Contains(added, k) }), added...)
	}
	kept := slices.DeleteFunc(slices.Clone(held), m.breaksWorktrees)
	session := maps.Clone(m.saved)
	for _, k := range kept {
		values, _ := combine(k, m.base[k], m.private[k], m.actual[k])
		session.set(k, values)
	}
	var errs [3]error
	result.Real, errs[0] = files[2].edit(m.saved, changed)
	result.Private = private
	if !bytes.Equal(base, actual) || len(kept) != len(held) || added != nil {
		result.Private, errs[1] = files[2].edit(session, changed)
	}
	if len(kept) > 0 {
		if slices.ContainsFunc(kept, m.isPromisor) {
			removeStandIn(session)
		}
		result.Accepted, errs[2] = files[2].edit(session, changed)
	}
	return result, errors.Join(errs[:]...)
}

// breaksWorktrees reports whether a key that is not saved must not stay in the copy either. Git turns
// the extension on before it finds that it cannot move core.bare or core.worktree to config.worktree.
// Each linked work tree would then take those for its own.
func (m *merge) breaksWorktrees(k key) bool {
	return k == keyOf("extensions.worktreeconfig") && (m.private.last("core.bare").isTrue() || m.private.last("core.worktree").text != "")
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
		case !agreed: // The user's value goes into both files.
			refused[k.section] = refused[k.section] || isMain(k)
		case slices.Equal(values, m.actual[k]):
		case refused[k.section] || !m.allowed(k) || m.followsLoss(k) || !m.save(k, values):
			held = append(held, k)
			result.HeldBack = append(result.HeldBack, k.String())
			refused[k.section] = refused[k.section] || isMain(k)
		}
	}
	return result, held
}

// save gives a key its values in m.saved unless that redirects a push, and reports whether it has.
func (m *merge) save(k key, values []value) bool {
	m.saved.set(k, values)
	if !isStandIn(k, values) && m.redirects(k.section) {
		m.saved.set(k, m.actual[k])
		return false
	}
	if m.origins != nil && m.isSessions(k.section) {
		m.origins[k.section] = true
	}
	return true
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

func texts(values []value) (all []string) {
	for _, v := range values {
		all = append(all, v.text)
	}
	return all
}
