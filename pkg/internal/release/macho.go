package main

import (
	"bytes"
	"crypto/sha256"
	"debug/macho"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/codesign"
)

// dyld refuses a signature that is not aligned to the size of a pointer. This is a multiple of that size.
const signatureAlign = 16

const flagAdHoc = 0x2

func readMachO(name string) ([]byte, []codesign.Slice, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, nil, err
	}
	parts, err := codesign.Read(bytes.NewReader(data))
	return data, parts, err
}

// unsign ends a thin file where a signature should start. quill puts its own
// after all that is there, an earlier signature included, and does not align it.
func unsign(name string) error {
	data, parts, err := readMachO(name)
	if err != nil {
		return err
	}
	const headerSize, countAt, sizeAt, fileSizeAt, commandSize = 32, 16, 20, 48, 16
	f, order := parts[0], parts[0].ByteOrder
	if f.Signature != nil { // Go's linker makes its load command the last
		data = data[:f.Signature.Offset]
		clear(data[headerSize+f.Cmdsz-commandSize:][:commandSize])
		order.PutUint32(data[countAt:], f.Ncmd-1)
		order.PutUint32(data[sizeAt:], f.Cmdsz-commandSize)
	}
	data = append(data, make([]byte, -len(data)&(signatureAlign-1))...)
	at := headerSize
	for _, load := range f.Loads {
		if s, ok := load.(*macho.Segment); ok && s.Name == "__LINKEDIT" {
			order.PutUint64(data[at+fileSizeAt:], uint64(len(data))-s.Offset)
			return os.WriteFile(name, data, 0o755)
		}
		at += len(load.Raw())
	}
	return errors.New("no __LINKEDIT segment")
}

// harden sets the flag in place. No hash covers it in an ad-hoc signature.
func harden(name string) error {
	data, parts, err := readMachO(name)
	if err != nil {
		return err
	}
	for _, s := range parts {
		if s.Signature == nil || s.Signature.Flags&flagAdHoc == 0 {
			return fmt.Errorf("%s is not signed ad hoc", s.Cpu)
		}
		binary.BigEndian.PutUint32(data[s.Offset+s.Signature.DirectoryOffset+codesign.FlagsOffset:], s.Signature.Flags|codesign.FlagRuntime)
	}
	return os.WriteFile(name, data, 0o755)
}

// checkMachO checks a finished universal binary.
func checkMachO(data []byte) error {
	if err := codesign.Hardened(bytes.NewReader(data)); err != nil {
		return err
	}
	parts, _ := codesign.Read(bytes.NewReader(data))
	if len(parts) != 2 || parts[0].Cpu+parts[1].Cpu != macho.CpuAmd64+macho.CpuArm64 {
		return errors.New("it does not have one slice each for amd64 and arm64")
	}
	return errors.Join(checkSlice(data, parts[0]), checkSlice(data, parts[1]))
}

func checkSlice(data []byte, s codesign.Slice) error {
	if s.Signature.Offset%signatureAlign != 0 {
		return fmt.Errorf("%s: the signature is not aligned", s.Cpu)
	}
	// dyld requires the whole signature to lie inside __LINKEDIT. Its length is its second word.
	end := s.Signature.Offset + int64(binary.BigEndian.Uint32(data[s.Offset+s.Signature.Offset+4:]))
	linkEdit := s.Segment("__LINKEDIT")
	if linkEdit == nil || uint64(end) > linkEdit.Offset+linkEdit.Filesz {
		return fmt.Errorf("%s: the signature does not end inside __LINKEDIT", s.Cpu)
	}
	imports, err := s.ImportedSymbols()
	for _, symbol := range []string{"_sandbox_init_with_parameters", "_sandbox_free_error", "_sandbox_check"} {
		if !slices.Contains(imports, symbol) {
			return errors.Join(fmt.Errorf("%s: %s is not imported", s.Cpu, symbol), err)
		}
	}
	// The fields of a code directory: where the hashes start, how many there
	// are, how much code they cover, and the size of a page as a power of two.
	dir := s.Signature.Directory
	word := func(at int) int { return int(binary.BigEndian.Uint32(dir[at:])) }
	hashes, count, covered, pageSize := dir[word(16):], word(28), word(32), 1<<dir[39]
	pages := slices.Collect(slices.Chunk(data[s.Offset:][:covered], pageSize))
	if int64(covered) != s.Signature.Offset || count != len(pages) {
		return fmt.Errorf("%s: the page hashes do not cover the code", s.Cpu)
	}
	for i, page := range pages {
		if sum := sha256.Sum256(page); !bytes.HasPrefix(hashes[i*sha256.Size:], sum[:]) {
			return fmt.Errorf("%s: the hash of page %d is wrong", s.Cpu, i)
		}
	}
	return nil
}
