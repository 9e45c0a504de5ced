package compile

import (
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/keychain"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// agentNeedsKeychain reports whether the session's agent can get at its logins only through the Security framework.
func (b *builder) agentNeedsKeychain() bool {
	return b.System == policy.Darwin && b.needs.Keychain != ""
}

// withdraw takes away the Mach services of the core rules that a preset names.
// The profile denies by default, and Apple's system.sb allows none of the keychain's services, so no deny is needed.
func (b *builder) withdraw(p preset.Preset) {
	for _, rules := range p.For(b.System) {
		b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool {
			return r.Source == policy.FromCore && slices.Contains(rules.Withdraw, r.Service)
		})
	}
}

// warnOfOpenKeychain says so if the agent keeps the keychain.
func (b *builder) warnOfOpenKeychain() {
	if b.agentNeedsKeychain() && slices.Contains(b.Policy.Presets, keychain.Preset) {
		b.Warnings = append(b.Warnings, ui.Notef("the keychain stays open, because %s keeps %s there, so its commands can read gh's and git's logins too; --without %s closes it",
			b.stateOwner().Title, b.needs.Keychain, keychain.Preset))
	}
}

// warnOfClosedKeychain names the flag that some presets need on a Mac, where their logins are seldom in files.
func (b *builder) warnOfClosedKeychain(names []string) {
	for _, name := range names {
		if p, _ := preset.Get(name); p.InKeychain && keychain.Closed(&b.Policy, policy.Command) {
			b.Warnings = append(b.Warnings, ui.Notef("the preset %s does not open the keychain, where a Mac usually keeps that login; use --secret instead, or add --preset %s", name, keychain.Preset))
		}
	}
}
