package git

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

var (
	sparseLine       = lazy.Regexp(`(?i)^\s*(\[(core|index)\]|(sparse|sparsecheckout|sparsecheckoutcone|bare)\s*=\s*(true|false))?\s*$`)
	extensionSetting = lazy.Regexp(`(?mi)^\s*worktreeconfig\s*(=\s*(true|yes|on|1)\s*)?$`)
)

// HarmlessConfig reports whether a config.worktree is missing, or holds only what git sparse-checkout writes.
func HarmlessConfig(file string) bool {
	data, err := safefile.Read(file, maxFileSize)
	for line := range strings.Lines(string(data)) {
		if !sparseLine().MatchString(line) {
			return false
		}
	}
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// ReadsWorktreeConfig reports whether git obeys the config.worktree in a git directory.
func ReadsWorktreeConfig(dir string) bool {
	if IsLinked(dir) {
		dir = filepath.Dir(filepath.Dir(dir))
	}
	config, _ := safefile.Read(filepath.Join(dir, "config"), maxFileSize)
	return extensionSetting().Match(config)
}
