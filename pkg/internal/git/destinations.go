package git

import (
	"cmp"
	"maps"
	"slices"
)

// destination is where a push goes. The zero destination is nowhere, so git refuses the push.
type destination struct {
	// remote is a remote's name, or else a URL or a path.
	remote                   string
	urls, pushURLs, refspecs string
}

// routes answers where pushes go, by the settings of one file and those that git reads before it.
type routes struct{ inherited, own settings }

func (r routes) all(k key) []value { return slices.Concat(r.inherited[k], r.own[k]) }

func (r routes) last(s section, variable string) string {
	values := r.all(key{s, variable})
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1].text
}

// to returns where a push that names a remote goes.
func (r routes) to(name string) destination {
	list := func(variable string) (text string) {
		for _, v := range r.all(key{section{remote, name, true}, variable}) {
			text += v.text + "\x00"
		}
		return text
	}
	return destination{name, list("url"), list("pushurl"), list("push")}
}

func (d destination) isRemote() bool { return d.urls != "" || d.pushURLs != "" }

// names returns the names of all the sections of a kind.
func (r routes) names(kind string) []string {
	names := map[string]bool{}
	for _, s := range []settings{r.inherited, r.own} {
		for k := range s {
			if k.kind == kind && k.named {
				names[k.name] = true
			}
		}
	}
	return slices.Collect(maps.Keys(names))
}

// fallback is where a push goes for which no key names a remote: to origin, or else to the only remote.
func (r routes) fallback() destination {
	if origin := r.to("origin"); origin.isRemote() {
		return origin
	}
	if names := slices.DeleteFunc(r.names(remote), func(name string) bool { return !r.to(name).isRemote() }); len(names) == 1 {
		return r.to(names[0])
	}
	return destination{}
}

// route is where a branch is pushed: to push by git, and to upstream by editors. ref is the branch that it follows there.
type route struct {
	push, upstream destination
	ref            string
}

// of returns a branch's route. That of the name "" is the one of each branch that has no keys.
func (r routes) of(name string, fallback destination) route {
	s := section{branch, name, true}
	found := route{fallback, fallback, cmp.Or(r.last(s, "merge"), headsPrefix+name)}
	if upstream := r.last(s, "remote"); upstream != "" {
		found.push, found.upstream = r.to(upstream), r.to(upstream)
	}
	if push := cmp.Or(r.last(s, "pushremote"), r.last(section{kind: remote}, "pushdefault")); push != "" {
		found.push = r.to(push)
	}
	return found
}

// redirects reports whether m.saved, in which a section has just changed, sends a push elsewhere than the user's file does.
// That is a push to one of the user's remotes, of one of their branches, or of a branch that has no keys.
func (m *merge) redirects(changed section) bool {
	if m.New || (changed.kind != branch && changed.kind != remote) {
		return false
	}
	before, after := routes{m.inherited(), m.actual}, routes{m.inherited(), m.saved}
	branches := []string{changed.name}
	if changed.kind == remote {
		if was := before.to(changed.name); was.isRemote() && !m.isSessions(changed) && was != after.to(changed.name) {
			return true
		}
		branches = append(after.names(branch), "")
	}
	oldFallback, newFallback := before.fallback(), after.fallback()
	// Otherwise git pushes a branch only to one of its own name.
	followsRef := slices.Contains([]string{"upstream", "tracking"}, before.last(section{kind: "push"}, "default"))
	return slices.ContainsFunc(branches, func(name string) bool {
		was, is := before.of(name, oldFallback), after.of(name, newFallback)
		stays := (is.push == was.push || is.push == destination{}) &&
			slices.Contains([]destination{was.upstream, was.push, {}}, is.upstream) &&
			(is.ref == was.ref || (is.ref == headsPrefix+name && !followsRef))
		return !stays && !m.isFree(name)
	})
}

// isFree reports whether a branch may be pushed anywhere: the session has made it, or it is gone with all its keys.
func (m *merge) isFree(name string) bool {
	s := section{branch, name, true}
	if m.refs().HasBranch(name) {
		return m.isSessions(s)
	}
	return name != "" && m.after[s] == nil
}

// isSessions reports whether a branch or a remote has appeared during the session, and has no keys that came from the user.
func (m *merge) isSessions(s section) bool {
	sessions, known := m.origins[s]
	return m.New || sessions || (m.origins != nil && !known && m.users[s] == nil)
}

// isLost reports whether the session has removed or renamed one of the user's remotes.
func (m *merge) isLost(name string) bool {
	k := urlKey(name)
	return m.base[k] != nil && m.private[k] == nil && !m.isSessions(k.section)
}

// followsLoss reports whether git has changed a key as a part of removing or renaming one of the user's remotes.
func (m *merge) followsLoss(k key) bool {
	if k == urlKey(k.name) {
		return m.base[k] == nil && slices.ContainsFunc(m.lost, func(name string) bool { return slices.Equal(m.base[urlKey(name)], m.private[k]) })
	}
	namesRemote := slices.Contains([]string{"remote", "pushremote", "pushdefault"}, k.variable)
	isGone := k.kind == branch && m.after[k.section] == nil && !m.refs().HasBranch(k.name)
	return namesRemote && !isGone && slices.ContainsFunc(m.base[k], func(v value) bool { return slices.Contains(m.lost, v.text) })
}
