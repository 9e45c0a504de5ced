package sockets

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/scratchtest"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestAClosedDirectoryIsNotSearched(t *testing.T) {
	dir := scratchtest.Home(t)
	for _, name := range []string{"/shown", "/closed"} {
		if err := unix.Mknod(dir+name, unix.S_IFSOCK, 0); err != nil {
			t.Fatal(err)
		}
	}
	p := policy.Policy{System: policy.Linux}
	for _, want := range [][]string{{dir + "/closed", dir + "/shown"}, {dir + "/shown"}} {
		found := search([]string{dir + "/renamed"}, p.Outline(policy.Command)).sorted
		if got := slices.DeleteFunc(found, func(name string) bool { return !policy.Linux.Within(name, dir) }); !slices.Equal(got, want) {
			t.Errorf("with %q: got %q, want %q", p.Rules, got, want)
		}
		p.Rules = []policy.Rule{{Kind: policy.Close, Path: dir}, {Kind: policy.Show, Path: dir + "/shown"}}
	}
}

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
