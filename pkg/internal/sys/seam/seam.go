// Package seam holds the overrides that tests need. A build without the tag
// testseams holds neither their names nor the code that reads them.
package seam

import "time"

// Overrides are zero unless a testseams build finds them in its environment.
type Overrides struct {
	// AccountHome replaces the home directory of the account.
	AccountHome string
	// SessionsDir replaces ~/.nd7/sessions.
	SessionsDir string
	// InstallRoot is put before /opt/nd7 and the other paths of `nd7 setup`.
	InstallRoot string
	// RootUID may own the managed policy, as root may.
	RootUID int
	// MacRoot makes nd7 on Linux act as on a Mac whose /private is in that directory. Its Seatbelt takes every profile and enforces none.
	MacRoot string
	// MaxABI caps the Landlock ABI.
	MaxABI int
	// AnswerTimeout replaces the time that a request waits for the user.
	AnswerTimeout time.Duration
	// SettledEvent names a hook event whose answer says whether the checkpoints that are due have been taken.
	SettledEvent string
}

var set Overrides

// Set gives a build without the tag its overrides. Only a TestMain calls it.
func Set(o Overrides) { set = o }
