package git

import (
	"maps"
	"slices"
	"strings"
)

// Git accepts missing objects only in a repository that has a promisor remote. If the session fetches
// partially from a remote that is not saved, the user's file gets a stand-in, until they accept that remote.
const (
	standInRemote = "nd7-missing"
	// standInURL is below a device, so nobody can put a repository there, whatever suffix git adds.
	standInURL = "/dev/null/url-not-saved"
)

var standIn = settings{
	urlKey(standInRemote):                              {{text: standInURL}},
	keyOf("remote." + standInRemote + ".promisor"):     {{text: "true"}},
	keyOf("remote." + standInRemote + ".skipfetchall"): {{text: "true"}},
	// Git would add this at its first try, and it would then outlast the others.
	keyOf("remote." + standInRemote + ".partialclonefilter"): {{text: "blob:none"}},
}

func isStandIn(k key, values []value) bool {
	return standIn[k] != nil && slices.Equal(values, standIn[k])
}

// isPromisor reports whether a key of the copy makes a remote a promisor. Git accepts none whose name is an absolute path.
func (m *merge) isPromisor(k key) bool {
	return k.kind == remote && k.variable == "promisor" && !strings.HasPrefix(k.name, "/") && m.private.last(k.String()).isTrue()
}

// addStandIn saves the keys of the stand-in that the user's file lacks, and returns them.
func (m *merge) addStandIn() (added []key) {
	for k, values := range standIn {
		if m.saved[k] == nil {
			m.saved[k] = values
			added = append(added, k)
		}
	}
	slices.SortFunc(added, func(a, b key) int { return strings.Compare(a.variable, b.variable) })
	return added
}

// removeStandIn removes it unless the user has given it a URL.
func removeStandIn(s settings) {
	if k := urlKey(standInRemote); isStandIn(k, s[k]) {
		maps.DeleteFunc(s, func(other key, _ []value) bool { return other.section == k.section })
	}
}
