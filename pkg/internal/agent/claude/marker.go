package claude

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/hook"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

const unrouted = "Commands are not arriving at nd7-exec. They are still confined, but live grants do not reach them. " +
	"To fix that, the user can set claude.rewrite to quoted in ~/.nd7/config.yaml, and start again."

// marker is a directory in which the front end appends to one file. The
// hook notes that file's size before a call, and compares it afterwards.
//
// The session can write there, so the result is only advice. Each note lies
// beside the file, so that whatever removes the one removes the other too.
type marker string

func (m marker) file() string { return filepath.Join(string(m), "arrived") }

// command is what the front end runs. The directory does not exist before the first call.
func (m marker) command() string { return "echo 2>/dev/null >>" + shellword.Quote(m.file()) }

// note returns the path of one call's note.
func (m marker) note(e hook.Event) string {
	id := fnv.New64a()
	_, _ = id.Write([]byte(e.CallID)) // A hash does not fail.
	return filepath.Join(string(m), fmt.Sprintf("%x", id.Sum64()))
}

func (m marker) size() (string, error) {
	info, err := os.Lstat(m.file())
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(info.Size(), 10), nil
}

// missed follows the events of a call. It reports, at the last, whether a shell ran that was not routed.
// Whatever fails here leaves no note, and so raises no alarm.
func (m marker) missed(e hook.Event) bool {
	if m == "" || e.Tool != "Bash" || e.CallID == "" {
		return false
	}
	if e.Name == hook.PreToolUse {
		_ = os.Mkdir(string(m), 0o700)
		_ = safefile.Create(m.file(), "")
		if size, err := m.size(); err == nil {
			_ = safefile.Create(m.note(e), size)
		}
		return false
	}
	const maxNote = 32
	before, _ := safefile.Read(m.note(e), maxNote)
	_ = os.Remove(m.note(e))
	after, err := m.size()
	return err == nil && string(before) == after && shellFinished(e)
}

// shellFinished reports whether a call's shell has certainly run, and ended by itself.
func shellFinished(e hook.Event) bool {
	var result struct {
		BackgroundTaskID string
		Interrupted      bool
	}
	_ = json.Unmarshal(e.Response, &result) // A response of another shape says neither.
	switch {
	case string(e.Input["run_in_background"]) == "true", result.BackgroundTaskID != "", result.Interrupted:
		return false
	case strings.HasPrefix(strings.TrimSpace(e.Field("command")), "sed "): // Claude Code applies an approved sed edit by itself.
		return false
	case e.Name == hook.PostToolUse:
		return true
	}
	const firstSignalCode = 128
	code := exitCode(e)
	// If nd7-exec refused the command, it has said why.
	return code != nil && *code < firstSignalCode && !strings.Contains(e.Error, "nd7-exec: ")
}
