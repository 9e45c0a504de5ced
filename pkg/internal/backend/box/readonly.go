package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// The bounds on a program's output, and on what is kept of its messages.
const maxOutput, maxMessages = 256 << 20, 1 << 10

// ReadOnly runs a program of nd7's choosing on what a session has written. The program
// sees what the session saw, and can write only its own directory. It has no network, or with --reduced none but port 443.
type ReadOnly struct {
	// Store is one of its own, in which nothing can grant. Self is the path of nd7.
	Store  session.Store
	Self   string
	Policy *policy.Policy
	// Shown are further directories that the program can read.
	Shown []string
}

// ExitError is the end of a program that has failed.
type ExitError struct {
	Command, Messages string
	Status            syscall.WaitStatus
}

func (e ExitError) Error() string {
	return strings.TrimSuffix(e.Command+" failed: "+strings.TrimSpace(e.Messages), ": ")
}

// Output runs a program to its end, in a box of its own. Any exit status but 0 is an ExitError.
func (r ReadOnly) Output(ctx context.Context, p Program, input string) (string, error) {
	record := &session.Record{Began: time.Now(), Program: p.Args, Shell: "/bin/sh", Policy: r.policy(p.Dir)}
	if err := r.Store.Create(record); err != nil {
		return "", err
	}
	defer func() { _ = r.Store.Remove(record.PID) }()
	theirIn, in, err1 := os.Pipe()
	out, theirOut, err2 := os.Pipe()
	messages, theirMessages, err3 := os.Pipe()
	for _, f := range []*os.File{theirIn, in, out, theirOut, messages, theirMessages} {
		defer f.Close()
	}
	if err := errors.Join(err1, err2, err3); err != nil {
		return "", err
	}
	b, err := Open(Config{Store: r.Store, Record: record, Self: r.Self, SharesProcess: true, Files: []*os.File{theirIn, theirOut, theirMessages}})
	if err != nil {
		return "", err
	}
	defer b.Close()
	if _, err := b.Start(record, p); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() {
		_ = b.Signal(syscall.SIGKILL) // It may have ended.
		_ = out.Close()
		_ = messages.Close()
	})()
	_ = theirOut.Close()
	_ = theirMessages.Close()
	go func() {
		_, _ = io.Copy(in, strings.NewReader(input)) // A program need not read all of it.
		_ = in.Close()
	}()
	output, said := collect(out, maxOutput), collect(messages, maxMessages)
	status, err := b.Wait()
	for err == nil && status.Stopped() {
		status, err = b.Wait()
	}
	text, command := <-output, p.Args[0]
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%s took too long, or was interrupted", command)
	case len(text) == maxOutput:
		err = fmt.Errorf("%s printed too much", command)
	case err == nil && status != 0:
		err = ExitError{command, <-said, status}
	}
	return text, err
}

// collect reads a pipe to its end, and keeps the start.
func collect(pipe io.Reader, limit int64) <-chan string {
	text := make(chan string, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(pipe, limit)) // It fails only if the pipe has been closed.
		_, _ = io.Copy(io.Discard, pipe)
		text <- string(data)
	}()
	return text
}

// policy keeps the rules that narrow a policy, and turns each that shows a path into one that only does that.
func (r ReadOnly) policy(dir string) policy.Policy {
	from := r.Policy
	p := policy.Policy{System: from.System, Project: dir, Network: policy.NetworkOff, Exit: compile.NoExit, LandlockABI: from.LandlockABI, Reduced: from.Reduced}
	if p.Reduced {
		p.Network = policy.NetworkHTTPS
	}
	p.Rules = []policy.Rule{{Kind: policy.Write, Path: dir, Source: policy.FromCore}}
	for _, shown := range append([]string{dir}, r.Shown...) {
		p.Rules = append(p.Rules, policy.Rule{Kind: policy.Read, Path: shown, Source: policy.FromCore})
	}
	for _, rule := range from.InForce(policy.Command) {
		switch {
		case rule.Kind == policy.Protect: // Nothing is writable.
		case rule.Kind == policy.Hide && rule.Source == policy.FromWorkspace && rule.Pattern == "":
			// Git resolves the paths that it is given. On macOS it can pass through a closed directory, and not through a hidden one.
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Close, Path: rule.Path, Source: rule.Source})
		case !rule.Widens(), rule.Kind == policy.Show, rule.Path == os.DevNull:
			p.Rules = append(p.Rules, rule)
		case rule.Kind == policy.Read, rule.Kind == policy.Write && !rule.Prefix:
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Read, Path: rule.Path, Source: rule.Source})
		}
	}
	return p
}
