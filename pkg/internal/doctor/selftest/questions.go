package selftest

import (
	"bytes"
	"errors"
	"os/exec"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/doctor/probe"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Question is something about macOS that public sources leave open. Its name is the
// question, and the answer is yes if every row holds. A no is not a failure of doctor's.
type Question struct {
	Case
	// Profile, unless it is empty, is SBPL that takes the place of a session.
	Profile string
}

// Logged is a hidden file that only one question touches, so a line about it in the system log comes from that question.
const Logged = "~/.netrc"

// Questions returns what a bug report asks of a Mac.
func Questions() []Question {
	const noNetwork = "(version 1) (allow default) (deny network-outbound) "
	return []Question{{
		Case: Case{
			Name: "Does localhost resolve under the network filter?", Flags: "--network filter --connect $port1",
			Rows: allows(connect, "$port1", "localhost:$port1"),
		},
	}, {
		Case: Case{Name: "Does a deny with a message still give its errno?", Rows: refuses(probe.OpDistinguish, Logged)},
	}, {
		Case: Case{Name: "Does the signature of nd7-exec make dyld ignore its variables?", Rows: onFloor(refuses(preload, "$exit"))},
	}, {
		Case:    Case{Name: "Does the deny of one port hold after an allow of every port?", Rows: all(allows(connect, "$port1"), refuses(connect, "$port2"))},
		Profile: noNetwork + `(allow network-outbound (remote ip "localhost:*")) (deny network-outbound (remote ip "localhost:$port2"))`,
	}, {
		Case:    Case{Name: "Does a port on every host include localhost?", Rows: all(allows(connect, "$port1"), refuses(connect, "$port2"))},
		Profile: noNetwork + `(allow network-outbound (remote tcp "*:$port1"))`,
	}}
}

// Answer puts a question to the kernel. sandboxExec is the system's program that applies a profile.
func (s *Fixture) Answer(q Question, sandboxExec string) (result Result) {
	if q.Profile == "" {
		return s.Run([]Case{q.Case})
	}
	var actions []policy.Action
	for _, r := range q.Rows {
		actions = append(actions, s.Action(r, ""))
	}
	cmd := exec.Command(sandboxExec, "-p", s.expand(q.Profile, ""), s.Self, "probe")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	outcomes, err := probe.AskOnce(cmd, probe.Request{Actions: actions})
	if err != nil {
		return Result{Err: errors.New(strings.TrimSpace(err.Error() + " " + stderr.String()))}
	}
	result.Total = len(q.Rows)
	result.count(q.Rows, outcomes)
	return result
}
