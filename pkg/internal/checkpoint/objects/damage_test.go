package objects

import (
	"bytes"
	"errors"
	"os"
	"testing"
)

func TestADamagedCloneGivesWayToAGoodCopy(t *testing.T) {
	dir, data := t.TempDir(), bytes.Repeat([]byte("text"), ChunkSize)
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	c, err := Hash(t.Context(), bytes.NewReader(data), int64(len(data)))
	if err := errors.Join(err, os.WriteFile(s.clonePath(c.ID), bytes.ToUpper(data), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Read(c); !errors.Is(err, ErrDamaged) || !s.Damaged() || s.Check(c) == nil {
		t.Fatalf("got %v", err)
	}
	_, err = split(t.Context(), bytes.NewReader(data), c.Size, s.Put)
	if got, failure := s.Read(c); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %v and %v", err, failure)
	}
}
