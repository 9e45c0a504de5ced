package gemini

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// subcommands hold no conversation.
var subcommands = strings.Fields("mcp extensions extension skills skill hooks hook gemma models")

// resumable reports whether the command line holds a conversation, and nd7 can tell its options from its prompt.
func resumable(args cmdline.Args) bool {
	return args.Understood() && !slices.Contains(subcommands, args.Operand())
}

// resume keeps the options that choose neither a conversation nor a prompt.
func resume(args cmdline.Args, id string) []string {
	if !resumable(args) {
		args = nil
	}
	kept := args.Without("", "--", "-p", "--prompt", "-i", "--prompt-interactive", "-r", "--resume", "--session-id", "--session-file")
	return append(kept.Words(), "--resume", cmp.Or(id, "latest"))
}

func restart(args cmdline.Args, c agent.Conversation, message string) []string {
	if args.Has("-p", "--prompt") {
		return append(resume(args, c.ID), "--prompt", message)
	}
	// The terminal interface would send the message before it has loaded the conversation.
	return resume(args, c.ID)
}

// saved returns the ID of the project's transcript that was written last, or "" if none was since the start.
// With no hook, nothing else tells which conversation is running.
func saved(i *agent.Invocation, _ string) (id string) {
	newest := i.Began
	temp := i.Files.In(tempName)
	projects, _ := os.ReadDir(temp)
	for _, project := range projects {
		if markedDir(i.Files, project.Name()) != i.Inside(i.Dir) {
			continue
		}
		chats := filepath.Join(temp, project.Name(), "chats")
		entries, _ := os.ReadDir(chats)
		for _, e := range entries {
			info, err := e.Info()
			if err != nil || !strings.HasPrefix(e.Name(), "session-") || !info.ModTime().After(newest) {
				continue
			}
			if found := readID(filepath.Join(chats, e.Name())); found != "" {
				id, newest = found, info.ModTime()
			}
		}
	}
	return id
}

// readID returns the ID of a transcript, or "" if it has no answer of the model's and so nothing to resume.
// Gemini CLI takes back a turn that is interrupted.
func readID(transcript string) (id string) {
	f, err := safefile.Open(transcript)
	if err != nil {
		return ""
	}
	defer f.Close()
	type record struct {
		SessionID, ID, Type string
		RewindTo            string `json:"$rewindTo"`
	}
	var messages []record
	for decoder := json.NewDecoder(io.LimitReader(f, agent.MaxFileSize)); ; {
		var r record
		if decoder.Decode(&r) != nil {
			break
		}
		id = cmp.Or(id, r.SessionID)
		if r.ID != "" {
			messages = append(messages, r)
		} else if r.RewindTo != "" {
			messages = messages[:max(0, slices.IndexFunc(messages, func(m record) bool { return m.ID == r.RewindTo }))]
		}
	}
	if !slices.ContainsFunc(messages, func(m record) bool { return m.Type == "gemini" }) {
		return ""
	}
	return agent.UUID(id)
}
