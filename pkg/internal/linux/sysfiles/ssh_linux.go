package sysfiles

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
)

// Limits on the search of ssh's config. The depth is ssh's own limit.
const (
	maxIncludeDepth = 16
	maxConfigSize   = 1 << 20
)

// addSSHConfig copies the config files that ssh would refuse. It wants them to
// belong to the user or to root, and in a user namespace root's files show as nobody's.
func (c copies) addSSHConfig() {
	if os.Getuid() == 0 {
		return
	}
	const system = "/etc/ssh"
	s := sshSearch{copies: c, seen: map[string]bool{}, dir: system}
	// ssh does not check the owner of this one file.
	s.follow(readConfig(system+"/ssh_config"), 1)
	if home, err := account.Home(); err == nil {
		s.home = home
		s.dir = filepath.Join(home, ".ssh")
		s.visit(filepath.Join(s.dir, "config"), 0)
	}
}

// sshSearch follows Include lines.
type sshSearch struct {
	copies copies
	seen   map[string]bool
	// dir is where relative paths start, and home is what ~ stands for.
	dir, home string
}

func (s sshSearch) visit(path string, depth int) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || s.seen[path] || depth > maxIncludeDepth {
		return
	}
	s.seen[path] = true
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	config := readConfig(path)
	// ssh refuses a file that others can write outside a session too.
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() && info.Mode()&0o022 == 0 && config != nil {
		s.copies[path] = string(config)
	}
	s.follow(config, depth+1)
}

func (s sshSearch) follow(config []byte, depth int) {
	for _, pattern := range includes(string(config)) {
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok && s.home != "" {
			pattern = filepath.Join(s.home, rest)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(s.dir, pattern)
		}
		paths, _ := filepath.Glob(pattern) // A malformed pattern matches nothing.
		for _, path := range paths {
			s.visit(path, depth)
		}
	}
}

// readConfig returns nil unless the path is a small, regular, readable file.
func readConfig(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxConfigSize {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return data
}

// includes returns the patterns of a config's Include lines.
func includes(config string) (patterns []string) {
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end < 0 || !strings.EqualFold(line[:end], "Include") {
			continue
		}
		quoted := false
		words := strings.FieldsFunc(strings.TrimLeft(line[end:], " \t="), func(r rune) bool {
			if r == '"' {
				quoted = !quoted
				return true
			}
			return !quoted && (r == ' ' || r == '\t')
		})
		for _, word := range words {
			if strings.HasPrefix(word, "#") {
				break
			}
			patterns = append(patterns, word)
		}
	}
	return patterns
}
