package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// workAt returns the kinds of the spans in which a file was last changed.
func workAt(w *harness.Workspace, name string) string {
	w.T.Helper()
	var st syscall.Stat_t
	w.Must(syscall.Lstat(w.Path(name), &st))
	changed := time.Unix(st.Ctim.Unix())
	var kinds []string
	for _, span := range w.Spans("") {
		if !changed.Before(span.Begin) && (span.End.IsZero() || !changed.After(span.End)) {
			kinds = append(kinds, string(span.Work))
		}
	}
	slices.Sort(kinds)
	// The processes of a command that is exiting can leave a background span, which a call outranks.
	return strings.Replace(strings.Join(slices.Compact(kinds), " "), "background call", "call", 1)
}

func requireWork(w *harness.Workspace, want map[string]string) {
	w.T.Helper()
	for name, kinds := range want {
		if got := workAt(w, name); got != kinds {
			w.T.Errorf("%s was changed in %q, and not in %q: %+v", name, got, kinds, w.Spans(""))
		}
	}
}

func TestSpansSeparateTheAgentsChangesFromTheUsers(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"default", "reduced", "mac"} {
		t.Run(mode, func(t *testing.T) {
			w := harness.Repository(t)
			w.Mkdir("sub")
			var flags []string
			if mode == "reduced" {
				flags = []string{"--reduced"}
			}
			if mode == "mac" {
				w.PlayMac()
			}
			s := w.StartScripted(flags...)
			w.Write("first", "the user's")
			s.Prompt()
			s.Bash("sub", "echo > ran").OK()
			w.Write("second", "the user's")
			s.Edit("edited", "the agent's").OK()
			w.Write("third", "the user's")
			s.Background("", "until test -e go; do sleep 0.01; done; echo > late")
			w.Write("go", "")
			w.Eventually("the job has written", func() bool { return w.Exists("late") })
			last := "background" // A Mac cannot tell when the job has ended.
			if mode != "mac" {
				s.AwaitBackground()
				last = ""
			}
			w.Write("last", "the user's")
			s.End().OK()
			requireWork(w, map[string]string{"first": "", "sub/ran": "call", "second": "", "edited": "call", "third": "", "late": "background", "last": last})
			var calls []string
			for _, span := range w.Spans("") {
				if span.End.IsZero() {
					t.Errorf("a span has no end: %+v", span)
				}
				if span.Work == checkpoint.Call {
					calls = append(calls, strings.ReplaceAll(fmt.Sprint(span.Dir, span.Files, span.Command), w.Project, "."))
				}
			}
			if want := []string{"./sub[]echo > ran", ".[./edited]"}; len(calls) != 3 || !slices.Equal(calls[:2], want) {
				t.Errorf("the calls are %q", calls)
			}
		})
	}
}

func TestAProgramIsAtWorkAllItsLife(t *testing.T) {
	w := harness.New(t)
	s := w.Start("--undo")
	s.Floor("echo > own").OK()
	harness.Tick()
	s.Command("echo > command").OK()
	s.End().OK()
	harness.Tick()
	w.Write("later", "")
	requireWork(w, map[string]string{"own": "program", "command": "call program", "later": ""})
}

func TestEachCheckpointSaysWhichItFollows(t *testing.T) {
	w := harness.New(t)
	s := w.StartScripted()
	s.Look("nothing")
	s.Settle()
	w.Write("notes", "the user's")
	s.Look("notes")
	s.Settle()
	s.Bash("", "sleep 0.05; rm notes").OK()
	s.Settle()
	s.Bash("", "touch passing; rm passing").OK()
	s.Settle()
	before := time.Now()
	s.Look("nothing")
	s.Settle()
	s.End().OK()
	all := w.Checkpoints("")
	// The checkpoints at the begin of a call are saved only if the call is quicker.
	var labels []string
	for i, c := range all {
		if !c.Overlapped && !strings.Contains(c.Command, "passing") {
			labels = append(labels, string(c.Occasion)+c.Command)
		}
		if i > 0 && c.Follows != 0 && (c.Follows != all[i-1].Number || c.Since.Before(all[i-1].Time) || c.Since.After(c.Time)) {
			t.Errorf("%+v does not follow %+v", c, all[i-1])
		}
	}
	if want := []string{"start", "idle", "commandsleep 0.05; rm notes", "end"}; !slices.Equal(labels, want) {
		t.Errorf("the checkpoints are %q", labels)
	}
	if end := all.End(); all[1].Follows == 0 || end.Follows == 0 || end.Since.Before(before) {
		t.Errorf("the second is %+v, and the last %+v", all[1], end)
	}
}
