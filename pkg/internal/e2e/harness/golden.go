package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/jsonmatch"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// RunGolden runs the scripts in the directory testdata/script of some files, which pin the JSON,
// flags and exit codes of the release. The binaries in bin must have been built with the testseams tag.
func RunGolden(t *testing.T, files fs.FS, bin string) {
	dir := t.TempDir()
	testdata, err := fs.Sub(files, "testdata")
	if err == nil {
		err = os.CopyFS(dir, testdata)
	}
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join(dir, "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			w := NewIn(env.T().(testing.TB), Work(fmt.Sprint(os.Getuid())))
			w.UseBinaries(bin)
			env.Cd = w.Project
			env.Vars = append(slices.Clone(w.Env), "WORK="+env.WorkDir, "BIN="+bin, "GOOS="+runtime.GOOS,
				"FIXTURES="+filepath.Join(dir, Release))
			env.Values[scriptKey{}] = &script{w: w}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   scriptCommand(2, (*script).exits),
			"flags":   scriptCommand(2, (*script).flags),
			"golden":  scriptCommand(1, (*script).golden),
			"start":   scriptCommand(0, (*script).start),
			"inside":  scriptCommand(2, (*script).inside),
			"end":     scriptCommand(0, (*script).end),
			"restore": scriptCommand(1, (*script).restore),
		},
	})
}

type scriptKey struct{}

// script is the state of one running script. Its methods are the commands that
// scripts have besides those of testscript.
type script struct {
	w       *Workspace
	session *Session
}

func scriptCommand(minArgs int, run func(*script, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < minArgs {
			ts.Fatalf("this command needs at least %d arguments, and cannot be negated", minArgs)
		}
		run(ts.Value(scriptKey{}).(*script), ts, args)
	}
}

// exits CODE[,CODE] PROGRAM [ARG...] runs a program and checks its exit code.
func (*script) exits(ts *testscript.TestScript, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if !slices.Contains(strings.Split(args[0], ","), strconv.Itoa(code)) {
		ts.Fatalf("%s exited %d, want %s", strings.Join(args[1:], " "), code, args[0])
	}
}

// flags COMMAND FLAG... checks that a command accepts each flag. One written as
// --name=value must require a value, and any other must not. With --help, nd7
// parses the flags and does nothing else.
func (s *script) flags(ts *testscript.TestScript, args []string) {
	expect := func(code string, flags ...string) {
		s.exits(ts, slices.Concat([]string{code, "nd7"}, strings.Fields(args[0]), []string{"--help"}, flags))
	}
	expect("2", "--no-such-flag")
	for _, flag := range args[1:] {
		name, value, takesValue := strings.Cut(flag, "=")
		if takesValue {
			expect("0", name, value)
			expect("2", name)
		} else {
			expect("0", name)
			expect("0", name+"=true")
		}
	}
}

var variable = regexp.MustCompile(`<[A-Z]+>`)

// golden FILE matches the last standard output against a jsonmatch pattern, in
// which <NAME> is replaced by the value of the environment variable NAME.
func (*script) golden(ts *testscript.TestScript, args []string) {
	file := args[0]
	if !filepath.IsAbs(file) {
		file = filepath.Join(ts.Getenv("WORK"), file)
	}
	pattern := variable.ReplaceAllStringFunc(ts.ReadFile(file), func(name string) string {
		return ts.Getenv(strings.Trim(name, "<>"))
	})
	ts.Check(jsonmatch.Match([]byte(pattern), []byte(ts.ReadFile("stdout"))))
}

// start [FLAG...] starts a session and sets $PID.
func (s *script) start(ts *testscript.TestScript, args []string) {
	s.session = s.w.Start(args...)
	ts.Setenv("PID", s.session.PID)
}

// inside CODE SCRIPT runs a shell script under the session's floor, and checks its exit code.
func (s *script) inside(ts *testscript.TestScript, args []string) {
	r := s.session.Floor(args[1])
	fmt.Fprint(ts.Stdout(), r.Out)
	if strconv.Itoa(r.Code) != args[0] {
		ts.Fatalf("it exited %d, want %s", r.Code, args[0])
	}
}

// end ends the session.
func (s *script) end(*testscript.TestScript, []string) { s.session.End().OK() }

var recordOwner = regexp.MustCompile(`"pid":\d+,"start":\d+`)

// restore FILE installs a session record of the release and sets $PID. Only the
// record's owner is changed, to a running process, so that it is not stale.
func (s *script) restore(ts *testscript.TestScript, args []string) {
	record, err := os.ReadFile(filepath.Join(ts.Getenv("FIXTURES"), args[0]))
	ts.Check(err)
	owner, err := proc.Lookup(s.w.Background("sleep", "600"))
	ts.Check(err)
	record = recordOwner.ReplaceAll(record, fmt.Appendf(nil, `"pid":%d,"start":%d`, owner.PID, owner.Start))
	s.w.Write(fmt.Sprintf("~/.nd7/sessions/%d/record.json", owner.PID), string(record))
	ts.Setenv("PID", strconv.Itoa(owner.PID))
}
