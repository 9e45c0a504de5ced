package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnAFullDiskOnlyALastResortUsesTheReserve(t *testing.T) {
	f := newFixture(t)
	dir := string(f.dir)
	must(t, os.Mkdir(dir, 0o700))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		t.Skip("the right to mount a small disk is missing")
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	must(t, os.WriteFile(dir+"/filler", make([]byte, 59<<20), 0o600))
	f.write("file", noise(3<<20))
	f.reasons(f.takeWith(func(*ScanOptions) {}), DiskFull, "file")
	f.reasons(f.takeWith(func(o *ScanOptions) { o.LastResort = true }), Held, "file")

	s := f.open()
	defer s.Close()
	for i := range 40 {
		_, err := s.objects.Put(fmt.Append(nil, i))
		must(t, errors.Join(err, s.objects.Flush()))
	}
	before := f.objectFiles("*")
	if os.WriteFile(dir+"/rest", make([]byte, 5<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	if err := s.objects.Merge(1 << 30); !errors.Is(err, unix.ENOSPC) || !slices.Equal(before, f.objectFiles("*")) {
		t.Errorf("got %v, and the files %q", err, f.objectFiles("*"))
	}
	f.requireWhole()
}
