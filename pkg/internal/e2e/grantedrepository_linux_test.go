package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func init() {
	confinements["reduced"] = func(w *harness.Workspace) *harness.Session { return startHooked(w, "--reduced") }
	confinements["mac"] = func(w *harness.Workspace) *harness.Session {
		w.PlayMac()
		return startHooked(w)
	}
}

func TestTheHooksOfARepositoryGrantedLiveAreGuarded(t *testing.T) {
	w := harness.Repository(t)
	w.Sh(gitPayload + `git clone -q . ~/live; cd ~/live; mkdir hooks; touch hooks/control; git add .; git config core.hooksPath hooks
		echo ignored > .gitignore; repository ignored/r; git -C ignored/r config alias.mine status`).OK()
	s := w.Start()
	s.Allow(w.Path("~/live")).OK()
	s.Command(gitPayload + "cd ~/live; hook hooks/pre-commit; repository new; monitor new/.git/config").OK()
	s.End().Says("live/hooks/pre-commit", "live/new/.git/config").Lacks("hooks/control", "ignored")
	if gitRuns(w, "cd ~/live; git -C new status; "+commitHere) {
		t.Error("git obeys the session")
	}
}
