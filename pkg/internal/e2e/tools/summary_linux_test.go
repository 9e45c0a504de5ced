package tools

import (
	"strings"
	"testing"
)

func TestTheSummarySuggestsNothingThatWasGiven(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, given, left string }{
		"a directory":     {script: "touch ~/outside/a", given: "--write ~/outside"},
		"a new directory": {script: "mkdir ~/new", given: "--create --write ~/new"},
		"a removed file":  {script: "rm ~/outside/old", given: "--write ~/outside"},
		"a part":          {script: "ssh a.example", given: "--preset git-ssh", left: "nd7 allow --save --connect a.example:22"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Need("ssh")
			w.Online()
			w.Write("~/.ssh/known_hosts", "")
			w.Write("~/outside/old", "")
			s := w.Start()
			s.RunWithHook(c.script).Says("nd7 allow ")
			s.RunWithHook("touch " + w.Mkdir("~/never") + "/a")
			given := strings.ReplaceAll(c.given, "~", w.Home)
			s.Allow(strings.Fields(given)...).OK()
			s.End().OK().Says("nd7 allow --save --write "+w.Path("~/never"), c.left).Lacks("nd7 allow --save " + given + " ")
		})
	}
}
