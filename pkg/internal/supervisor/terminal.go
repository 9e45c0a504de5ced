package supervisor

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// onTerminal reports whether the session's input and output are the user's terminal.
func (r *run) onTerminal() bool {
	return r.Files == nil && terminal.Foreground(os.Stdin) && terminal.Foreground(os.Stdout)
}

// openRelay gives the session a terminal of its own, if it runs on the user's and is to prompt there.
func (r *run) openRelay() error {
	if !r.onTerminal() {
		return nil
	}
	risk := r.riskToPrompt()
	wanted := onFor(r.Ask, r.agent != nil && risk == "")
	if risk != "" && wanted {
		r.Warnings = append(r.Warnings, ui.Notef("%s", risk))
	} else if risk != "" && r.agent != nil && r.Ask == nil {
		r.Notes = append(r.Notes, ui.Notef("nd7 does not prompt, because %s; use `nd7 approve` in another terminal", risk))
	}
	if !wanted {
		return nil
	}
	if r.agent == nil {
		r.Notes = append(r.Notes, ui.Notef("this program has no hook, so nd7 prompts for hosts and for `nd7 allow` run inside, and not for a refused file"))
	}
	relay, err := terminal.Open(os.Stdin, os.Stdout)
	if err != nil {
		return fmt.Errorf("cannot make a terminal for the session: %w; --ask=false runs without one", err)
	}
	r.relay = relay
	r.atEnd(relay.Close)
	if r.Out.W == os.Stderr && terminal.Foreground(os.Stderr) {
		r.messages = &messageWriter{direct: os.Stderr, relayed: relay.PTY}
		r.Out.W = r.messages
	}
	return nil
}

// riskToPrompt says how the session could reach the user's terminal without the relay, or returns "".
func (r *run) riskToPrompt() string {
	// Without a mount namespace, Linux cannot keep the session from opening the user's terminal by its name.
	if r.backend.Kind == backend.LandlockOnly {
		return "with --reduced the session can open your terminal, so it could cover the prompt or forge your answer"
	}
	if info, err := os.Stderr.Stat(); err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 {
		return "standard error goes to another program, through which the session could cover the prompt"
	}
	return ""
}

// messageWriter sends nd7's messages through the session's terminal while the user's is in raw mode.
type messageWriter struct {
	direct, relayed *os.File
	relaying        atomic.Bool
}

// Fd tells a printer that it writes to a terminal.
func (w *messageWriter) Fd() uintptr { return w.direct.Fd() }

func (w *messageWriter) Write(text []byte) (int, error) {
	if w.relaying.Load() {
		return w.relayed.Write(text)
	}
	return w.direct.Write(text)
}

// relayTerminal starts the relay. The returned function shows the rest of the output, and gives the terminal back.
func (r *run) relayTerminal() (stop func()) {
	if r.relay == nil {
		return func() {}
	}
	r.relay.Resume()
	if r.messages != nil {
		r.messages.relaying.Store(true)
	}
	return func() {
		if r.messages != nil {
			r.messages.relaying.Store(false)
		}
		r.relay.Close()
	}
}

// prompter puts requests in a box on the user's terminal.
type prompter struct {
	*terminal.Relay
	home, agent string
}

var choices = map[rune]approval.Answer{'y': approval.Yes, 'a': approval.Always, 'n': approval.No, 's': approval.Stop, terminal.Dismissed: approval.None}

func (p prompter) Available() bool { return p.Interactive() }

func (p prompter) Prompt(ctx context.Context, r approval.Request) approval.Answer {
	return choices[p.Ask(ctx, terminal.Question{
		Title: "nd7: allow this?",
		Lines: r.Lines(p.home, p.agent),
		Choices: []terminal.Choice{
			{Key: 'y', Label: "this session"}, {Key: 'a', Label: "always in this project"}, {Key: 'n', Label: "no"}, {Key: 's', Label: "stop asking"},
		},
	})]
}

// tell shows a message that the agent's screen would cover.
func (p prompter) tell(text string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	p.Ask(ctx, terminal.Question{Title: "nd7", Lines: []string{text}, Choices: []terminal.Choice{{Key: 'c', Label: "close"}}})
}
