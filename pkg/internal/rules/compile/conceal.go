package compile

import (
	"cmp"
	"net/url"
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
// in the user's environment and in some .env files. It asks for those when it is first used.
func (m Machine) Concealer(files func() []string) func(string) string {
	const shortest, maxFileSize = 8, 1 << 20
	replacer := sync.OnceValue(func() *strings.Replacer {
		entries := slices.Clone(m.Env)
		for _, file := range files() {
			text, _ := safefile.Read(file, maxFileSize) // A directory has no variables.
			entries = append(entries, dotenv.Variables(text)...)
		}
		var values, pairs []string
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			if _, secret := redact.Variable(name, value); secret {
				values = append(values, value)
			}
			if u, err := url.Parse(value); err == nil {
				password, _ := u.User.Password()
				values = append(values, password)
			}
		}
		values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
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

// DotenvsAt returns the .env files in one directory. It is much quicker than HiddenByDotenv.
func DotenvsAt(dir string) (files []string) {
	entries, _ := os.ReadDir(dir) // One that is gone has none.
	for _, e := range entries {
		if dotenv.Matches(e.Name()) {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	return files
}
