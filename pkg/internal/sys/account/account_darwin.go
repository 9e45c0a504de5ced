//go:build !osusergo

package account

import (
	"os/user"
	"strconv"
)

// lookup asks getpwuid_r. With the tag osusergo, os/user would fall back on
// $HOME, so such a build does not compile.
func lookup(uid int) (string, error) {
	u, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return "", err
	}
	return u.HomeDir, nil
}
