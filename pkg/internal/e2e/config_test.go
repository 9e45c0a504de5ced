package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestConfigGrantsAddUp(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Sh("mkdir ~/all ~/mine ~/theirs ~/flag").OK()
	w.Write("~/docs/tax/2025", secret)
	w.Write(harness.ConfigFile, "write: [~/all, ~/missing]\nhide: ~/docs/tax\nprojects:\n- {path: ~/project, write: ~/mine}\n- {path: ~/outside, write: ~/theirs}\n")
	s := w.Start("--read", "~/docs", "--write", "~/flag")
	s.Said().Says("missing does not exist; it is not granted")
	s.Floor("touch ~/all/a ~/mine/a ~/flag/a").OK()
	s.Floor("touch ~/theirs/a").Hidden(w.Path("~/theirs"))
	s.Floor("cat ~/docs/tax/2025").Hidden(w.Path("~/docs/tax/2025"))
	w.ND7("config", "show").OK().Says("config.yaml, project ~/project", "default").Lacks("theirs")
	w.ND7("config", "path").OK().Prints(w.Path(harness.ConfigFile) + "\n")
	w.ND7("config", "init").Fails(1, "exists already")

	w.Write(harness.ConfigFile, "projects: {path: ~/porject, hide: ~/docs/tax}")
	w.Run("true").OK().Says("~/porject does not exist")
	w.Write(harness.ConfigFile, "hide: ~/docs/tax/*/2025")
	w.Run("touch ran").Fails(125, "looks like a pattern")
	w.Write(harness.ConfigFile, "hied: ~/docs/tax")
	w.Run("touch ran").Fails(125, w.Path(harness.ConfigFile)+`: line 1: unknown key "hied"`)
	w.ND7("allow", "--save", w.Outside).Fails(1, "hied")
	s.Command("touch ~/outside/a").Refused()
	w.Absent("ran")
}

func TestSavedGrantsReachTheNextSession(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.ND7("config", "init").OK()
	example := w.Read(harness.ConfigFile)
	s := w.Start()
	s.Allow("--save", w.Outside).OK().Says("saved")
	s.Command("touch ~/outside/a").OK()
	s.End()
	w.ND7("allow", "--save", "--create", "~/later").OK().Says("saved")
	w.Run("touch ~/outside/b ~/later/b").OK()
	if !strings.HasPrefix(w.Read(harness.ConfigFile), example) {
		t.Errorf("the comments were not kept:\n%s", w.Read(harness.ConfigFile))
	}
	w.Dir = w.Mkdir("~/second")
	w.Run("touch ~/outside/c").Refused()
}

func TestTheTargetOfASymlinkedConfigIsSealed(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.nd7")
	w.Must(os.Symlink(w.Write("dotfiles/nd7.yaml", "# "+secret+"\n"), w.Path(harness.ConfigFile)))
	s := w.Start()
	s.Command("touch dotfiles/other").OK()
	s.Command("cat dotfiles/nd7.yaml; echo 'write: /' >> dotfiles/nd7.yaml").Hidden(w.Path("dotfiles/nd7.yaml"))
	s.Command("mv dotfiles moved").Refused()
	s.Allow("--read", "dotfiles/nd7.yaml").Fails(1, "nd7's own")
}
