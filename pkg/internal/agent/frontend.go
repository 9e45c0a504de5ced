package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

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

// AddFrontEnd writes a front end, and returns its path. It is alone in its directory, and has
// the name of the session's shell, by which agents choose their syntax.
func (l *Launch) AddFrontEnd(f FrontEnd) string {
	s := l.session
	bash, err := findBash(s.Shell)
	l.err = cmp.Or(l.err, err)
	options := slices.Concat(f.Options, []string{"-c"})
	// With -p, bash reads no start-up file, and passes exported functions on unread.
	script := "#!" + bash + " -p\n" + fmt.Sprintf(frontEndScript, strings.Join(f.Prelude, "\n"), cmp.Or(f.Unless, "false"),
		shellword.Quote(s.Exit), shellword.Quote(s.Shell), shellword.Quote(strings.Join(options, " ")), len(options)+1, l.execCommand())
	return l.addProgram(filepath.Join("shell", filepath.Base(s.Shell)), script)
}

// execCommand returns the words with which the front end replaces itself. If the user exports
// their shell's options, bash puts its own in those variables, and does not let a script change them.
func (l *Launch) execCommand() string {
	const env = "/usr/bin/env"
	var exported []string
	for _, name := range []string{"SHELLOPTS", "BASHOPTS"} {
		if value := l.session.Env.Get(name); value != "" {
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
	return "", errors.New("cannot find bash: install it")
}

// Restore returns the shell command that gives a variable a value, or unsets it for "".
func Restore(name, value string) string {
	if value == "" {
		return "unset " + name
	}
	return "export " + name + "=" + shellword.Quote(value)
}
