package config

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
)

// Unsave removes grants from a project's entry in the config file, and returns them as the file had them.
// It writes nothing unless the entry has every one.
func Unsave(m compile.Machine, project string, grants []grant.Grant) (removed []grant.Grant, err error) {
	err = rewrite(m, func(data []byte) ([]byte, error) {
		return editEntry(m, data, project, func(entry *yaml.Node) error {
			for _, g := range grants {
				values, err := removeValue(entry, g, func(value string) bool { return sameGrant(m, g, value) })
				if err != nil {
					return err
				}
				if len(values) == 0 {
					return fmt.Errorf("the entry for %s has no %s; `nd7 config show` says where each value comes from", Title(project, m.Home), g)
				}
				removed = append(removed, grant.Of(g.Kind, values...)...)
			}
			return nil
		})
	})
	return removed, err
}

// sameGrant reports whether a value in the file means what a grant does.
func sameGrant(m compile.Machine, g grant.Grant, value string) bool {
	want, err1 := g.Rule()
	have, err2 := grant.Grant{Kind: g.Kind, Value: value}.Rule()
	switch {
	case err1 != nil || err2 != nil || want.Target() == "":
		return g.Value == value
	case want.Path != "" && have.Path != "":
		if g.Kind == grant.Exec {
			want.Path = m.Program(want.Path)
		}
		return m.Real(want.Path) == m.Real(have.Path)
	}
	return want == have
}

// removeValue takes the matching values from an entry's list, and the key too if none is left.
// An empty exec list stays, because removing it would switch the allowlist off.
func removeValue(entry *yaml.Node, g grant.Grant, matches func(string) bool) (values []string, err error) {
	if member(entry, string(g.Kind)) == nil {
		return nil, nil
	}
	list := listAt(entry, string(g.Kind))
	if list.Anchor != "" {
		return nil, at(list, "%s is shared through the anchor &%s, so removing from it would change other projects", g.Kind, list.Anchor)
	}
	list.Content = slices.DeleteFunc(list.Content, func(n *yaml.Node) bool {
		found := matches(target(n).Value)
		if found {
			values = append(values, target(n).Value)
		}
		return found
	})
	if len(list.Content) == 0 && g.Kind != grant.Exec {
		i := slices.Index(entry.Content, list)
		entry.Content = slices.Delete(entry.Content, i-1, i+1)
	}
	return values, nil
}
