// Package backupfile recognises the copies that editors and tools leave beside a file.
package backupfile

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
)

const (
	swap = ".{sw[a-p],un~,kate-swp}"
	// These are backups, and the temporary names under which a new version is written.
	saved = "~,.~[0-9]*~,.[0-9]{,*[0-9]},.tmp{[0-9._-],[a-z][a-z0-9]}*,.temp[._-]*," +
		"[._-]{bak,backup,old,orig,save,new,tmp,temp,lock,copy}{,{,[._-]}[0-9]*}"
)

// forms holds a text that goes before the original's name, and a pattern for what follows it.
var forms = []struct{ prefix, suffix string }{
	{"", "{" + saved + "," + swap + "}"},
	{".", swap}, // Vim adds a dot if the name has none.
	{"#", "#"},
}

// suffixStarts has each character that a suffix can begin with.
const suffixStarts = "~._-#"

// Of reports whether a file with this name may be a copy of one whose name is accepted.
func Of(name string, accept func(original string) bool) bool {
	for _, form := range forms {
		rest, found := strings.CutPrefix(name, form.prefix)
		for i := 1; found && i < len(rest); i++ {
			if strings.IndexByte(suffixStarts, rest[i]) >= 0 && accept(rest[:i]) && fnmatch.Must(form.suffix).Match(strings.ToLower(rest[i:])) {
				return true
			}
		}
	}
	return false
}

// MayBegin reports whether the name of some copy of a file may begin with a text.
func MayBegin(original, text string) bool {
	for _, form := range forms {
		if start := form.prefix + original; strings.HasPrefix(start, text) || strings.HasPrefix(text, start) {
			return true
		}
	}
	return false
}

// Regexp returns the regular expression for the copies of the names that another matches.
func Regexp(original string) string {
	var choices []string
	for _, form := range forms {
		choices = append(choices, fnmatch.QuoteRegexp(form.prefix)+original+fnmatch.Must(form.suffix).Regexp)
	}
	return "(" + strings.Join(choices, "|") + ")"
}
