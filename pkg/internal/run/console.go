package run

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/drop"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// onTerminal reports whether the session's input and output are the user's terminal.
func (r *run) onTerminal() bool {
	return r.Files == nil && terminal.Foreground(os.Stdin) && terminal.Foreground(os.Stdout)
}

// console is the session's way to the user's terminal.
type console struct {
	// relay is nil unless the session has a terminal of its own. messages is nil unless nd7's own go to that terminal too.
	relay    *terminal.Relay
	messages *messageWriter
	// prompts is true if the session's requests are put before the user there.
	prompts bool
	// unseen is the warnings, until the agent has been given them to show.
	unseen atomic.Pointer[[]ui.Note]
}

// terminal returns the session's own terminal, or nil.
func (c *console) terminal() *os.File {
	if c.relay == nil {
		return nil
	}
	return c.relay.PTY
}

// openConsole gives the session a terminal of its own, if it runs on the user's and is to prompt there or is an agent.
func (r *run) openConsole() error {
	r.console = &console{}
	if !r.onTerminal() {
		return nil
	}
	risk := riskToPrompt(r.session.Backend)
	wanted := onFor(r.Ask, r.program.agent != nil && risk == "")
	if risk != "" && wanted {
		r.report.Warn(ui.Notef("%s", risk))
	} else if risk != "" && r.program.agent != nil && r.Ask == nil {
		r.report.Note(ui.Notef("nd7 does not prompt, because %s; use `nd7 approve` in another terminal", risk))
	}
	// An agent has a relay even where it could forge an answer, since it cannot forge a drop.
	if !onFor(r.Ask, r.program.agent != nil) {
		return nil
	}
	if r.program.agent == nil {
		r.report.Note(ui.Notef("this program has no hook, so nd7 prompts for hosts and for `nd7 allow` run inside, and not for a refused file"))
	}
	relay, err := terminal.Open(os.Stdin, os.Stdout)
	if err != nil {
		return fmt.Errorf("cannot make a terminal for the session: %w; --ask=false runs without one", err)
	}
	relay.Name = r.session.Name
	r.console.relay, r.console.prompts = relay, wanted
	if r.program.agent != nil {
		relay.FilterPastes(r.droppedImages().Filter)
	}
	r.atEnd(relay.Close)
	if r.report.W == os.Stderr && terminal.Foreground(os.Stderr) {
		r.console.messages = &messageWriter{direct: os.Stderr, relayed: relay.PTY}
		r.report.W = r.console.messages
	}
	return nil
}

func (r *run) droppedImages() drop.Images {
	recorder, messages := r.recorder, r.report
	return drop.Images{
		Shared: r.shared,
		Judge: func() (approval.Judge, bool) {
			e, ok := recorder.Explainer()
			return e.Judge, ok
		},
		Copied: func(path string, err error) {
			if err != nil {
				messages.Printf("cannot copy %s for the session: %v", path, err)
				return
			}
			recorder.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.ND7, Text: "the user has given the session a copy of " + path})
		},
	}
}

// riskToPrompt says how the session could reach the user's terminal without the relay, or returns "".
func riskToPrompt(b backend.Backend) string {
	// Without a mount namespace, Linux cannot keep the session from opening the user's terminal by its name.
	if b.Kind == backend.LandlockOnly {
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

// start begins to relay.
func (c *console) start() {
	if c.relay != nil {
		c.relay.Resume()
	}
	if c.messages != nil {
		c.messages.relaying.Store(true)
	}
}

// stop shows the rest of the output, and gives the terminal back.
func (c *console) stop() {
	if c.messages != nil {
		c.messages.relaying.Store(false)
	}
	if c.relay != nil {
		c.relay.Close()
	}
}

// takeWarnings returns the start-up warnings the first time, for the agent to show on its own screen.
func (c *console) takeWarnings() string {
	var text strings.Builder
	if unseen := c.unseen.Swap(nil); unseen != nil {
		ui.Printer{W: &text}.Print(*unseen...)
	}
	return strings.TrimSpace(text.String())
}

// prompter puts requests in a box on the user's terminal.
type prompter struct {
	*terminal.Relay
	home, agent string
}

var choices = map[rune]approval.Answer{'y': approval.Yes, 'a': approval.Always, 'e': approval.Everywhere, 'w': approval.Edit, 'n': approval.No, 's': approval.Stop, terminal.Dismissed: approval.None}

func (p prompter) Available() bool { return p.Interactive() }

func (p prompter) Prompt(ctx context.Context, r approval.Request) approval.Answer {
	return choices[p.Ask(ctx, p.question(r))]
}

func (p prompter) question(r approval.Request) terminal.Question {
	refusals := []terminal.Choice{{Key: 'n', Label: "no"}, {Key: 's', Label: "stop asking"}}
	if r.Held != nil {
		return terminal.Question{Title: "nd7: apply this outside?", Lines: r.Lines(p.home, p.agent), Choices: append([]terminal.Choice{{Key: 'y', Label: "apply"}}, refusals...)}
	}
	keys := []terminal.Choice{{Key: 'y', Label: "this session"}, {Key: 'a', Label: "always in this project"}}
	switch {
	case r.Operation != nil:
		keys = []terminal.Choice{{Key: 'y', Label: r.YesLabel()}}
	case r.FitsEveryProject():
		keys = append(keys, terminal.Choice{Key: 'e', Label: "in every project"})
	}
	if r.ToEdit != nil {
		keys = append(keys, terminal.Choice{Key: 'w', Label: "also to write, this session"})
	}
	return terminal.Question{Title: "nd7: allow this?", Lines: r.Lines(p.home, p.agent), Choices: append(keys, refusals...)}
}

// tell shows a message that the agent's screen would cover.
func (p prompter) tell(text string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	p.Ask(ctx, terminal.Question{Title: "nd7", Lines: []string{text}, Choices: []terminal.Choice{{Key: 'c', Label: "close"}}})
}
