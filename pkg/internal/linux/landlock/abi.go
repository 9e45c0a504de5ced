// Package landlock builds Landlock rulesets as descriptors, for a child to
// apply between fork and exec. It never falls back on less than it was asked for.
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
