// Package packaging holds the files that nd7's installers lay down.
package packaging

import _ "embed" // for the profile

// AppArmor is the profile that lets the root-owned nd7 use user namespaces.
//
//go:embed nd7.apparmor
var AppArmor []byte
