package sysfiles

import (
	"os"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/account"
)

// addAccount adds the entries of a user and a primary group that only a
// directory service knows. The session cannot be given nscd's socket instead,
// because nscd also looks up host names, and would do so outside the filter.
func (c copies) addAccount() {
	for database, id := range map[string]int{"passwd": os.Getuid(), "group": os.Getgid()} {
		path := "/etc/" + database
		data, err := os.ReadFile(path)
		if err != nil || account.Entry(string(data), id) != nil {
			continue
		}
		if fields := account.Getent(database, id); fields != nil {
			fields[1] = "x" // NIS gives out the password's hash.
			c[path] = strings.Join(fields, ":") + "\n" + string(data)
		}
	}
}
