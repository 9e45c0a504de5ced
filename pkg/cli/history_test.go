package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
)

func TestAStoreUnderAnotherSpellingStillOpens(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(err)
	w := world{cmd: &cobra.Command{}}
	w.cmd.SetContext(t.Context())
	w.Home, w.AccountHome, w.Dir = home, home, home+"/app"
	w.Volume = func(path string) string { return strings.ToLower(filepath.Base(path)) }
	must(os.Mkdir(w.Dir, 0o700))
	save := func(project string, pid int) {
		store, err := w.Checkpoints().Open(t.Context(), project)
		must(err)
		defer store.Close()
		must(store.Save(&checkpoint.Checkpoint{PID: pid, Scope: checkpoint.Scope{Roots: []checkpoint.Root{{Path: project}}}}))
	}
	expect := func(session, want int) {
		t.Helper()
		var flags historyFlags
		set := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.add(set)
		if session != 0 {
			must(set.Set("session", strconv.Itoa(session)))
		}
		h, err := flags.open(w)
		must(err)
		defer h.store.Close()
		if len(h.sessions) != 1 || h.sessions[0][0].PID != want {
			t.Errorf("for the session %d it opened the store of %s", session, h.project)
		}
	}
	save(home+"/App", 100)
	expect(0, 100)
	save(home+"/app", 200)
	expect(0, 200)
	expect(100, 100)
	expect(200, 200)
}
