package keychain

import "github.com/nd7-dev/nd7/pkg/policy"

const (
	// Service is the Mach service that holds the keys of the unlocked keychains.
	Service = "com.apple.SecurityServer"
	// Preset opens the keychain to a session.
	Preset = "keychain"
)

// Closed reports whether a profile is for a Mac, and keeps its programs from the keychain.
func Closed(p *policy.Policy, profile policy.Profile) bool {
	return p.System == policy.Darwin && !p.Decide(profile, policy.Action{Op: policy.OpLookup, Service: Service}).Allowed
}
