package agent

import (
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/cmdline"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Conversation is what an agent needs in order to carry on after a restart.
type Conversation struct {
	ID string
	// Mode is its permission mode, or "".
	Mode string
}

// Resuming is how an agent carries on a conversation. Its functions take and return arguments without the program.
type Resuming struct {
	// Saved returns the ID of the running conversation, or "" if there is nothing to resume yet.
	// The reported ID comes from the session and goes on a command line, so it must not pass for an option.
	Saved func(i *Invocation, reported string) string
	// Resume returns the arguments with which the user continues a conversation, or the last one if id is "".
	Resume func(typed cmdline.Args, id string) []string
	// Continue returns the typed arguments, prompt and all, for going on in a conversation, or in a new one if id is "".
	// That takes the place of the last conversation, but not of one that they name. It may be nil.
	Continue func(i *Invocation, id string) []string
	// Restartable reports whether nd7 can start a command line again in its conversation.
	Restartable func(typed cmdline.Args) bool
	// Restart returns the arguments for that, with a message for the model.
	Restart func(launched cmdline.Args, c Conversation, message string) []string
}

// ResumeArgs is the command line that continues a conversation, or the last one if that is the zero Conversation.
func (i *Invocation) ResumeArgs(c Conversation) []string {
	return i.command(i.Spec.Resuming.Resume(i.Args, i.Spec.Resuming.Saved(i, c.ID)))
}

// ContinueArgs is the command line that goes on with a workspace's conversation, where the project's last one may be another workspace's.
// If another session has taken the conversation, it does so only if the user has asked for the last one.
func (i *Invocation) ContinueArgs(id string, taken bool) []string {
	r := i.Spec.Resuming
	if r.Continue == nil || (taken && slices.Equal(r.Continue(i, ""), i.Args.Words())) {
		return i.command(i.Args.Words())
	}
	return i.command(r.Continue(i, r.Saved(i, id)))
}

// restartArgs starts afresh before the first message.
func (i *Invocation) restartArgs(launched cmdline.Args, c Conversation, message string) []string {
	c.ID = i.Spec.Resuming.Saved(i, c.ID)
	if c.ID == "" {
		return i.command(launched.Words())
	}
	return i.command(i.Spec.Resuming.Restart(launched, c, message))
}

func (i *Invocation) command(args []string) []string { return append([]string{i.Program}, args...) }

var uuid = lazy.Regexp(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

// UUID returns an ID if it is a UUID, and otherwise "".
func UUID(id string) string { return uuid().FindString(id) }

// SavedIn returns Resuming.Saved for an agent whose transcripts match a pattern below its directory, in which ID stands for a UUID.
func SavedIn(pattern string) func(*Invocation, string) string {
	return func(i *Invocation, id string) string {
		if UUID(id) == "" {
			return ""
		}
		if found, _ := fs.Glob(os.DirFS(i.Files.Dir), strings.Replace(pattern, "ID", id, 1)); len(found) == 0 {
			return ""
		}
		return id
	}
}
