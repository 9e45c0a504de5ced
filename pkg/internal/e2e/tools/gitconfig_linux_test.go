package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestACopiedRepositoryGetsItsOwnConfig(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	w.Need("rsync")
	w.Sh("git clone -q . ~/lib && git submodule -q add ~/lib lib").OK()
	s := w.Start("--write", w.Outside)
	s.Command("cp -a . ~/outside/cp && rsync -a . ~/outside/rsync && mkdir ~/outside/tar && tar c . | tar x -C ~/outside/tar").OK()
	s.Command("for to in cp rsync tar; do git -C ~/outside/$to remote rename origin $to && git -C ~/outside/$to/lib remote rename origin $to-lib; done").OK()
	s.Command("git remote").Prints("origin\n")
	s.End().OK().Lacks("remotes")
	w.Sh("for in in . ~/outside/{cp,rsync,tar}; do git -C $in remote; git -C $in/lib remote; done").Prints("origin\norigin\ncp\ncp-lib\nrsync\nrsync-lib\ntar\ntar-lib\n")
	w.Sh("find .git -name 'nd7*'").Prints("")

	later := w.Start("--write", w.Path("~/outside/cp"))
	later.Command("touch ~/outside/cp/.git/control").OK()
	later.Command("git -C ~/outside/cp config core.pager p").Refused()
	later.Command("rm ~/outside/cp/.git/config").Refused()
	later.Command("mv ~/outside/cp/.git/nd7-copy ~/outside/cp/.git/moved").Refused()
	later.End()
}
