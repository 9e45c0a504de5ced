package claude

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

const plansName = "plans"

// divide cuts Claude Code's data down to a project's share.
func divide(h agent.Host, p agent.Project, f *agent.Files) {
	p.Tops, p.Roots = withComposed(p.Tops), withComposed(p.Roots)
	t := transcripts{Project: p, dir: h.Resolve(f.In(projectsName)), used: readState(statePath(*f)).dirs, whole: map[string]bool{}}
	parts, mixed := t.parts()
	expiry := retention(*f)
	for i := range parts {
		parts[i].Expiry = expiry
	}
	for _, name := range slices.Sorted(maps.Keys(t.whole)) {
		switch {
		case !p.Runs:
		case f.Moved != nil: // It uses the user's memory by its own path.
			parts = append(parts, t.copied(name))
		case t.dir != filepath.Join(h.Resolve(f.Dir), projectsName):
			parts = append(parts, t.copied(name, memoryName))
		}
	}
	for _, name := range mixed {
		f.Warnings = append(f.Warnings, ui.Notef("another project has the same entry in %s as this one, so the session does without the memory in it; to share all of that entry, add", ui.Tilde(t.dir, h.Home)).
			Hint(agent.Sharing(filepath.Join(t.dir, name))))
	}
	s := share{transcripts: t, taskList: h.Env.Get("CLAUDE_CODE_TASK_LIST_ID"), history: h.Resolve(f.In(historyName))}
	c := &f.Contents
	c.Parts = parts
	c.Parts = append(c.Parts,
		s.byConversation("file-history", ""), s.byConversation("image-cache", ""), s.byConversation("debug", ".txt"), s.tasks(),
		s.plans(h.Resolve(f.In(plansName))), s.pastes(), agent.Logs("sessions"), agent.Logs("todos"),
		agent.Stored("agent-memory"), agent.Stored(memoryName), agent.Stored("usage-data"))
	// An editor's lock names its port. The others are the limits that an organization has set.
	c.Common = []string{"ide", "remote-settings.json*", "policy-limits.json*"}
	c.Conversations = p.Named()
	if p.Args.Has("-c", "--continue") {
		c.Conversations = append(c.Conversations, t.latest())
	}
	addHistory(f)
	for i := range c.Copies {
		switch copied := &c.Copies[i]; copied.Name {
		case stateName, legacyStateName:
			copied.Split = filesync.SplitJSON(p.Has, "githubRepoPaths")
		case historyName:
			copied.Split = filesync.SplitLines(s.typedHere)
		}
	}
	// These hold what each project's MCP servers have logged, and what its commands have printed.
	logs := agent.Spill{Path: logsDir(h)}
	if name := ProjectName(p.Tops[0]); p.Runs && t.whole[name] {
		logs.Own = name
	}
	f.Spills = []agent.Spill{logs, {Path: "/tmp/claude-" + strconv.Itoa(os.Getuid())}}
}

// retention returns the age at which Claude Code removes a transcript.
func retention(f agent.Files) time.Duration {
	settings := struct{ CleanupPeriodDays float64 }{30}
	agent.LoadJSON(f.In("settings.json"), &settings)
	return time.Duration(min(settings.CleanupPeriodDays, 36500)*24) * time.Hour
}

// withComposed adds the form of each path in which accents are composed, as some releases record it.
func withComposed(dirs []string) []string {
	for _, dir := range dirs {
		if composed := norm.NFC.String(dir); composed != dir {
			dirs = append(slices.Clip(dirs), composed)
		}
	}
	return dirs
}

// latest returns the conversation that --continue takes.
func (t transcripts) latest() (id string) {
	var newest time.Time
	dir := filepath.Join(t.dir, ProjectName(t.Tops[0]))
	for _, file := range agent.Matches(dir, "*.jsonl") {
		if info, err := os.Lstat(filepath.Join(dir, file)); err == nil && info.ModTime().After(newest) {
			id, newest = conversationOf(file), info.ModTime()
		}
	}
	return id
}

// share finds the data that belongs to a project by way of its conversations and its prompts.
type share struct {
	transcripts
	// taskList is the list that the user has chosen for all conversations, or "".
	taskList string
	history  string
}

