package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTheHooksPathOfARepositoryGrantedLiveIsWatched(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git clone -q . ~/live && cd ~/live && mkdir hooks && touch hooks/control && git config core.hooksPath hooks && rm -r .git/hooks").OK()
	s := w.Start()
	s.Allow(w.Path("~/live")).OK()
	s.Command("echo true > ~/live/hooks/pre-commit").OK()
	w.PlantsNoHook(s.Command, "~/live/.git")
	s.End().Says("live/hooks/pre-commit").Lacks("hooks/control")
}
