// Package backend describes the three ways in which nd7 confines a session, and
// what each can enforce. Other packages ask it, and do not test the operating
// system, the reduced mode or the Landlock ABI themselves.
package backend

import (
	"syscall"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Kind names a back end.
type Kind string

// The back ends.
const (
	Seatbelt     Kind = "seatbelt"
	Namespaces   Kind = "namespaces"
	LandlockOnly Kind = "landlock"
)

// Backend is what one back end can do on one kernel.
type Backend struct {
	Kind Kind
	// ABI is the kernel's Landlock ABI. It is 0 on macOS, and where it is not known.
	ABI landlock.ABI
	// Mounts is true if the session has its own /tmp, /dev and /proc, and can have other private directories.
	Mounts bool
	// PrivateNetwork is true if the session has its own loopback, and the proxy carries all else.
	PrivateNetwork bool
	// Profiles is true if the policy is rendered as SBPL, which has prefix rules,
	// Mach services and a system log of denials, and which may fail to compile.
	Profiles bool
	// ProtectsExisting is true if a path inside a writable directory can be
	// protected, and ProtectsMissing if that holds even for one that does not exist.
	ProtectsExisting, ProtectsMissing bool
	// WriteErrno is the error of a refused write, and AccessErrno that of any other refusal.
	WriteErrno, AccessErrno syscall.Errno
	// HiddenPaths is a sentence that says what a program sees of a hidden path.
	HiddenPaths string

	limits []limit
}

var seatbelt = Backend{
	Kind: Seatbelt, Profiles: true, ProtectsExisting: true, ProtectsMissing: true,
	WriteErrno: syscall.EPERM, AccessErrno: syscall.EPERM,
	HiddenPaths: `A hidden path gives "Operation not permitted", whether or not it exists.`,
}

var namespaces = Backend{
	Kind: Namespaces, Mounts: true, PrivateNetwork: true, ProtectsExisting: true,
	WriteErrno: syscall.EROFS, AccessErrno: syscall.EACCES,
	HiddenPaths: "A hidden path looks empty or absent.",
	limits:      namespaceLimits,
}

var landlockOnly = Backend{
	Kind:       LandlockOnly,
	WriteErrno: syscall.EACCES, AccessErrno: syscall.EACCES,
	HiddenPaths: `A hidden path gives "Permission denied".`,
	limits:      landlockOnlyLimits,
}

// For returns the back end that enforces a policy.
func For(p *policy.Policy) Backend {
	b := namespaces
	switch {
	case p.Reduced:
		b = landlockOnly
	case p.System == policy.Darwin:
		b = seatbelt
		if p.Has(policy.Floor, policy.HiddenENOENT) {
			b.HiddenPaths = "A hidden path looks absent."
		}
	}
	b.ABI = landlock.ABI(p.LandlockABI)
	return b
}
