// Package backupfile recognises the copies that editors and tools leave beside a file.
package backupfile

import (
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

var (
	// These are backups, and the temporary names under which a new version is written.
	suffix = lazy.Regexp(`^(.+?)(~|\.~\d+~|[._-](?i:bak|backup|old|orig|save|new|tmp|temp|lock|copy)([._-]?\d[\w.-]*)?|\.(?i:tmp[._-]?|temp[._-])\w+|\.\d+)$`)
	swap   = lazy.Regexp(`^(\..+)\.(sw[a-p]|un~|kate-swp)$`)
)

// Originals returns the names of which a file with this name may be a copy.
func Originals(name string) (names []string) {
	if m := suffix().FindStringSubmatch(name); m != nil {
		names = append(names, m[1])
	}
	// Vim adds a dot only if the name has none.
	if m := swap().FindStringSubmatch(name); m != nil {
		names = append(names, m[1], m[1][1:])
	}
	if len(name) > 2 && strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#") {
		names = append(names, name[1:len(name)-1])
	}
	return names
}
