package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestWhyGivesAGrantThatWorks(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	w.Write("~/outside/old", "")
	w.Write("~/.netrc", "public")
	port := harness.Port(w.Serve("tcp", "127.0.0.1:0"))
	w.ND7("why", "write", "file").OK().Says("allowed", "a session started here", "write "+w.Project+" (core)", "same answer")
	w.ND7("why", "write", "~/outside/a").Exits(1).Says("refused", "nd7 allow --write "+w.Outside+"\n")
	w.ND7("why", "write", "~/outside/a", "--write", w.Outside).OK().Says("(flag)")
	s := w.Start()
	for _, c := range []struct{ op, target, script, says string }{
		{"write", "~/outside/old", "echo > ~/outside/old", "--write " + w.Outside + "/old --session"},
		{"write", "~/outside/new", "echo > ~/outside/new", "--write " + w.Outside + " --session"},
		{"write", "~/new/deep/file", "mkdir -p ~/new/deep && echo > ~/new/deep/file", "--create --write " + w.Path("~/new/deep")},
		{"write", "~/directory/", "mkdir -p ~/directory && echo > ~/directory/file", "--create"},
		{"write", "~/file", "echo > ~/file", "touch "},
		{"write", ".git/hooks", "ln .git/HEAD .git/hooks/new", "preset git"},
		{"write", "~/.netrc", "echo >> ~/.netrc && grep public ~/.netrc", "--read"},
		{"read", "~/.aws/credentials", "cat ~/.aws/credentials >/dev/null", "send it on"},
		{"connect", "localhost:" + port, helper("dial", "tcp", "127.0.0.1:"+port), "--connect " + port},
	} {
		s.Command(c.script).Refused(harness.NoListener, "(credentials|netrc): "+harness.NotFound)
		w.RunSuggestion(w.ND7("why", c.op, c.target).Exits(1).Says(c.says))
		w.ND7("why", c.op, c.target).OK().Says("(nd7 allow)")
		s.Command(c.script).OK()
	}
	w.ND7("why", "write", "~/outside/new").OK().Says("the session's program is refused")
	w.ND7("why", "read", "~/.ssh/id_ed25519").Exits(1).Says("hide "+w.Path("~/.ssh"), "--preset git-ssh")
	w.ND7("why", "read", "~/.nd7/config.yaml").Exits(1).Says("nothing can").Lacks("nd7 allow")
	w.ND7("why", "write", w.Bin+"/nd7-exec").Exits(1).Says("nothing can")
	w.ND7("why", "connect", "https://example.com/a", "--network", "https").OK().Says("example.com:443")
	w.ND7("why", "connect", "example.com").Exits(1).Says("--host example.com")
	w.ND7("why", "listen", "3000").Exits(1).Says("--listen 3000")
	w.ND7("why", "exec", "ls").OK().Says("no exec allowlist")
	w.ND7("why", "write", "~/.bashrc").Exits(1).Says("may run later")
	w.ND7("why", "eat", "x").Fails(2, "name one of")
	w.ND7("why", "listen", "x").Fails(2, "not a port")
	w.ND7("why", "exec", "no-such-program").Fails(2, "not on PATH")
	w.ND7("why", "read", "x", "--session", "1").Fails(2, "no session 1")
}
