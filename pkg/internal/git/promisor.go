package git

import (
	"slices"
	"strings"
)

// Git accepts missing objects only in a repository that has a promisor remote. If the session fetches
// partially from a remote that is not saved, the user's file gets a stand-in, until they give it the URL.
const (
	// StandInRemote is the name of that remote.
	StandInRemote = "nd7-missing"
	// StandInURL is below a device, so nobody can put a repository there, whatever suffix git adds.
	StandInURL = "/dev/null/url-not-saved"
)

var standIn = settings{
	urlKey(StandInRemote):                              {{text: StandInURL}},
	keyOf("remote." + StandInRemote + ".promisor"):     {{text: "true"}},
	keyOf("remote." + StandInRemote + ".skipfetchall"): {{text: "true"}},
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
