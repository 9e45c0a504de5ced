package run

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// serveKeychain answers the agent's requests for its own items.
func (r *run) serveKeychain() error {
	server := r.program.launch.Keychain
	if server == nil {
		return nil
	}
	l, err := server.Serve(filepath.Join(r.shared.Outside, agent.KeychainSocket), r.session.PID)
	if err != nil {
		return fmt.Errorf("cannot serve the login of %s: %w", r.program.agent.Spec.Title, err)
	}
	r.atEnd(func() { _ = l.Close() })
	return nil
}

// keychainLine is the keychain's part of the summary, or "".
func (r *run) keychainLine() string {
	if !keychain.Closed(&r.plan.Policy, policy.Floor) {
		return ""
	}
	state := "closed"
	if r.program.launch.Keychain != nil {
		state = "closed, but for the login of " + r.program.agent.Spec.Title
	}
	return state + "; a sign-in or TLS check that fails may need --preset " + keychain.Preset
}

// keychainAdvice names the preset if the program may have failed for want of the keychain: the
// kernel has refused it the keychain, or it is an agent and has ended before it could do much.
func (r *run) keychainAdvice(code int) []ui.Note {
	const firstSignal = 129
	record, err := r.session.Record()
	if err != nil || code == 0 || code >= firstSignal || !keychain.Closed(&record.Policy, policy.Floor) {
		return nil
	}
	early := r.program.agent != nil && time.Since(record.Began) < time.Minute
	if !early && !r.recorder.KeychainRefused() {
		return nil
	}
	again := append([]string{"nd7", "run"}, r.Flags...)
	again = append(append(again, "--preset", keychain.Preset), r.Args...)
	return []ui.Note{ui.Notef("the keychain was closed; if that made a sign-in or a TLS check fail, open it with").Hint(shellword.Join(again...))}
}
