package codesign

import (
	"bytes"
	"encoding/binary"
	"testing"
)

// signed is the least Mach-O file that has a signature.
func signed(flags uint32) (file []byte) {
	const at, size = 48, 20 + 88
	for _, word := range []uint32{0xfeedfacf, 0x100000c, 0, 2, 1, 16, 0, 0, 0x1d, 16, at, size} {
		file = binary.LittleEndian.AppendUint32(file, word)
	}
	for _, word := range []uint32{0xfade0cc0, size, 1, 0, 20, 0xfade0c02, 88, 0x20400, flags} {
		file = binary.BigEndian.AppendUint32(file, word)
	}
	return append(file, make([]byte, at+size-len(file))...)
}

func FuzzHardened(f *testing.F) {
	if Hardened(bytes.NewReader(signed(FlagRuntime))) != nil || Hardened(bytes.NewReader(signed(0))) == nil {
		f.Fatal("the seeds are not what they are meant to be")
	}
	f.Add(signed(FlagRuntime))
	f.Add(signed(0))
	f.Fuzz(func(t *testing.T, file []byte) {
		if Hardened(bytes.NewReader(file)) == nil && !bytes.Contains(file, []byte{0xfa, 0xde, 0x0c, 0x02}) {
			t.Error("a file with no code directory passed")
		}
	})
}
