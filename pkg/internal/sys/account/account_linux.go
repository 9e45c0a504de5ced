package account

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// lookup avoids os/user, which without cgo falls back on $HOME for an account
// that /etc/passwd lacks. getent knows such accounts, such as those from LDAP.
func lookup(uid int) (string, error) {
	id := strconv.Itoa(uid)
	passwd, _ := os.ReadFile("/etc/passwd") // If this fails, getent is still tried.
	if home, ok := homeIn(string(passwd), id); ok {
		return home, nil
	}
	if home, ok := homeIn(strings.Join(Getent("passwd", uid), ":"), id); ok {
		return home, nil
	}
	return "", errors.New("neither /etc/passwd nor getent knows it")
}

// Getent returns the fields of the entry for an id in the database passwd or group, or nil.
func Getent(database string, id int) []string {
	for _, getent := range []string{"/usr/bin/getent", "/bin/getent", "/run/current-system/sw/bin/getent"} {
		cmd := exec.Command(getent, database, strconv.Itoa(id))
		cmd.Env, cmd.Dir = []string{}, "/"
		output, _ := cmd.Output() // On failure the output is empty.
		if fields := Entry(string(output), id); fields != nil {
			return fields
		}
	}
	return nil
}

// Entry returns the fields of the line for an id in the text of /etc/passwd or /etc/group, or nil.
func Entry(text string, id int) []string {
	want := strconv.Itoa(id)
	for line := range strings.Lines(text) {
		if f := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(f) > 3 && f[2] == want {
			return f
		}
	}
	return nil
}

func homeIn(passwd, uid string) (string, bool) {
	for line := range strings.Lines(passwd) {
		if f := strings.Split(line, ":"); len(f) == 7 && f[2] == uid {
			return f[5], true
		}
	}
	return "", false
}
