package filesync

import (
	"errors"
	"os"
	"testing"
)

func TestADirOverwritesNoChange(t *testing.T) {
	d := &Dir{Real: t.TempDir(), Private: t.TempDir()}
	write := func(dir, text string) error { return os.WriteFile(dir+"/plan.md", []byte(text), 0o600) }
	if err := errors.Join(write(d.Real, "first"), d.Sync(), write(d.Private, "second"), d.Sync(), write(d.Real, "the user's"), write(d.Private, "the session's")); err != nil {
		t.Fatal(err)
	}
	err := d.Sync()
	actual, _ := os.ReadFile(d.Real + "/plan.md")
	private, _ := os.ReadFile(d.Private + "/plan.md")
	if err == nil || string(actual) != "the user's" || string(private) != "the session's" {
		t.Errorf("got %q, %q and %v", actual, private, err)
	}
}
