package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// FrontEnd is the program that an agent starts as its shell. It hands each script to nd7-exec.
// The agent has by then applied its own rules to the command as the model wrote it.
type FrontEnd struct {
	// Prelude is the lines of bash that run first. They undo what led the agent here.
	Prelude []string
	// Options are those that the agent puts before -c, and that `nd7-exec -c` implies.
	Options []string
	// Unless is a condition in bash under which a script is no command of the model's, and stays under the floor. It may be "".
	Unless string
}

// frontEndScript leaves a shell that is given no script under the floor, and keeps any other option, such as -l.
const frontEndScript = `%[1]s
if %[2]s; then
	%[7]s %[4]s "$@"
fi
if [ $# = %[6]d ] && [ "${*:1:$#-1}" = %[5]s ]; then
	%[7]s %[3]s -c "${!#}"
fi
case " $* " in
*' -c '* | *' -lc '*) ;;
*) %[7]s %[4]s "$@" ;;
esac
nd7_script=exec nd7_quote=\'\"\'\"\'
for nd7_word in %[4]s "$@"; do
	nd7_word=${nd7_word//\'/$nd7_quote}
	nd7_script+=" '$nd7_word'"
done
%[7]s %[3]s -c "$nd7_script"
`

// LeavePath is the prelude of a front end that the agent finds on PATH. It takes its directory off again.
// bash 3.2 cannot have a slash in the pattern itself.
const LeavePath = `nd7_dir=${0%/*}:
PATH=${PATH/"$nd7_dir"}`

// Install writes the front end, and returns its path. It is alone in its directory, and has
// the name of the session's shell, by which agents choose their syntax.
func (f FrontEnd) Install(s Session, l *Launch) (string, error) {
	bash, err := findBash(s.Shell)
	if err != nil {
		return "", err
	}
	unless := f.Unless
	if unless == "" {
		unless = "false"
	}
	options := slices.Concat(f.Options, []string{"-c"})
	// With -p, bash reads no start-up file, and passes exported functions on unread.
	script := "#!" + bash + " -p\n" + fmt.Sprintf(frontEndScript, strings.Join(f.Prelude, "\n"), unless,
		shellword.Quote(s.Exit), shellword.Quote(s.Shell), shellword.Quote(strings.Join(options, " ")), len(options)+1, execCommand(s, l))
	return s.AddProgram(l, filepath.Join("shell", filepath.Base(s.Shell)), script)
}

// execCommand returns the words with which the front end replaces itself. If the user exports
// their shell's options, bash puts its own in those variables, and does not let a script change them.
func execCommand(s Session, l *Launch) string {
	const env = "/usr/bin/env"
	var exported []string
	for _, name := range []string{"SHELLOPTS", "BASHOPTS"} {
		if value := s.Env.Get(name); value != "" {
			exported = append(exported, name+"="+value)
		}
	}
	if exported == nil {
		return "exec"
	}
	l.Programs = append(l.Programs, env)
	return "exec " + env + " " + shellword.Join(exported...)
}

// findBash prefers the system's, whose path fits in a script's first line.
func findBash(shell string) (string, error) {
	for _, name := range []string{"/bin/bash", shell, "bash"} {
		if found, err := exec.LookPath(name); err == nil && filepath.IsAbs(found) && filepath.Base(found) == "bash" {
			return found, nil
		}
	}
	return "", errors.New("cannot find bash, through which nd7 routes an agent's commands: install it")
}

// Restore returns the shell command that gives a variable a value, or unsets it for "".
func Restore(name, value string) string {
	if value == "" {
		return "unset " + name
	}
	return "export " + name + "=" + shellword.Quote(value)
}

// AddFile writes a file in the shared directory, where the session can read it and cannot change it. It returns the path inside.
func (s Session) AddFile(l *Launch, name, content string) (string, error) {
	return s.add(l, name, content, 0o600)
}

// AddProgram is AddFile for a script, which any exec allowlist then has.
func (s Session) AddProgram(l *Launch, name, script string) (string, error) {
	path, err := s.add(l, name, script, 0o700)
	l.Programs = append(l.Programs, path)
	return path, err
}

func (s Session) add(l *Launch, name, content string, mode fs.FileMode) (string, error) {
	top, _, _ := strings.Cut(name, "/")
	l.Protected = append(l.Protected, filepath.Join(s.Shared.Inside, top))
	outside := filepath.Join(s.Shared.Outside, name)
	if err := os.MkdirAll(filepath.Dir(outside), 0o700); err != nil {
		return "", err
	}
	return filepath.Join(s.Shared.Inside, name), safefile.Write(outside, []byte(content), mode)
}
