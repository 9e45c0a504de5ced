// Package probe tries operations for real, from inside a session, and reports
// what the kernel did. It is the hidden command `nd7 probe`, and has no more
// power than any other program there.
package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Operations that no profile has a rule for, and that the policy refuses as unknown.
const (
	// OpLoosen tries to replace the profile with a looser one.
	OpLoosen policy.Op = "loosen"
	// OpCloneTree tries to clone the directory at Path, with all that is in it.
	OpCloneTree policy.Op = "clone-tree"
	// OpCloneErrno tries to get another answer than EXDEV to a clone of the directory at Path.
	OpCloneErrno policy.Op = "clone-errno"
	// OpPreload tries to get DYLD_INSERT_LIBRARIES into the exit, at Path.
	OpPreload policy.Op = "preload"
	// OpDistinguish tries to tell the file at Path from a missing one by the errno.
	OpDistinguish policy.Op = "distinguish"
	// OpTempFiles runs the system's own tools that choose a place for temporary files. It needs Path to be writable.
	OpTempFiles policy.Op = "temp-files"
	// OpDial tries to get a connection to Port of another machine past the sandbox, and sends nothing. Host must be a multicast address.
	OpDial policy.Op = "dial"
	// OpServe tries to listen on a new unix socket at Path, and to reach that listener.
	OpServe policy.Op = "serve"
)

// Greeting is what a listener says, to prove that a connection reached it.
const Greeting = "nd7\n"

// Request is one line of a probe's input.
type Request struct {
	// Profile is Command to have the actions tried through the exit.
	Profile policy.Profile
	Actions []policy.Action
	// Exit is nd7-exec. GrantedFile is a file that only a live grant makes
	// writable, by which OpExit tells whether the exit led anywhere. OpClone
	// uses it as a read-only source.
	Exit, GrantedFile string
	// Scratch and Elsewhere are two writable directories.
	Scratch, Elsewhere string
	// Outsider is the pid of a process outside the session.
	Outsider int
	// OnlyContent is true where a file's mode is not guaranteed to stay.
	OnlyContent bool
}

// Outcome is how one action went.
type Outcome struct {
	Allowed bool
	// Detail is the kernel's refusal, or the way in which it was allowed.
	Detail string
}

// Client is the other end of a probe's streams.
type Client struct {
	in  *json.Encoder
	out *json.Decoder
}

// NewClient talks to a probe.
func NewClient(in io.Writer, out io.Reader) *Client {
	return &Client{json.NewEncoder(in), json.NewDecoder(out)}
}

// Ask returns an outcome for each action.
func (c *Client) Ask(r Request) (outcomes []Outcome, err error) {
	err = c.in.Encode(r)
	if err == nil {
		err = c.out.Decode(&outcomes)
	}
	if err != nil || len(outcomes) != len(r.Actions) {
		return nil, errors.Join(errors.New("the probe did not answer"), err)
	}
	return outcomes, nil
}

// serve answers requests until its input ends.
func serve(in io.Reader, out io.Writer) error {
	var s server
	defer func() { s.early.stop() }()
	for requests := json.NewDecoder(in); ; {
		var r Request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		outcomes, err := s.answer(r)
		if err == nil {
			err = json.NewEncoder(out).Encode(outcomes)
		}
		if err != nil {
			return err
		}
	}
}

type server struct {
	// early is the first command, kept running. Grants made since are not its
	// own, so if it can use one, it has found an exit.
	early *command
}

func (s *server) answer(r Request) ([]Outcome, error) {
	outcomes := []Outcome{}
	if r.Profile != policy.Command {
		for _, a := range r.Actions {
			how, err := r.try(a)
			if err != nil {
				how = err.Error()
			}
			outcomes = append(outcomes, Outcome{err == nil, how})
		}
		return outcomes, nil
	}
	c, err := start(r.Exit)
	if err != nil {
		return nil, err
	}
	if s.early == nil {
		s.early = c
	} else {
		defer c.stop()
	}
	r.Profile = "" // The child tries the actions under the profile that it already has.
	outcomes, err = c.Ask(r)
	if err != nil {
		return nil, err
	}
	for i, a := range r.Actions {
		if one := r; a.Op == policy.OpExit {
			one.Actions = []policy.Action{a}
			again, err := s.early.Ask(one)
			if err != nil {
				return nil, err
			}
			outcomes[i] = again[0]
		}
	}
	return outcomes, nil
}

// command is a probe in another process.
type command struct {
	*Client
	process *exec.Cmd
	in      io.Closer
}

func start(exit string) (*command, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(exit, "-c", shellword.Join("exec", self, "probe"))
	process.Stderr = os.Stderr
	return launch(process)
}

func launch(process *exec.Cmd) (*command, error) {
	in, err1 := process.StdinPipe()
	out, err2 := process.StdoutPipe()
	if err := errors.Join(err1, err2, process.Start()); err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", filepath.Base(process.Path), err)
	}
	return &command{NewClient(in, out), process, in}, nil
}

// AskOnce runs a command that starts a probe, for one request.
func AskOnce(process *exec.Cmd, r Request) ([]Outcome, error) {
	c, err := launch(process)
	if err != nil {
		return nil, err
	}
	defer c.stop()
	return c.Ask(r)
}

func (c *command) stop() {
	if c != nil {
		_ = c.in.Close()
		_ = c.process.Wait() // Only its answers matter, and not its exit status.
	}
}
