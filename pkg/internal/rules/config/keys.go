package config

import (
	"maps"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
)

// Key describes a key of the config file, for the manual.
type Key struct {
	// Default is "" for a list or a mapping.
	Name, Default string
	// InProject is true if a project's entry can have the key too.
	InProject bool
}

// Keys lists the keys by name. Those of an agent's section have a dot.
func Keys() (list []Key) {
	byDefault := map[string]string{}
	for _, v := range defaults() {
		byDefault[v.Key] = v.Text
	}
	for _, name := range slices.Sorted(maps.Keys(scopeKeys().with(new(Config).ownKeys()))) {
		if registry.Named(name) == nil {
			list = append(list, Key{name, byDefault[name], scopeKeys()[name] != nil})
		}
	}
	return list
}
