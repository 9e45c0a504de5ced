package e2e

import (
	"testing"
)

func TestNoCacheHoldsAProgramOnPath(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/linked/program", "")
	w.Sh("mkdir ~/bin ~/above ~/plain && ln -s ~/linked/program ~/bin/").OK()
	w.Setenv("PATH="+w.Bin+":/usr/bin:/bin:"+w.Path("~/bin")+":"+w.Path("~/above/missing/bin"),
		"CCACHE_DIR="+w.Path("~/bin"), "NUGET_PACKAGES="+w.Path("~/above"), "PRE_COMMIT_HOME="+w.Path("~/linked"), "MISE_CACHE_DIR="+w.Path("~/plain"))
	s := w.Start()
	s.Command("touch ~/plain/new").OK()
	for _, dir := range []string{"~/bin", "~/above", "~/linked"} {
		s.Said().Says("does not grant " + w.Path(dir) + ": your PATH leads to")
		s.Command("touch " + dir + "/new").Refused()
	}
}
