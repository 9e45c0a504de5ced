package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestARunInAnotherPIDNamespaceLeavesASessionAlone(t *testing.T) {
	harness.NeedRoot(t) // to make a PID namespace without a user namespace
	w := newWorkspace(t)
	w.Need("unshare")
	s := w.Start()
	killed := w.Mkdir("~/.nd7/sessions/4000000")
	w.Sh("unshare --pid --fork --mount-proc nd7 run --reduced -- true").OK()
	w.Absent(killed)
	s.Allow("~/outside").OK()
	s.Command("touch ~/outside/a").OK()
}

func TestSavingInAnotherProjectLeavesASessionAlone(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	w.Mkdir("~/other")
	w.Sh("cd ~/other; nd7 allow --save ~/outside").OK().Says("later sessions in ~/other")
	s.Command("touch ~/outside/a").Refused()
	w.Sh("cd ~/other; nd7 run -- touch ~/outside/a").OK()
	w.Run("touch ~/outside/b").Refused()
}

func TestAChangeIsReportedBesideALargeSkill(t *testing.T) {
	w := newWorkspace(t)
	w.Write(".claude/skills/z/run.sh", "echo 1")
	w.Write(".claude/skills/z/same.sh", "echo 1")
	w.Sh("mkdir .claude/skills/a; touch .claude/skills/a/{1..510}").OK()
	w.Run("cd .claude/skills/z; cp -p run.sh /tmp/was; echo -n echo 2 > run.sh; touch -r /tmp/was run.sh").OK().Says("skills/z/run.sh").Lacks("same.sh")
}

func TestAllowAndWhySayThatAGrantMissesAPlainProgram(t *testing.T) {
	w := newWorkspace(t)
	s := w.Start()
	const reach = "only commands that"
	s.Allow("~/outside").OK().Says(reach)
	w.ND7("why", "write", w.Path("~/outside/a")).Says(reach)
	s.Floor("touch ~/outside/a").Refused()
	s.Command("touch ~/outside/a").OK()
}
