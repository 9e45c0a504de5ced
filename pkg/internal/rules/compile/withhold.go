package compile

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// WithheldNote tells the user which variables a session lacks, and which it has with another value.
func (r *Result) WithheldNote() ui.Note {
	names := slices.Clone(r.Withheld)
	for i, name := range names {
		if r.InPlaceOfWithheld.Get(name) != "" {
			names[i] += " (set, but to the address without its secret)"
		}
	}
	return ui.Notef("withheld: %s; --env NAME keeps one", strings.Join(names, ", "))
}

// withhold takes the secrets out of the session's environment. It leaves the standard proxy variables alone, since nd7 puts its own in their place.
func (b *builder) withhold() {
	for _, entry := range b.Result.Env {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(b.keep, name) || slices.Contains(proxy.Variables, name) || b.signsInWith(name) {
			continue
		}
		kept, secret := redact.Variable(name, value)
		if secret {
			b.Withheld = append(b.Withheld, name)
		}
		if secret && kept != "" {
			b.InPlaceOfWithheld = b.InPlaceOfWithheld.With(name, kept)
		}
	}
	slices.Sort(b.Withheld)
	b.Result.Env = b.Result.Env.Without(b.Withheld...).WithAll(b.InPlaceOfWithheld)
}

// signsInWith reports whether the session's agent needs a variable.
func (b *builder) signsInWith(name string) bool {
	return slices.ContainsFunc(b.needs.Variables, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
