package session

import (
	"fmt"
	"strings"
)

const maxNameLength = 64

// CheckName returns an error unless a text can be the name of a session or a workspace.
// A name can be part of a path or of a command line, and cannot be taken for a pid.
func CheckName(name string) error {
	const digits, marks = "0123456789", "._-"
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits + marks
	switch {
	case name == "" || len(name) > maxNameLength || strings.Trim(name, allowed) != "" || strings.Contains(marks, name[:1]):
		return fmt.Errorf("%q is not a name: use up to %d of a-z, A-Z, 0-9, '.', '_' and '-', and begin with a letter or a digit", name, maxNameLength)
	case strings.Trim(name, digits) == "":
		return fmt.Errorf("%q is not a name, since it could be a pid: add a letter", name)
	}
	return nil
}
