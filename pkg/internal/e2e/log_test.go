package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func logs(w *harness.Workspace) []string {
	files, err := filepath.Glob(w.Path("~/.nd7/logs/*"))
	w.Must(err)
	return files
}

// copyProgram makes a new executable file. It copies nd7, because macOS may kill
// one of Apple's own programs that is run from another path.
func copyProgram(w *harness.Workspace, name string) {
	w.T.Helper()
	w.Do(w.Cmd("cp", filepath.Join(w.Bin, "nd7"), w.Path(name))).OK()
}

func TestTheLogOutlivesItsSession(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.ND7("log").Fails(1, "no session has left a log")
	old := w.Write("~/.nd7/logs/20200101T000000Z-7.jsonl", "")
	w.Must(os.Chtimes(old, time.Time{}, time.Now().Add(-auditlog.MaxAge-time.Hour)))
	s := w.Start()
	follower := w.Cmd("nd7", "log", "--follow", "--json")
	out, err := follower.StdoutPipe()
	w.Must(err)
	w.Must(follower.Start())
	lines := bufio.NewReader(out)
	first, _ := lines.ReadString('\n')
	s.Allow(w.Outside).OK()
	s.Revoke(w.Outside).OK()
	s.Command("touch .envrc; cat ~/.nd7/logs/*").Hidden(w.Path("~/.nd7/logs"))
	s.End().OK()
	rest, _ := io.ReadAll(lines)
	w.Must(follower.Wait())

	var events []string
	for line := range strings.Lines(first + string(rest)) {
		var e auditlog.Entry
		w.Must(json.Unmarshal([]byte(line), &e))
		if e.Source == auditlog.ND7 && e.ID == 0 && e.Event != auditlog.Note {
			events = append(events, string(e.Event))
		}
	}
	if got := strings.Join(events, " "); got != "start grant revoke changed end" {
		t.Errorf("the events were %s", got)
	}
	w.Absent(old)
	if info, err := os.Stat(logs(w)[0]); err != nil || info.Mode().Perm() != 0o600 || len(logs(w)) != 1 {
		t.Errorf("the logs are %v: %v, %v", logs(w), info, err)
	}
	w.Run("exit 3").Exits(3).Lacks("refused")
	w.ND7("log").OK().Says("exit status 3").Lacks("grant")
	w.ND7("log", "--session", s.PID).OK().Says("grant   --write "+w.Outside, ".envrc was created")
	w.ND7("log", "--session", "1").Fails(1, "no session 1")
}

func TestControlCharactersAreEscapedInEveryReport(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	const name = "a\x1b[2J\u009b\u202e\r\x7fb"
	copyProgram(w, name)
	s := w.Start("--record")
	reports := []harness.Result{
		s.RunWithHook("'./" + name + "' >/dev/null; echo > '../outside/" + name + "'").Says("nd7 refused"),
		s.RunWithHook("echo 'mkdir: /var/tmp/" + name + ": Read-only file system'"),
		w.ND7("why", "write", "~/"+name).Exits(1),
		w.ND7("status", "--json").OK(),
		s.End().OK().Says(`a\x1b[2J`),
		w.ND7("log").OK().Says(`a\x1b[2J`),
		w.ND7("log", "--json").OK().Says(`a\u001b[2J\u009b\u202e\r\u007fb`),
		w.ND7("learn").OK(),
		w.Sh("cat ~/.nd7/logs/*").OK(),
	}
	for _, r := range reports {
		r.Lacks("\x1b", "\u009b", "\u202e", "\r", "\x7f")
	}
}

func TestAnExecAllowlist(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/tools")
	copyProgram(w, "~/tools/tool")
	copyProgram(w, "copy")
	w.Sh("./copy version").OK()
	w.Sh("printf '#!/usr/bin/env perl\\n' > ~/script; chmod +x ~/script").OK()
	w.Start().Allow("--exec", "ls").Fails(1, "no exec allowlist")
	s := w.Start("--exec", "ls", "--exec", "~/tools", "--exec", "~/script")
	s.Said().Says("only the programs on its allowlist", "without its interpreter", "--exec /usr/bin/env --exec /usr/bin/perl")
	for _, run := range s.Profiles() {
		run("ls && ~/tools/tool version").OK()
		for _, program := range []string{"/usr/bin/true", "./copy version", "~/script", "cat /dev/null"} {
			run(program).Refused()
		}
	}
	s.Allow("--exec", "cat").OK().Says("can now run")
	s.Command("cat /dev/null").OK()
	s.Floor("cat /dev/null").Refused()
	s.Revoke("--exec", "cat").OK()
	s.Command("cat /dev/null").Refused()

	w.Write("~/.nd7/config.yaml", "exec: []\n")
	w.Run("echo the shell runs").OK()
	w.Run("ls").Refused()
}
