package agent

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// IsScript tells a program or a script from the data that it uses.
func IsScript(name string, mode fs.FileMode) bool {
	return mode&0o111 != 0 || slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb"), filepath.Ext(name))
}

var commandWord = lazy.Regexp("[^\\s\"'`;|&<>()=,\\\\]+")

// FilesNamed returns the files that some commands name, by a path or as a program on PATH. The commands may be strings in JSON.
func (h Host) FilesNamed(commands string) (files []string) {
	const maxWords = 5000
	for _, word := range commandWord().FindAllString(commands, maxWords) {
		word = os.Expand(word, h.Env.Get)
		program, _ := exec.LookPath(word)
		path := h.Abs(cmp.Or(program, word))
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !slices.Contains(files, path) {
			files = append(files, path)
		}
	}
	return files
}
