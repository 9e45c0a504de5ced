package forge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// write is one change that a request would make.
type write struct {
	does string
	// in are the repositories that it changes, as far as they are known.
	in []Repository
	// routine is true if it needs no yes in the project's own repositories.
	routine bool
	// details are lines for the prompt.
	details []string
}

func (w write) String() string {
	var names []string
	for _, r := range w.in {
		names = append(names, r.String())
	}
	if names == nil {
		return w.does
	}
	return w.does + " in " + strings.Join(slices.Compact(names), " and ")
}

// maxShown is how many writes of one request the prompt has room for.
const maxShown = 6

// decide returns nil if the request may make its writes. content is what tells it from another that reads the same.
func (c *call) decide(writes []write, content []byte) error {
	unusual := slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return w.routine && len(w.in) > 0 })
	switch {
	case len(writes) == 0:
		return nil
	case c.ReadOnly:
		return &proxy.Denial{Does: writes[0].String(), Reason: "the secret " + c.Secret + ":read allows only reading"}
	case len(unusual) > maxShown:
		return &proxy.Denial{Does: fmt.Sprintf("%s, and %d more", unusual[0], len(unusual)-1), Reason: fmt.Sprintf("the user can be asked for %d changes at a time, so send them apart", maxShown)}
	}
	for _, w := range writes {
		if err := c.acceptRepositories(w); err != nil {
			return err
		}
	}
	if len(unusual) == 0 {
		return nil
	}
	var does, details []string
	for _, w := range unusual {
		does = append(does, w.String())
		details = append(details, w.details...)
		for _, r := range w.in {
			if note := r.String() + " is not one of this project's repositories."; !c.owns(r) && !slices.Contains(details, note) {
				details = append(details, note)
			}
		}
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", c.Method, c.URL, content))
	return c.Consent(c.Context(), proxy.Operation{Does: strings.Join(does, ", and "), Details: details, Digest: fmt.Sprintf("%x", digest)})
}

// owns asks the project once for each repository, since that reads git's config, and a push can have many updates.
func (c *call) owns(r Repository) bool {
	if _, known := c.owned[r]; !known {
		c.owned[r] = c.Project.Owns(r)
	}
	return c.owned[r]
}

// acceptRepositories asks, once for each, whether a routine write's repositories are to count as the project's.
func (c *call) acceptRepositories(w write) error {
	for _, r := range w.in {
		if !w.routine || c.owns(r) {
			continue
		}
		err := c.Consent(c.Context(), proxy.Operation{
			Does:    "work on branches, pull requests and issues in " + r.String(),
			Details: []string{"nd7 finds that URL in no remote of the project that you made or accepted.", "First it would " + w.does + "."},
			Lasts:   true,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// excerpt shortens a text of the session's for the prompt.
func excerpt(text string) string { return shorten(text, 240, notShown) }

const notShown = "… nd7 cannot show the rest, which may change what this does."

func shorten(text string, longest int, mark string) string {
	if utf8.RuneCountInString(text) <= longest {
		return text
	}
	return fmt.Sprintf("%.*s%s", longest, text, mark)
}

var quoted = lazy.Regexp(`"(?:[^"\\]|\\.)*"`)

// dataLines shows what a request carries, if that is text. It shortens each string, so that a long one hides no other field.
func dataLines(content []byte) []string {
	switch {
	case len(content) == 0:
		return nil
	case slices.Contains(content, 0):
		return []string{"Data: binary"}
	}
	text := quoted().ReplaceAllStringFunc(strings.ToValidUTF8(string(content), "?"), func(s string) string { return shorten(s, 60, `…"`) })
	return []string{"Data: " + shorten(strings.Join(strings.Fields(text), " "), 600, notShown)}
}
