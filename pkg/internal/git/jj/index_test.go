package jj

import (
	"slices"
	"strings"
	"testing"
)

// twoWorkspaces is in the form that jj 0.40 writes.
const twoWorkspaces = "\n\x11\n\x07default\x12\x06../../\n\x0f\n\x01w\x12\x0a../../../w"

func TestWorkspacePaths(t *testing.T) {
	for index, want := range map[string][]string{
		twoWorkspaces:                        {"../../", "../../../w"},
		twoWorkspaces[:len(twoWorkspaces)-1]: nil,
		twoWorkspaces + "\x08\x01":           nil,
		"":                                   nil,
	} {
		if got := workspacePaths([]byte(index)); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", index, got, want)
		}
	}
}

func FuzzWorkspacePaths(f *testing.F) {
	f.Add(twoWorkspaces)
	f.Add("\n\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")
	f.Fuzz(func(t *testing.T, index string) {
		for _, path := range workspacePaths([]byte(index)) {
			if !strings.Contains(index, path) {
				t.Errorf("%q gave %q", index, path)
			}
		}
	})
}
