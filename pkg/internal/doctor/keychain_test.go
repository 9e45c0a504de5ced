package doctor

import (
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
)

// macKeychain is a Mac with one item, and sessions that reach it as some switches say.
type macKeychain struct {
	calls                               [][]string
	value                               string
	leaks, presetFails, unserved, roots bool
}

func (m *macKeychain) Output(_ string, args ...string) (string, error) {
	m.calls = append(m.calls, args)
	if args[0] == "add-generic-password" {
		m.value = args[slices.Index(args, "-w")+1]
	}
	return "", nil
}

func (m *macKeychain) script(flags, script string, server *keychain.Server) (string, error) {
	if strings.Contains(script, "dump-trust-settings") && m.roots {
		return "Number of trusted certs = 1\nCert 0: Made-up Root\n", nil
	}
	reaches := m.leaks || (flags == "--preset keychain" && !m.presetFails) || (server != nil && !m.unserved)
	if !reaches {
		return "security: SecKeychainSearchCopyNext: The specified item could not be found in the keychain.\n", nil
	}
	if written := regexp.MustCompile(`-X (\w+)`).FindStringSubmatch(script); written != nil {
		value, err := hex.DecodeString(written[1])
		return string(value), err
	}
	return m.value, nil
}

func TestKeychainChecks(t *testing.T) {
	for _, c := range []struct {
		mac  macKeychain
		want []Status
	}{
		{macKeychain{roots: true}, []Status{OK, OK, OK, OK}},
		{macKeychain{roots: true, leaks: true}, []Status{Fail, OK, OK, OK}},
		{macKeychain{roots: true, presetFails: true}, []Status{OK, Warn, OK, OK}},
		{macKeychain{roots: true, unserved: true}, []Status{OK, OK, Fail, OK}},
		{macKeychain{}, []Status{OK, OK, OK, Warn}},
	} {
		var got []Status
		for _, check := range keychainChecks(&c.mac, "/scratch", c.mac.script) {
			got = append(got, check.Status)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.mac, got, c.want)
		}
		for _, call := range c.mac.calls {
			if !strings.HasPrefix(call[len(call)-1], "/scratch/") {
				t.Errorf("%q would reach the user's keychain", call)
			}
		}
		if last := c.mac.calls[len(c.mac.calls)-1]; last[0] != "delete-keychain" {
			t.Errorf("the last call is %q", last)
		}
	}
}

func TestASessionThatDoesNotStartProvesNoRefusal(t *testing.T) {
	broken := func(string, string, *keychain.Server) (string, error) { return "", errors.New("no session") }
	if got := keychainChecks(&macKeychain{}, "/scratch", broken)[0]; got.Status != Fail {
		t.Errorf("got %+v", got)
	}
}
