package cli

import (
	"bytes"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// fakeSecurity prints its name, its arguments and its input, and ends as the file status in its directory says.
const fakeSecurity = `#!/bin/sh
printf %s "${0##*/}"
printf ' [%s]' "$@"
[ "$1" != -i ] || /bin/cat
printf 'its error' >&2
exit "$(/bin/cat "${0%/*}/status")"
`

// claudeOnAMac starts what Claude Code would get on a Mac, and returns a function that runs a shell line as it would.
// The tool that nd7 run calls is named outside, and the one that the session calls is named confined.
func claudeOnAMac(t *testing.T, env ...string) func(line, input, status string) (string, int) {
	t.Helper()
	must := controltest.Must
	m := controltest.Installation(t, policy.Darwin).Machine
	m.Env = append([]string{"PATH=/usr/bin:/bin"}, env...)
	self, err := exec.LookPath("nd7")
	must(t, err)
	invocation, err := registry.Default().Prepare(m.AgentHost(), []string{"claude"}, nil)
	must(t, err)
	plan, err := compile.Build(m, compile.Options{Agent: invocation})
	must(t, err)
	shared := agent.SharedDir{Outside: m.Dir, Inside: m.Dir}
	l, err := invocation.Launch(agent.Session{Policy: &plan.Policy, Env: plan.Env, Self: self, Exit: m.Exit, Shell: "/bin/sh", Shared: shared, Temp: m.Dir})
	must(t, err)
	outside, confined := filepath.Join(m.Home, "outside"), filepath.Join(m.Home, "confined")
	must(t, os.WriteFile(outside, []byte(fakeSecurity), 0o700))
	must(t, os.WriteFile(confined, []byte(fakeSecurity), 0o700))
	frontEnd := filepath.Join(m.Dir, "login", "security")
	script, err := os.ReadFile(frontEnd)
	must(t, err)
	must(t, os.WriteFile(frontEnd, bytes.Replace(script, []byte(keychain.Program), []byte(confined), 1), 0o700))
	l.Keychain.Program = outside
	server, err := l.Keychain.Serve(filepath.Join(m.Dir, agent.KeychainSocket), os.Getpid())
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return func(line, input, status string) (string, int) {
		must(t, os.WriteFile(filepath.Join(m.Home, "status"), []byte(status), 0o600))
		// The test ends unless security is the front end, so that a Mac's own keychain is never reached.
		cmd := exec.Command("/bin/sh", "-c", `[ "$(command -v security)" = "$0" ] && `+line, frontEnd)
		var stderr strings.Builder
		cmd.Env, cmd.Stdin, cmd.Stderr = l.Env, strings.NewReader(input), &stderr
		out, _ := cmd.Output()
		if stderr.String() != "its error" {
			t.Errorf("%.200s: the standard error is %q", line, stderr.String())
		}
		return string(out), cmd.ProcessState.ExitCode()
	}
}

// The calls are those of the darwin builds of Claude Code 2.1.
func TestClaudeCodeKeepsItsLoginWithTheKeychainClosed(t *testing.T) {
	security := claudeOnAMac(t, "USER=me")
	long := hex.EncodeToString(bytes.Repeat([]byte("x"), 9000))
	written := func(service string) string {
		return `outside [-i]"add-generic-password" "-U" "-X" "7b7d" "-a" "me" "-s" "` + service + "\" \n"
	}
	write := func(service string) string { return `add-generic-password -U -a "me" -s "` + service + `" -X "7b7d"` }
	for _, c := range []struct{ line, input, want string }{
		{`security find-generic-password -a "me" -w -s "Claude Code-credentials"`, "", "outside [find-generic-password] [-w] [-a] [me] [-s] [Claude Code-credentials]"},
		{`security find-generic-password -a "me" -w -s "Claude Code"`, "", "outside [find-generic-password] [-w] [-a] [me] [-s] [Claude Code]"},
		{`security delete-generic-password -a me -s "Claude Code"`, "", "outside [delete-generic-password] [-a] [me] [-s] [Claude Code]"},
		{`security show-keychain-info`, "", "outside [show-keychain-info]"},
		{`security -i`, write("Claude Code-credentials") + "\n", written("Claude Code-credentials")},
		{`security -i`, write("Claude Code-device-keys") + "\n", written("Claude Code-device-keys")},
		{`security -i`, write("Claude Code-doctor-probe") + "\n", written("Claude Code-doctor-probe")},
		{`security add-generic-password -U -a me -s "Claude Code-credentials" -X ` + long, "", "outside [add-generic-password] [-U] [-X] [" + long + "] [-a] [me] [-s] [Claude Code-credentials]"},
		// Before a refresh it asks which keychain has its login, and tries to write there.
		{`security find-generic-password -a me -s "Claude Code-credentials"`, "", "outside [find-generic-password] [-a] [me] [-s] [Claude Code-credentials]"},
		{`security -i`, write("Claude Code-write-check") + ` "/Users/me/Library/Keychains/login.keychain-db"` + "\n", written("Claude Code-write-check")},
	} {
		// It tells a missing item by 44, and a locked keychain by 36.
		for status, code := range map[string]int{"0": 0, "44": 44, "36": 36} {
			if got, gotCode := security(c.line, c.input, status); got != c.want || gotCode != code {
				t.Errorf("%.200s %s\ngot  %.200q, %d\nwant %.200q, %d", c.line, c.input, got, gotCode, c.want, code)
			}
		}
	}
}

func TestAnyOtherUseOfSecurityStaysConfined(t *testing.T) {
	security := claudeOnAMac(t, "USER=me")
	const own = `add-generic-password -U -a "me" -s "Claude Code-credentials" -X "7b7d"`
	for _, line := range []string{
		`find-generic-password -s gh:github.com -wa me`,
		`find-generic-password -a me -w -s gh:github.com`,
		`find-generic-password -a you -w -s "Claude Code-credentials"`,
		`find-generic-password -w -s "Claude Code-credentials"`,
		`find-generic-password -a me -w -s "Claude Code-credentials-0a1b2c3d"`,
		`find-generic-password -a me -w -s "Claude Code-code-host-tokens"`,
		`find-generic-password -a me -w -s "Claude Code" other.keychain`,
		`find-internet-password -a me -w -s "Claude Code"`,
		`dump-keychain -d`, `show-keychain-info other.keychain`, `--help`, ``,
		own + ` -A`, own + ` -T /bin/sh`, own + ` other.keychain`,
	} {
		if got, code := security("security "+line, "", "50"); !strings.HasPrefix(got, "confined [") || code != 50 {
			t.Errorf("%s gave %q, %d", line, got, code)
		}
	}
	for _, input := range []string{own + "\ndump-keychain\n", own + " -A\n", own, "help\n" + own + "\n", ""} {
		if got, _ := security("security -i", input, "0"); got != "confined [-i]"+input {
			t.Errorf("%q gave %q", input, got)
		}
	}
}

func TestOnlyTheLoginOfTheUsersConfigDirectoryIsServed(t *testing.T) {
	// The hash is the beginning of the SHA-256 of "/Users/me/café", with the é composed.
	const plain, hashed = `-a me -s "Claude Code-credentials"`, `-a me -s "Claude Code-credentials-12e72a48"`
	for _, c := range []struct{ env, served, confined string }{
		{"USER=me CLAUDE_CONFIG_DIR=/Users/me/cafe\u0301", hashed, plain},
		{"USER=me CLAUDE_CONFIG_DIR=/Users/me/caf\u00e9 CLAUDE_SECURESTORAGE_CONFIG_DIR=", plain, hashed},
		{"USER=me CLAUDE_SECURESTORAGE_CONFIG_DIR=/Users/me/caf\u00e9", hashed, plain},
		{"USER=me@corp", `-a claude-code-user -s "Claude Code"`, `-a me@corp -s "Claude Code"`},
	} {
		security := claudeOnAMac(t, strings.Fields(c.env)...)
		for item, want := range map[string]string{c.served: "outside", c.confined: "confined"} {
			if got, _ := security("security find-generic-password -w "+item, "", "0"); !strings.HasPrefix(got, want) {
				t.Errorf("with %s, %s gave %q", c.env, item, got)
			}
		}
	}
}
