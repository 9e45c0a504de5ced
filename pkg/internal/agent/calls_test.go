package agent

import (
	"slices"
	"testing"
)

func TestPatchedFilesNamesEveryFile(t *testing.T) {
	patch := "*** Begin Patch\r\n*** Update File: a b\r\n*** Move to: c\n@@\n-x\n+*** Add File: text\n*** Add File: d \n+y\n*** Delete File: /e\n*** End Patch"
	if got := PatchedFiles(patch); !slices.Equal(got, []string{"a b", "c", "d", "/e"}) {
		t.Errorf("got %q", got)
	}
}
