// Package landlock builds Landlock rulesets as descriptors, for a child to
// apply between fork and exec. A ruleset leaves out the rights that the kernel
// does not support, and callers compensate for those or warn about them.
package landlock

// ABI is a version of Landlock.
type ABI int

// The first ABI to have each ability.
const (
	Minimum     ABI = 2 // rename and link across directories
	HasTruncate ABI = 3
	HasTCP      ABI = 4
	HasScopes   ABI = 6
	HasSockets  ABI = 9
	HasUDP      ABI = 10
)
