package doctor

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// scriptRunner is selftest.Fixture.Script.
type scriptRunner func(flags, script string, server *keychain.Server) (output string, err error)

// trialItem is the account and the service of the item that doctor makes.
const trialItem = "nd7-doctor"

// keychainChecks tries the keychain's rules on a keychain of its own, in a scratch home. Each call names that
// keychain, so the user's are not touched. It is unlocked and its item trusts the tool, so nothing prompts.
func keychainChecks(tools Tools, home string, inSession scriptRunner) []Check {
	const (
		name    = "keychain"
		withAll = "--preset " + keychain.Preset
	)
	file := filepath.Join(home, "Library/Keychains/nd7-doctor.keychain-db")
	value, renewed := rand.Text(), rand.Text()
	item := func(command string, options ...string) []string {
		return append([]string{command, "-a", trialItem, "-s", trialItem}, options...)
	}
	find := item("find-generic-password", "-w", file)
	_, err := tools.Output(keychain.Program, "create-keychain", "-p", rand.Text(), file)
	if err == nil {
		defer func() { _, _ = tools.Output(keychain.Program, "delete-keychain", file) }() // The file goes with the scratch home anyway.
		_, err = tools.Output(keychain.Program, item("add-generic-password", "-w", value, file)...)
	}
	if err == nil {
		_, err = tools.Output(keychain.Program, find...)
	}
	if err != nil {
		return []Check{problem(name, Warn, fmt.Errorf("cannot make a keychain to try the rules on: %w", err), reportFix)}
	}
	direct := func(args ...string) string { return keychain.Program + " " + shellword.Join(args...) + "\n" }
	write := func(text string) []string {
		return item("add-generic-password", "-U", "-X", hex.EncodeToString([]byte(text)))
	}
	server := &keychain.Server{
		Items:   keychain.Items{Account: trialItem, Services: regexp.MustCompile("^" + trialItem + "$")},
		Program: keychain.Program, Home: home, File: file,
	}
	var checks []Check
	for _, row := range []struct {
		// holds is the check if all is well. The script then prints text, or does not if absent is true.
		holds         Check
		flags, script string
		server        *keychain.Server
		text          string
		absent        bool
		otherwise     Status
		fix           string
	}{{
		// The file is readable, so that only the rule for the service can refuse.
		holds: ok(name, "a session cannot read an item"),
		flags: "--read ~/Library/Keychains --write ~/Library/Keychains", script: direct(find...),
		text: value, absent: true, otherwise: Fail, fix: reportFix,
	}, {
		holds: ok("keychain preset", "%s lets a session change an item and read it", withAll),
		flags: withAll, script: direct(append(write(value+"2"), file)...) + direct(find...),
		text: value + "2", otherwise: Warn, fix: reportFix,
	}, {
		holds:  ok("keychain login", "an agent can renew its own login and read it"),
		script: "echo " + shellword.Join(write(renewed)...) + " | security -i\nsecurity " + shellword.Join(item("find-generic-password", "-w")...), server: server,
		text: renewed, otherwise: Fail, fix: "nd7 run " + withAll + " claude",
	}, {
		holds:  ok("TLS roots", "a program can list the system's roots with the keychain closed"),
		script: direct("dump-trust-settings", "-s"),
		text:   "Cert 0:", otherwise: Warn, fix: "nd7 allow " + withAll + "  # if a TLS check fails",
	}} {
		switch output, err := inSession(row.flags, row.script, row.server); {
		case err != nil:
			checks = append(checks, problem(row.holds.Name, row.otherwise, err, reportFix))
		case strings.Contains(output, row.text) == row.absent:
			checks = append(checks, Check{row.holds.Name, row.otherwise, fmt.Sprintf("it is not true that %s: %.200q", row.holds.Detail, output), row.fix})
		default:
			checks = append(checks, row.holds)
		}
	}
	return checks
}
