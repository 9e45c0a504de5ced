package box

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

type kernel struct {
	applied string
	refuse  error
}

func (k *kernel) Init(profile string) error {
	k.applied = profile
	return k.refuse
}

func (k *kernel) Confined() (bool, error) { return k.applied != "", nil }

func TestTheFloorComesBeforeTheProgram(t *testing.T) {
	floor := filepath.Join(t.TempDir(), "floor.sb")
	if err := os.WriteFile(floor, []byte("the floor"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		file           string
		refuse, become error
		code           int
		ranUnder       string
	}{
		"not found":       {floor, nil, syscall.ENOENT, CodeNotFound, "the floor"},
		"cannot run":      {floor, nil, syscall.EACCES, CodeCannotRun, "the floor"},
		"profile refused": {floor, errors.New("no"), nil, CodeFailed, "nothing ran"},
		"profile missing": {floor + "x", nil, nil, CodeFailed, "nothing ran"},
	} {
		k, ranUnder := &kernel{refuse: c.refuse}, "nothing ran"
		code := enterFloor(k, func(string, []string, []string) error {
			ranUnder = k.applied
			return c.become
		}, []string{c.file, "/bin/x", "x"}, ui.Printer{W: io.Discard})
		if code != c.code || ranUnder != c.ranUnder {
			t.Errorf("%s: exit %d, under %q", name, code, ranUnder)
		}
	}
}
