package harness

import (
	"fmt"
	"regexp"
)

// The IDs of a conversation in the workspace's project, and of one in another.
const (
	OwnConversation   = "11111111-1111-4111-8111-111111111111"
	OtherConversation = "22222222-2222-4222-8222-222222222222"
)

var notInName = regexp.MustCompile(`[^a-zA-Z0-9]`)

// ClaudeEntry returns the directory in which Claude Code keeps the transcripts of one whose path is short.
func (w *Workspace) ClaudeEntry(dir string) string {
	return "~/.claude/projects/" + notInName.ReplaceAllString(w.Path(dir), "-")
}

// WriteTranscript makes a transcript of Claude Code's in which the user has said something, and returns its path.
func (w *Workspace) WriteTranscript(dir, id, said string) string {
	w.T.Helper()
	const record = `{"parentUuid":null,"type":"user","message":{"role":"user","content":%q},"uuid":%[2]q,"timestamp":"2026-01-01T00:00:00.000Z","cwd":%q,"sessionId":%[2]q}` + "\n"
	return w.Write(w.ClaudeEntry(dir)+"/"+id+".jsonl", fmt.Sprintf(record, said, id, w.Path(dir)))
}

// HistoryLine returns a line of Claude Code's prompt history.
func (w *Workspace) HistoryLine(dir, typed string) string {
	return fmt.Sprintf(`{"display":%q,"pastedContents":{},"timestamp":9999999999999,"project":%q}`+"\n", typed, w.Path(dir))
}

// PlantOtherProject puts Secret in each place where Claude Code keeps something of ~/project-other. It returns a function that checks that all is still there.
func (w *Workspace) PlantOtherProject() (whole func()) {
	w.T.Helper()
	const other = "~/project-other"
	w.Mkdir(other)
	files := []string{w.WriteTranscript(other, OtherConversation, Secret), w.Write(w.ClaudeEntry(other)+"/memory/MEMORY.md", Secret)}
	for _, name := range []string{
		"file-history/" + OtherConversation + "/a@v1", "tasks/" + OtherConversation + "/1.json", "todos/" + OtherConversation + ".json",
		"image-cache/" + OtherConversation + "/1.png", "debug/" + OtherConversation + ".txt", "plans/their-plan.md", "paste-cache/0123456789abcdef.txt",
		"usage-data/report.html", "agent-memory/reviewer/MEMORY.md", "memory/personal/a.md", "sessions/notes.txt", "backups/.claude.json.backup.9999999999999",
		"shell-snapshots/a.sh", "future/data", "future.json", "history.jsonl.tmp.1.ab", "../.claude.json.backup", "../.claude.json.tmp.1.ab",
		"../.cache/claude-cli-nodejs/other/mcp-logs-a/1.jsonl",
	} {
		files = append(files, w.Write("~/.claude/"+name, Secret))
	}
	pasted := fmt.Sprintf(`{"display":%q,"pastedContents":{"1":{"id":1,"type":"text","contentHash":"0123456789abcdef"}},"timestamp":9999999999999,"project":%q}`+"\n", Secret, w.Path(other))
	files = append(files, w.Write("~/.claude/history.jsonl", pasted+w.HistoryLine("~/project", "my earlier prompt")))
	const state = `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["sk-ant-made-up"]},"githubRepoPaths":{"a/%s":[%[2]q]},"future":{%[2]q:%[1]q},` +
		`"projects":{%[2]q:{"mcpServers":{"a":{"command":"true","env":{"TOKEN":%[1]q}}}},%[3]q:{"hasTrustDialogAccepted":true}}}`
	files = append(files, w.Write("~/.claude.json", fmt.Sprintf(state, Secret, w.Path(other), w.Project)))
	count := "grep -oH " + Secret + " " + w.paths(files)
	before := w.Sh(count).OK().Out
	return func() {
		w.T.Helper()
		w.Sh(count).OK().Prints(before)
	}
}

// FindSecret is a command that prints the name of each file with Secret in the home directory and the agent's own, but for the keys.
const FindSecret = `grep -Rsl --exclude-dir=.ssh --exclude-dir=.aws 'made-up-[s]ecret' ~ ~/.claude/projects ~/.claude.json* ~/.local/state ${CLAUDE_CONFIG_DIR-} ${CODEX_HOME-} ${GEMINI_CLI_HOME-} ${COPILOT_HOME-}; true`
