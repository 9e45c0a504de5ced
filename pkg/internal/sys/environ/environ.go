// Package environ edits a list of environment variables without touching the process's own.
package environ

import (
	"slices"
	"strings"
)

// Env is an environment, as os.Environ returns it.
type Env []string

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range e {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Without returns the environment less some variables.
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// With returns the environment with a variable set.
func (e Env) With(name, value string) Env { return append(e.Without(name), name+"="+value) }

// WithAll returns the environment with each variable of another set.
func (e Env) WithAll(other Env) Env {
	for _, entry := range other {
		name, value, _ := strings.Cut(entry, "=")
		e = e.With(name, value)
	}
	return e
}

// MapPaths returns a copy in which to has replaced each absolute path that is a value, or an entry of a list such as PATH.
func (e Env) MapPaths(to func(path string) string) Env {
	mapped := slices.Clone(e)
	for i, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		parts := strings.Split(value, ":")
		for j, part := range parts {
			if strings.HasPrefix(part, "/") && !strings.HasPrefix(part, "//") { // The second is the rest of a URL.
				parts[j] = to(part)
				mapped[i] = name + "=" + strings.Join(parts, ":")
			}
		}
	}
	return mapped
}
