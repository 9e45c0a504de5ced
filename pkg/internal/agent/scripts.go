package agent

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// IsScript tells a program or a script from the data that it uses.
func IsScript(name string, mode fs.FileMode) bool {
	return mode&0o111 != 0 || slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb"), filepath.Ext(name))
}
