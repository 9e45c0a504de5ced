// Package pslist answers the few forms of ps and pgrep with which agents find the
// processes of a command. On macOS ps is setuid, so it cannot run in a sandbox.
package pslist

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// Form is a way to call a program.
type Form struct {
	Program string
	// Options are its arguments. If TakesPIDs is true, a list of pids with commas follows them.
	Options   string
	TakesPIDs bool
	// line returns what is printed for a process, or "".
	line func(p proc.Info, pids []int) string
}

// Forms are those that List answers.
var Forms = []Form{
	{"ps", "-A -o pid= -o ppid=", false, parentLine},
	{"ps", "-o pid= -o lstart= -p", true, startLine},
	{"pgrep", "-P", true, childLine},
}

func parentLine(p proc.Info, _ []int) string { return fmt.Sprintf("%5d %5d\n", p.PID, p.Parent) }

func startLine(p proc.Info, pids []int) string {
	if !slices.Contains(pids, p.PID) {
		return ""
	}
	return fmt.Sprintf("%5d %s\n", p.PID, p.Started().Format(time.ANSIC))
}

func childLine(p proc.Info, parents []int) string {
	if !slices.Contains(parents, p.Parent) {
		return ""
	}
	return fmt.Sprintln(p.PID)
}

// List returns what ps or pgrep prints for some arguments. If that is nothing, both exit with 1.
func List(args []string) (string, error) {
	form, pids, err := parse(args)
	if err != nil {
		return "", err
	}
	all := proc.Snapshot()
	slices.SortFunc(all, func(a, b proc.Info) int { return a.PID - b.PID })
	var lines strings.Builder
	for _, p := range all {
		lines.WriteString(form.line(p, pids))
	}
	return lines.String(), nil
}

func parse(args []string) (Form, []int, error) {
	for _, form := range Forms {
		options := strings.Fields(form.Options)
		switch {
		case !form.TakesPIDs && slices.Equal(args, options):
			return form, nil, nil
		case form.TakesPIDs && len(args) == len(options)+1 && slices.Equal(args[:len(options)], options):
			pids, err := parsePIDs(args[len(options)])
			return form, pids, err
		}
	}
	return Form{}, nil, errors.New("these are not the arguments with which an agent lists processes")
}

func parsePIDs(list string) (pids []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		pid, err := strconv.Atoi(word)
		if err != nil {
			return nil, fmt.Errorf("%q is not a pid", word)
		}
		pids = append(pids, pid)
	}
	return pids, nil
}