// byConversation returns the Part for a directory whose entries are named after conversations.
func (s share) byConversation(name, suffix string) agent.Part {
	return agent.Part{
		Name:   name,
		Wanted: func(_, id string) []string { return []string{id + suffix} },
		Owns: func(entry string, exists bool) bool {
			id := conversationOf(entry)
			if id == "" {
				return false
			}
			transcript, foreign := s.find(id)
			return !foreign && (!exists || transcript != "")
		},
	}
}

// tasks is byConversation, but that a list can also be the user's choice, or a new team's.
func (s share) tasks() agent.Part {
	part := s.byConversation("tasks", "")
	owns := part.Owns
	part.Wanted = func(_, id string) []string { return []string{id, s.taskList} }
	part.Owns = func(entry string, exists bool) bool {
		return entry == s.taskList || owns(entry, exists) || (!exists && conversationOf(entry) == "")
	}
	return part
}

var planName = lazy.Regexp(`"slug":"([\w-]+)"`)

// plans returns the Part for the plans, which transcripts name. A name proves
// nothing, so a plan is the project's only if most of its text is in the transcript too.
func (s share) plans(dir string) agent.Part {
	proven := map[string]bool{}
	return agent.Part{
		Name: plansName,
		Wanted: func(_, id string) (entries []string) {
			if agent.UUID(id) == "" {
				return nil
			}
			path, _ := s.find(id)
			transcript, _ := safefile.Read(path, maxTranscript)
			at := bytes.LastIndex(transcript, []byte(`"slug":"`))
			name := planName().FindSubmatch(transcript[max(at, 0):])
			if name == nil {
				return nil
			}
			for _, entry := range []string{string(name[1]) + ".md", string(name[1]) + ".workshop.md"} {
				plan, _ := safefile.Read(filepath.Join(dir, entry), agent.MaxFileSize)
				proven[entry] = quotes(transcript, plan)
				entries = append(entries, entry)
			}
			return entries
		},
		Owns: func(entry string, exists bool) bool { return proven[entry] || !exists },
	}
}

const maxTranscript = 512 << 20

// quotes reports whether the lines that make up more than half of a text are in a transcript.
func quotes(transcript, text []byte) bool {
	found := 0
	for line := range bytes.Lines(text) {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(string(bytes.TrimSpace(line))) // A string always encodes.
		if bytes.Contains(transcript, bytes.TrimSuffix(encoded.Bytes()[1:], []byte("\"\n"))) {
			found += len(line)
		}
		if 2*found > len(text) {
			return true
		}
	}
	return false
}

// typedHere reports whether a line of the history is the project's. The history is long, so it decodes only a line that seems to be.
func (s share) typedHere(line []byte) bool {
	const key = `"project":`
	at := bytes.LastIndex(line, []byte(key))
	if at < 0 {
		return false
	}
	value := bytes.TrimSpace(line[at+len(key):])
	if plain, _, ok := bytes.Cut(bytes.TrimPrefix(value, []byte(`"`)), []byte(`"`)); ok && !bytes.Contains(plain, []byte(`\`)) && !s.Has(string(plain)) {
		return false
	}
	var entry map[string]json.RawMessage
	var dir string
	return json.Unmarshal(line, &entry) == nil && json.Unmarshal(entry["project"], &dir) == nil && s.Has(dir)
}

var pasteHash = lazy.Regexp(`"contentHash":"([0-9a-f]{16})"`)

// pastes returns the Part for the long texts that lines of the history refer to.
// Each is the project's whose line came first, since a session can only add lines.
func (s share) pastes() agent.Part {
	own := map[string]bool{}
	return agent.Part{
		Name: "paste-cache",
		Wanted: func(dir, id string) (entries []string) {
			if id != "" || len(agent.Matches(dir, "*")) == 0 {
				return nil
			}
			history, _ := safefile.Read(s.history, filesync.MaxSize)
			for line := range bytes.Lines(history) {
				if !bytes.Contains(line, []byte(`"contentHash"`)) {
					continue
				}
				for _, match := range pasteHash().FindAllSubmatch(line, -1) {
					entry := string(match[1]) + ".txt"
					if _, seen := own[entry]; !seen {
						own[entry] = s.typedHere(line)
						entries = append(entries, entry)
					}
				}
			}
			return entries
		},
		Owns: func(entry string, exists bool) bool {
			return own[entry] || (!exists && strings.HasSuffix(entry, ".txt"))
		},
	}
}
