package harness

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Place is where a probe puts itself.
type Place string

// The places.
const (
	InheritedGroup Place = "inherited"
	OwnGroup       Place = "group"
	OwnSession     Place = "session"
)

// Manner is what a probe does when a signal asks it to end.
type Manner string

// The manners.
const (
	// Prompt exits at once.
	Prompt Manner = "prompt"
	// Tidy takes a moment to clean up, which it can finish only if it is given some grace.
	Tidy Manner = "tidy"
	// Stubborn goes on until it is killed.
	Stubborn Manner = "stubborn"
)

// The lines that a probe sends, beside the names of signals and its answers.
const (
	probeReady  = "ready"
	probeAnswer = "here"
	// Tidied is the event of a Tidy probe that has finished cleaning up.
	Tidied = "tidied"
)

// Probe is a process that tells the test what happens to it. It speaks through
// FIFOs, since its pid means nothing outside a session. It exits when the test ends.
type Probe struct {
	w    *Workspace
	Name string
	// Command is the shell command that runs it.
	Command   string
	questions *os.File

	mu           sync.Mutex
	events       []string
	answers      int
	ready, ended bool
}

// NewProbe prepares a probe, whose FIFOs are in the project.
func (w *Workspace) NewProbe(name string, place Place, manner Manner) *Probe {
	w.T.Helper()
	dir, err := os.MkdirTemp(w.Mkdir("probes"), name)
	w.Must(err)
	p := &Probe{w: w, Name: name, Command: Helper("probe", dir, string(place), string(manner))}
	w.Must(syscall.Mkfifo(dir+"/questions", 0o600))
	w.Must(syscall.Mkfifo(dir+"/events", 0o600))
	p.questions, err = os.OpenFile(dir+"/questions", os.O_RDWR, 0)
	w.Must(err)
	w.T.Cleanup(func() { _ = p.questions.Close() })
	go p.listen(dir + "/events")
	return p
}

// listen reads with blocking calls, because on macOS Go's poller misses the end of a FIFO.
func (p *Probe) listen(fifo string) {
	fd, err := unix.Open(fifo, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(fifo, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return // AwaitStart fails.
	}
	events := os.NewFile(uintptr(fd), fifo)
	defer events.Close()
	for lines := bufio.NewScanner(events); lines.Scan(); {
		p.note(lines.Text())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
}

func (p *Probe) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case line == probeReady:
		p.ready = true
	case line == probeAnswer:
		p.answers++
	case !slices.Contains(p.events, line):
		p.events = append(p.events, line)
	}
}

func (p *Probe) await(what string, holds func() bool) {
	p.w.T.Helper()
	p.w.Eventually("the probe "+p.Name+" "+what, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return holds()
	})
}

// Started reports whether the probe has been in its place and has caught signals.
func (p *Probe) Started() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready
}

// AwaitStart waits until the probe has started.
func (p *Probe) AwaitStart() {
	p.w.T.Helper()
	p.await("has started", func() bool { return p.ready })
}

// AwaitEnd waits until the probe has exited or been killed.
func (p *Probe) AwaitEnd() {
	p.w.T.Helper()
	p.await("has ended", func() bool { return p.ended })
}

// Runs asks the probe, and reports whether it has answered.
func (p *Probe) Runs() (answered bool) {
	p.w.T.Helper()
	p.mu.Lock()
	before := p.answers
	p.mu.Unlock()
	_, err := p.questions.WriteString("?")
	p.w.Must(err)
	p.await("has answered or ended", func() bool {
		answered = p.answers > before
		return answered || p.ended
	})
	return answered
}

// Events returns the names of the signals that the probe has caught, and Tidied. Each is there once, since the kernel merges signals.
func (p *Probe) Events() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.events)
}

// runProbe is the probe's process. Its arguments are a directory, a Place and a Manner.
func runProbe(args []string) (err error) {
	switch Place(args[1]) {
	case OwnGroup:
		err = unix.Setpgid(0, 0)
	case OwnSession:
		_, err = unix.Setsid()
	case InheritedGroup:
	}
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	events, err := os.OpenFile(args[0]+"/events", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	questions, err := unix.Open(args[0]+"/questions", unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	go answerUntilEnd(os.NewFile(uintptr(questions), "questions"), events)
	fmt.Fprintln(events, probeReady)
	for s := range signals {
		fmt.Fprintln(events, unix.SignalName(s.(syscall.Signal)))
		if Manner(args[2]) == Tidy {
			time.Sleep(100 * time.Millisecond)
			fmt.Fprintln(events, Tidied)
		}
		if Manner(args[2]) != Stubborn {
			break
		}
	}
	return nil
}

func answerUntilEnd(questions, events *os.File) {
	for {
		if _, err := questions.Read(make([]byte, 1)); err != nil {
			os.Exit(0)
		}
		fmt.Fprintln(events, probeAnswer)
	}
}
