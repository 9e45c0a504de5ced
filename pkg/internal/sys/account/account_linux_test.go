package account

import (
	"strings"
	"testing"
)

func FuzzPasswd(f *testing.F) {
	f.Add("root:x:0:0::/root:/bin/sh\n+::::::\n# a comment")
	f.Fuzz(func(t *testing.T, others string) {
		if home, ok := homeIn(others+"\nme:x:501:20::/home/me:/bin/sh\n", "501"); !ok || (home != "/home/me" && !strings.Contains(others, ":501:")) {
			t.Errorf("%q gave %q", others, home)
		}
	})
}
