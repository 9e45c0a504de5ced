package sockets

import (
	"slices"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("run/a  b ")
	f.Add("a\n0: 2 0 0 1 1 5 @abstract")
	f.Fuzz(func(t *testing.T, name string) {
		const head, row = "Num       RefCount Protocol Flags    Type St Inode Path\n", "0000000000000000: 00000002 00000000 00010000 0001 01   812"
		got := parse(head + row + "\n" + row + " /" + name + "\n" + row + " /next\n")
		if first, _, _ := strings.Cut("/"+name, "\n"); !slices.Contains(got, first) || !slices.Contains(got, "/next") {
			t.Errorf("%q gave %q", name, got)
		}
	})
}
