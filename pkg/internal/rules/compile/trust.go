package compile

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/ledger"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// planted reports whether the session could have made or changed the file at a real path.
func (b *builder) planted(path string) bool {
	return b.Policy.Shares(policy.Command, path)
}

// own reports whether a file, and each symlink on its way, lies outside the project and out of the session's reach.
// It is the test for settings that the user keeps in a fixed place.
func (b *builder) own(name string) bool {
	return !b.System.Within(b.ownName(name), b.Policy.Project) && !b.SessionControls(&b.Policy, name)
}

// untouched is own for a file that nd7 has only come across, which no earlier session may have been able to write either.
func (b *builder) untouched(name string) bool {
	to := b.resolve(name)
	return b.own(name) && !slices.ContainsFunc(append(to.links, b.ownName(name)), ledger.WrittenIn(b.StateDir()).Holds)
}
