package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// maxOutput bounds what is kept of a program's output.
const maxOutput = 16 << 20

// ReadOnly runs a program of nd7's choosing on what a session has written. The program
// sees what the session saw, and its own directory. It can write no file of the user's. It has no network, or with --reduced none but port 443.
type ReadOnly struct {
	// Store has the session, and Self is the path of nd7.
	Store   session.Store
	Session *session.Record
	Self    string
}

// Output runs a program to its end, in a box of its own. Any exit status but 0 is an error.
func (r ReadOnly) Output(ctx context.Context, p Program, input string) (string, error) {
	// A store inside the session's directory is one in which nothing can grant.
	store := session.Store{Dir: filepath.Join(r.Store.Path(r.Session.PID), "read-only"), Render: r.Store.Render}
	record := &session.Record{Began: time.Now(), Program: p.Args, Shell: r.Session.Shell, Policy: readOnlyPolicy(&r.Session.Policy, p.Dir)}
	if err := store.Create(record); err != nil {
		return "", err
	}
	theirIn, in, err1 := os.Pipe()
	out, theirOut, err2 := os.Pipe()
	null, err3 := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for _, f := range []*os.File{theirIn, in, out, theirOut, null} {
		defer f.Close()
	}
	if err := errors.Join(err1, err2, err3); err != nil {
		return "", err
	}
	b, err := Open(Config{Store: store, Record: record, Self: r.Self, SharesProcess: true, Files: []*os.File{theirIn, theirOut, null}})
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
	})()
	_ = theirOut.Close()
	go func() {
		_, _ = io.Copy(in, strings.NewReader(input)) // A program need not read all of it.
		_ = in.Close()
	}()
	output := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(out, maxOutput)) // It fails only if ctx has ended.
		output <- data
	}()
	status, err := b.Wait()
	for err == nil && status.Stopped() {
		status, err = b.Wait()
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("%s failed", p.Args[0])
	}
	text := string(<-output)
	if ctx.Err() != nil {
		err = fmt.Errorf("%s took too long", p.Args[0])
	}
	return text, err
}

// readOnlyPolicy keeps the rules that narrow a policy, and turns each that shows a path into one that only does that.
func readOnlyPolicy(from *policy.Policy, dir string) policy.Policy {
	p := policy.Policy{System: from.System, Project: dir, Network: policy.NetworkOff, Exit: compile.NoExit, LandlockABI: from.LandlockABI, Reduced: from.Reduced}
	if p.Reduced {
		p.Network = policy.NetworkHTTPS
	}
	p.Rules = []policy.Rule{{Kind: policy.Read, Path: dir, Source: policy.FromCore}}
	for _, r := range from.InForce(policy.Command) {
		switch {
		case r.Kind == policy.Protect: // Nothing is writable.
		case !r.Widens(), r.Kind == policy.Show:
			p.Rules = append(p.Rules, r)
		case r.Kind == policy.Read, r.Kind == policy.Write && !r.Prefix:
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Read, Path: r.Path, Source: r.Source})
		}
	}
	return p
}
