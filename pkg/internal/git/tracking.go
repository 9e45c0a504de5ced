package git

import (
	"maps"
	"slices"
)

// Tracking says that a local branch follows the branch of the same name on a remote.
type Tracking struct{ Branch, Remote string }

func (t Tracking) section() section { return section{branch, t.Branch, true} }

// settings returns the only two values that a Tracking ever puts in a config.
func (t Tracking) settings() (keys []key, values settings) {
	remoteKey, mergeKey := key{t.section(), "remote"}, key{t.section(), "merge"}
	return []key{remoteKey, mergeKey}, settings{remoteKey: {{text: t.Remote}}, mergeKey: {{text: headsPrefix + t.Branch}}}
}

// hasUpstream reports whether some settings give the branch one, or a part of one.
func (t Tracking) hasUpstream(s settings) bool {
	keys, _ := t.settings()
	return slices.ContainsFunc(keys, func(k key) bool { return s[k] != nil })
}

// Trackings returns the ways in which a local branch with a plain name could follow a remote that a config has, in no order.
func (c Config) Trackings(refs Refs, name string) (all []Tracking) {
	for k := range c.values {
		t := Tracking{name, k.name}
		if k == urlKey(k.name) && k.ordinary() && t.section().ordinary() && refs.HasBranch(name) && refs.has(remotesPrefix+k.name+"/"+name) {
			all = append(all, t)
		}
	}
	return all
}

// HasUpstream reports whether a branch has any.
func (c Config) HasUpstream(name string) bool { return Tracking{Branch: name}.hasUpstream(c.values) }

// Has reports whether a tracking is set.
func (c Config) Has(t Tracking) bool {
	keys, want := t.settings()
	return !slices.ContainsFunc(keys, func(k key) bool { return !slices.Equal(c.values[k], want[k]) })
}

// AddTracking returns a config file with one of [Config.Trackings] added, unless the branch has an upstream in it.
func AddTracking(config []byte, t Tracking) ([]byte, error) {
	f, err := parseConfig(config)
	if err != nil || t.hasUpstream(f.values) {
		return config, err
	}
	keys, want := t.settings()
	maps.Copy(want, f.values)
	return f.edit(want, keys)
}
