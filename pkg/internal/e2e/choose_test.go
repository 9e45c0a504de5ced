package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAnotherProjectsSessionIsNotChosen(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start()
	s.Allow("--connect", "a.example:22").OK()
	record := "~/.nd7/sessions/" + s.PID + "/record.json"
	before := w.Read(record)
	w.Dir = w.Mkdir("~/other")
	for _, command := range [][]string{{"allow", w.Outside}, {"revoke", "--connect", "a.example:22"}, {"approve"}, {"log"}} {
		w.ND7(command...).Exits(1).Says("no session", "~/other", "--session "+s.PID)
	}
	w.ND7("policy").OK().Says("~/other", "--session "+s.PID).Lacks("a.example")
	w.ND7("why", "connect", "a.example:22").Exits(1).Says("--session " + s.PID)
	w.ND7("allow", "--save", w.Outside).OK().Says("later sessions in ~/other")
	w.Holds(record, before)

	w.ND7("why", "connect", "a.example:22", "--session", s.PID).OK()
	w.ND7("log", "--session", s.PID).OK().Says("a.example")
	w.Run("exit 3").Exits(3)
	w.ND7("log").OK().Says("exit status 3")
	s.End().OK()
	w.ND7("log").OK().Says("exit status 3")
	w.Dir = w.Mkdir("~/third")
	w.ND7("log").Exits(1).Says("no session", "--session "+s.PID)
	w.Dir = w.Home
	w.ND7("log").OK().Says("a.example")
}

func TestASessionIsChosenFromWhereItWorks(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Need("git")
	w.Sh(`git init -q && git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m first &&
		git worktree add -q ~/tree && git init -q ~/outside/unrelated`).OK()
	w.Write("~/.nd7/config.yaml", "write: ["+w.Mkdir("~/for-all")+"]\n")
	s := w.Start("--write", w.Outside)
	s.Allow(w.Mkdir("~/live")).OK()
	data := w.Mkdir("~/data")
	for _, dir := range []string{"~/project/sub", "~/tree/sub", "~/outside/sub", "~/live", "~/"} {
		w.Dir = w.Mkdir(dir)
		w.ND7("allow", data).OK().Says("session " + s.PID)
		w.ND7("log").OK().Says("session " + s.PID)
	}
	for _, dir := range []string{"~/outside/unrelated", "~/for-all"} {
		w.Dir = w.Path(dir)
		w.ND7("allow", data).Exits(1).Says("--session " + s.PID)
	}
	w.Dir = w.Outside
	own := w.Start()
	w.ND7("allow", data).OK().Says("session " + own.PID)
}
