package secret

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
)

// Login is one value of a secret. It is kept only in memory.
type Login struct {
	// Hosts have the form HOST:PORT.
	Hosts []string
	// Username is set if Value is a password, which is sent by Basic authentication.
	Username, Value string
	// Placeholder is what the session has in place of Value.
	Placeholder string
	// Variables get the placeholder. Registry is the part of an .npmrc key before the colon, or "".
	Variables []string
	Registry  string
	// AWS is the rest of a profile, whose secret key is Value. It is nil for any other secret.
	AWS *AWSLogin
}

// String keeps a value out of any message.
func (l Login) String() string { return "the login for " + strings.Join(l.Hosts, ", ") }

// Sources is the user's own configuration.
type Sources struct {
	// Env has only those directories on its PATH that no session can write.
	Env environ.Env
	// Writable, unless it is nil, reports whether a session can change what a path leads to.
	Writable func(path string) bool
	// Npmrc is the user's file.
	Npmrc string
	// AWS has the user's files of profiles.
	AWS AWSFiles
	// Commands holds the config's shell commands, by Key.
	Commands map[string]string
	// Detached keeps a program from asking on the terminal, which an agent has.
	Detached bool
}

// Timeout is how long a program may take to print a secret. A password manager may wait for the user.
const Timeout = 90 * time.Second

// Read returns a secret's logins. An error says where it has looked, and never holds a value or a program's output.
func (from Sources) Read(s Spec) ([]Login, error) {
	logins, err := from.read(s)
	if err != nil {
		return nil, fmt.Errorf("the secret %s was not found: %w", s.Name, err)
	}
	for i, l := range logins {
		if strings.ContainsFunc(l.Username+l.Value, unicode.IsControl) {
			return nil, fmt.Errorf("the secret %s has a line break or another control character, so it cannot go in a header", s.Name)
		}
		logins[i].Placeholder = cmp.Or(l.Placeholder, placeholder(s.Base+l.Registry, l.Value))
	}
	return logins, nil
}

func (from Sources) read(s Spec) ([]Login, error) {
	if s.Base == NPM {
		return from.readNPM()
	}
	if s.Profile != "" {
		return from.readAWS(s)
	}
	login := Login{Hosts: s.Hosts, Variables: s.Variables}
	if command, ok := from.Commands[s.Key]; ok {
		var err error
		login.Value, err = from.runConfigured(command)
		return []Login{login}, err
	}
	var looked []string
	for _, name := range s.Variables {
		login.Value = strings.TrimSpace(from.Env.Get(name))
		if login.Value != "" {
			return []Login{login}, nil
		}
		looked = append(looked, name+" is not set")
	}
	if len(s.Command) > 0 {
		out, err := from.run("", s.Command...)
		login.Value = strings.TrimSpace(out)
		if err == nil && login.Value != "" {
			return []Login{login}, nil
		}
		looked = append(looked, fmt.Sprintf("`%s` %v", shellword.Join(s.Command...), cmp.Or(err, errSilent)))
	}
	if len(s.Git) > 0 {
		user, password, err := from.askGit(s.Git[0])
		login.Value = password
		if s.GitUser == "" {
			login.Username = user
		}
		if err == nil {
			return []Login{login}, nil
		}
		looked = append(looked, err.Error())
	}
	return nil, errors.New(strings.Join(append(looked, "the config's secret_commands has no "+s.Key), "; "))
}

var errSilent = errors.New("printed nothing")

// runConfigured takes the first line, since password managers print notes after it.
func (from Sources) runConfigured(command string) (string, error) {
	out, err := from.run("", "/bin/sh", "-c", command)
	line, _, _ := strings.Cut(out, "\n")
	line = strings.TrimSpace(line)
	if err != nil || line == "" {
		return "", fmt.Errorf("its command in the config's secret_commands %w; run it yourself to see why", cmp.Or(err, errSilent))
	}
	return line, nil
}

func (from Sources) askGit(address string) (user, password string, err error) {
	// An empty GIT_ASKPASS also switches off the program of core.askPass and SSH_ASKPASS.
	from.Env = from.Env.With("GIT_TERMINAL_PROMPT", "0").With("GIT_ASKPASS", "").Without("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")
	out, _ := from.run("protocol=https\nhost="+Short(address)+"\n\n", "git", "credential", "fill")
	fields := environ.Env(strings.Split(out, "\n"))
	user, password = fields.Get("username"), fields.Get("password")
	if user == "" && password == "" {
		return "", "", fmt.Errorf("the credential helper in your global git config has no login for https://%s", Short(address))
	}
	return user, password, nil
}

// run starts a program in the root directory, so that it reads no project's configuration.
func (from Sources) run(input string, args ...string) (string, error) {
	path := Find(from.Env, args[0])
	if path == "" {
		return "", errors.New("is not on PATH")
	}
	if from.Writable != nil && from.Writable(path) {
		return "", fmt.Errorf("was not run, because the session can change %s", path)
	}
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	cmd := tool.Command(ctx, from.Env.With("PWD", "/"), path, args[1:]...)
	cmd.Dir = "/"
	cmd.Stdin = strings.NewReader(input)
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: from.Detached}
	out, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("did not finish within %v", Timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // That error is about a daemon which it has started.
		return "", fmt.Errorf("failed (%s)", err.Error())
	}
	return string(out), nil
}

// Find returns the path of a program on an environment's PATH, or "".
func Find(env environ.Env, program string) string {
	if filepath.IsAbs(program) {
		return program
	}
	for _, dir := range filepath.SplitList(env.Get("PATH")) {
		path := filepath.Join(dir, program)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path
		}
	}
	return ""
}

// prefixes are those by which programs recognise a kind of token, the longest of a family first.
var prefixes = []string{"github_pat_", "ghp_", "gho_", "ghu_", "ghs_", "glpat-", "npm_", "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-", "sk_live_", "sk_test_", "xoxb-", "xoxp-", "hf_", "pypi-"}

// placeholder has the value's well-known prefix and its length, or more if that is short. The rest depends only on the
// name, so it is the same in each session, and a program that remembers a key's approval asks once.
func placeholder(name, value string) string {
	const shortest = 24
	prefix := ""
	if i := slices.IndexFunc(prefixes, func(p string) bool { return strings.HasPrefix(value, p) }); i >= 0 {
		prefix = prefixes[i]
	}
	size := max(len(value)-len(prefix), shortest)
	filler := fmt.Sprintf("nd7%x", sha256.Sum256([]byte(name)))
	return prefix + strings.Repeat(filler, size/len(filler)+1)[:size]
}
