package compile

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// Concealer returns what takes the known secrets out of a text: the values of the variables that look secret,
// in the user's environment and in the .env files at the top of a project. It reads those when it is first used.
func (m Machine) Concealer(project string) func(string) string {
	const shortest, maxFileSize = 8, 1 << 20
	replacer := sync.OnceValue(func() *strings.Replacer {
		entries := slices.Clone(m.Env)
		files, _ := os.ReadDir(project) // A project that is gone has none.
		for _, f := range files {
			if dotenv.Matches(f.Name()) {
				text, _ := safefile.Read(filepath.Join(project, f.Name()), maxFileSize) // A directory has no variables.
				entries = append(entries, dotenv.Variables(text)...)
			}
		}
		var values, pairs []string
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			if _, secret := redact.Variable(name, value); secret && len(value) >= shortest {
				values = append(values, value)
			}
		}
		slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // One may begin with another.
		for _, value := range values {
			pairs = append(pairs, value, redact.Withheld)
		}
		return strings.NewReplacer(pairs...)
	})
	return func(text string) string {
		if len(text) < shortest {
			return text
		}
		return replacer().Replace(text)
	}
}
