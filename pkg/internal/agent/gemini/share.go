package gemini

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Gemini CLI keeps all that it has of one directory in an entry of tmp and of history. A marker
// in the entry names the directory. Its registry only repeats the markers, so a session does without that.

const (
	tempName     = "tmp"
	historyName  = "history"
	markerName   = ".project_root"
	registryName = "projects.json"
	// retention is the age at which Gemini CLI removes a conversation by default.
	retention = 30 * 24 * time.Hour
)

var (
	validEntry = lazy.Regexp(`^[a-z0-9-]+$`)
	notInEntry = lazy.Regexp(`[^a-z0-9]+`)
)

func divide(h agent.Host, p agent.Project, f *agent.Files) {
	own := []string{entryFor(*f, h.Inside(h.Dir))}
	for _, name := range agent.Matches(f.In(tempName), "*") {
		if dir := markedDir(*f, name); p.Has(dir) && !slices.Contains(own, name) && entryFor(*f, dir) == name {
			own = append(own, name)
		}
	}
	isNew := func(entry string, exists bool) bool { return !exists && validEntry().MatchString(entry) }
	f.Contents.Parts = []agent.Part{
		{Name: tempName, InPlace: append([]string{"bin"}, own...), Owns: isNew, Precious: []string{"memory/*", "chats/*"}, Expiry: retention},
		{Name: tempName + "/background-processes", OneWay: true, Owns: func(string, bool) bool { return false }},
	}
	f.Contents.Common = []string{"*.md", "mcp-server-enablement.json", "extension_integrity.json", "whisper_models"}
}

// markedDir returns the directory that an entry belongs to, or "".
func markedDir(f agent.Files, entry string) string {
	dir, _ := safefile.Read(filepath.Join(f.In(tempName), entry, markerName), policy.MaxPathLen)
	return strings.TrimSpace(string(dir))
}

// entryFor returns the entry that a directory has, or else one that no other directory has.
// Gemini CLI would choose a new one without seeing the other projects' entries.
// A marker alone counts for nothing, since a session can write that of its own entry.
func entryFor(f agent.Files, dir string) string {
	var registry struct{ Projects map[string]string }
	agent.LoadJSON(f.In(registryName), &registry)
	if entry := registry.Projects[dir]; validEntry().MatchString(entry) && slices.Contains([]string{"", dir}, markedDir(f, entry)) {
		return entry
	}
	entry := fmt.Sprintf("%.40s-%.4x", notInEntry().ReplaceAllString(strings.ToLower("x"+filepath.Base(dir)), "-")[1:], sha256.Sum256([]byte(dir)))
	for !slices.Contains([]string{"", dir}, markedDir(f, entry)) {
		entry += "x"
	}
	return entry
}

// markEntry leads Gemini CLI to the entry that the session has been given, if it has been given one.
func (i invocation) markEntry(l *agent.Launch) {
	dir := i.Inside(i.Dir)
	err := safefile.Create(filepath.Join(i.Files.In(tempName), entryFor(i.Files, dir), markerName), dir)
	if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		l.Warn("Gemini CLI may not find its conversations: %v", err)
	}
}
