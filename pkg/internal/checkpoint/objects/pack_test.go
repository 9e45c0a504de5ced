package objects

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAFIFOIsNoPack(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mkfifo(dir+"/a.pack", 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "a.pack is not a regular file") {
		t.Errorf("got %v", err)
	}
}

func FuzzPack(f *testing.F) {
	s, err := Open(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	defer s.Close()
	if _, err := s.Put([]byte("an object")); err != nil || s.Flush() != nil {
		f.Fatal(err)
	}
	seed, err := os.ReadFile(s.packs[0].path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		x, _ := readIndex(bytes.NewReader(data), int64(len(data)))
		for i := range x.count() {
			if _, at := x.entry(i); at.offset < 0 || at.offset+int64(at.length) > int64(len(data)) {
				t.Errorf("entry %d lies outside the pack", i)
			}
		}
	})
}
