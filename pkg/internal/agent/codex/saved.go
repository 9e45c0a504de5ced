package codex

import (
	"bufio"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// transcripts matches the path of a transcript in Codex's directory, up to its ID.
const transcripts = "sessions/*/*/*/rollout-*"

// turn is what a conversation's transcript says of the settings of one turn.
type turn struct {
	Dir     string                `json:"cwd"`
	Sandbox struct{ Type string } `json:"sandbox_policy"`
}

// resumesReadOnly reports whether the command line names a conversation whose last turn was read-only. Codex would resume it so.
func (i invocation) resumesReadOnly() bool {
	operands := i.Args[execAt(i.Args)+1:].Values("")
	if len(operands) == 0 || (operands[0] != "resume" && operands[0] != "fork") {
		return false
	}
	id := ""
	if len(operands) > 1 && agent.UUID(operands[1]) != "" {
		id = operands[1]
	} else if !i.Args.Has("--last") {
		return false
	}
	files, _ := glob.Expand(glob.Join(i.Files.Dir, transcripts+id+".jsonl")) // Codex reports a conversation that is missing.
	changed := map[string]time.Time{}
	for _, file := range files {
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
			changed[file] = info.ModTime()
		}
	}
	slices.SortFunc(files, func(a, b string) int { return changed[b].Compare(changed[a]) })
	for _, file := range files[:len(changed)] {
		if last := lastTurn(file); id != "" || i.Args.Has("--all") || last.Dir == i.Inside(i.dir()) {
			return last.Sandbox.Type == "read-only"
		}
	}
	return false
}

func lastTurn(transcript string) (last turn) {
	file, err := safefile.Open(transcript)
	if err != nil {
		return last
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, agent.MaxFileSize)
	for lines.Scan() {
		const kind = "turn_context"
		var entry struct {
			Type    string
			Payload turn
		}
		if strings.Contains(lines.Text(), kind) && json.Unmarshal(lines.Bytes(), &entry) == nil && entry.Type == kind {
			last = entry.Payload
		}
	}
	return last
}
