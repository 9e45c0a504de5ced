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
	for _, getent := range []string{"/usr/bin/getent", "/bin/getent", "/run/current-system/sw/bin/getent"} {
		cmd := exec.Command(getent, "passwd", id)
		cmd.Env, cmd.Dir = []string{}, "/"
		entry, _ := cmd.Output() // On failure the output is empty.
		if home, ok := homeIn(string(entry), id); ok {
			return home, nil
		}
	}
	return "", errors.New("neither /etc/passwd nor getent knows it")
}

func homeIn(passwd, uid string) (string, bool) {
	for line := range strings.Lines(passwd) {
		if f := strings.Split(line, ":"); len(f) == 7 && f[2] == uid {
			return f[5], true
		}
	}
	return "", false
}
