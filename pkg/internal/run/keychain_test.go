package run

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// macAgent is macRun with an agent that is ready to start. settings is the user's settings.json, or "".
func macAgent(t *testing.T, name, settings string, grants ...grant.Grant) *run {
	t.Helper()
	r := macRun(t, compile.Options{Layers: []compile.Layer{{Source: policy.FromFlag, Grants: grants}}})
	r.recorder = &hint.Recorder{Machine: r.Host.Machine, Record: r.session.Record}
	if settings != "" {
		must(t, os.WriteFile(r.Host.Abs("~/.claude/settings.json"), []byte(settings), 0o600))
	}
	var err error
	r.program.agent, err = registry.Named(name).Prepare(r.Host.AgentHost(), []string{name}, nil)
	must(t, err)
	must(t, r.launchAgent())
	return r
}

func TestTheKeychainsFrontEndWorksUnderAnAllowlist(t *testing.T) {
	r := macAgent(t, "claude", "", grant.Of(grant.Exec, "/bin/sh")...)
	p := r.withOwnFiles(r.plan.Policy)
	frontEnd := filepath.Join(r.shared.Inside, "login", "security")
	for a, want := range map[policy.Action]bool{
		{Op: policy.OpExec, Path: frontEnd}:                                                true,
		{Op: policy.OpExec, Path: keychain.Program}:                                        true,
		{Op: policy.OpExec, Path: "/usr/bin/curl"}:                                         false,
		{Op: policy.OpConnect, Path: filepath.Join(r.shared.Inside, agent.KeychainSocket)}: true,
	} {
		if d := p.Decide(policy.Floor, a); d.Allowed != want {
			t.Errorf("%+v: %s", a, d.Reason)
		}
	}
}

func TestTheFrontEndStaysFirstOnAPathFromSettings(t *testing.T) {
	r := macAgent(t, "claude", `{"env": {"PATH": "/mine"}}`)
	text := r.program.launch.Line.Last("--settings")
	if data, err := os.ReadFile(text); err == nil {
		text = string(data)
	}
	if !strings.Contains(text, `"PATH":"`+r.shared.Inside+`/login:/mine"`) || strings.Contains(r.program.Env.Get("PATH"), "/mine") {
		t.Errorf("the settings are %s, and PATH is %s", text, r.program.Env.Get("PATH"))
	}
}

func TestAnAgentThatEndsEarlyNamesTheKeychainPreset(t *testing.T) {
	r := macAgent(t, "claude", "")
	if got := r.keychainAdvice(1); len(got) != 1 || got[0].Hints[0] != "nd7 run --preset keychain claude 'a b'" {
		t.Errorf("got %+v", got)
	}
	if got := append(r.keychainAdvice(0), r.keychainAdvice(130)...); len(got) > 0 {
		t.Errorf("a success or an interrupt gave %+v", got)
	}
	if got := fmt.Sprint(r.summary().Hints); !strings.Contains(got, "--preset keychain") {
		t.Errorf("the summary is %s", got)
	}
	r.program.agent = nil
	before := r.keychainAdvice(1)
	r.recorder.Denied(policy.Action{Op: policy.OpLookup, Service: keychain.Service})
	if after := r.keychainAdvice(1); len(before) != 0 || len(after) != 1 {
		t.Errorf("another program gave %+v, and after a denial %+v", before, after)
	}
}

func TestAnOpenKeychainNeedsNoFrontEnd(t *testing.T) {
	for _, g := range []grant.Grant{{Kind: grant.Preset, Value: "keychain"}, {Kind: grant.Without, Value: "all"}} {
		r := macAgent(t, "claude", "", g)
		if r.program.launch.Keychain != nil || r.keychainLine() != "" || r.keychainAdvice(1) != nil {
			t.Errorf("%s leaves the keychain closed", g)
		}
	}
}

func TestCodexGetsTheRootsAsAFileWhileTheKeychainIsClosed(t *testing.T) {
	closed, open := macAgent(t, "codex", ""), macAgent(t, "codex", "", grant.Of(grant.Preset, "keychain")...)
	if closed.program.Env.Get("SSL_CERT_FILE") != "/etc/ssl/cert.pem" || open.program.Env.Get("SSL_CERT_FILE") != "" {
		t.Errorf("closed: %q\nopen: %q", closed.program.Env, open.program.Env)
	}
}
