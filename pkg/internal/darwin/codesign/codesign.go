// Package codesign reads the code signatures of a Mach-O file, on any system.
package codesign

import (
	"bytes"
	"debug/macho"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Constants of the signature's format. All of it is big-endian.
const (
	loadCodeSignature = 0x1d
	magicSignature    = 0xfade0cc0
	magicDirectory    = 0xfade0c02

	slotDirectory       = 0
	slotEntitlements    = 5
	slotDEREntitlements = 7

	// FlagRuntime, in a code directory, turns the hardened runtime on.
	FlagRuntime = 0x10000
	// FlagsOffset is where a code directory has its flags.
	FlagsOffset = 12

	maxSignatureSize = 16 << 20
)

// Slice is one architecture of a file.
type Slice struct {
	*macho.File
	// Offset is where the slice starts in the file.
	Offset int64
	// Signature is nil if the slice is not signed.
	Signature *Signature
}

// Signature is what nd7 needs of a slice's signature.
type Signature struct {
	// Offset is where the signature starts in its slice, and DirectoryOffset where Directory does.
	Offset, DirectoryOffset int64
	// Directory is the code directory, whole.
	Directory []byte
	Flags     uint32
	// AllowsDyld is true if an entitlement allows DYLD_ variables despite the hardened runtime.
	AllowsDyld bool
}

// Read returns the slices of a thin or universal file.
func Read(r io.ReaderAt) ([]Slice, error) {
	var slices []Slice
	if fat, err := macho.NewFatFile(r); err == nil {
		for _, arch := range fat.Arches {
			slices = append(slices, Slice{File: arch.File, Offset: int64(arch.Offset)})
		}
	} else if thin, err := macho.NewFile(r); err == nil {
		slices = []Slice{{File: thin}}
	} else {
		return nil, fmt.Errorf("it is not a Mach-O file: %w", err)
	}
	for i, s := range slices {
		for _, load := range s.Loads {
			raw := load.Raw()
			if len(raw) < 16 || s.ByteOrder.Uint32(raw) != loadCodeSignature {
				continue
			}
			offset := int64(s.ByteOrder.Uint32(raw[8:]))
			data, err := io.ReadAll(io.NewSectionReader(r, s.Offset+offset, min(int64(s.ByteOrder.Uint32(raw[12:])), maxSignatureSize)))
			if err != nil {
				return nil, err
			}
			slices[i].Signature, err = parse(data, offset)
			if err != nil {
				return nil, err
			}
		}
	}
	return slices, nil
}

var errDamaged = errors.New("its code signature is damaged")

func parse(data []byte, offset int64) (*Signature, error) {
	word := func(at int64) int64 {
		if at+4 > int64(len(data)) {
			return -1
		}
		return int64(binary.BigEndian.Uint32(data[at:]))
	}
	if word(0) != magicSignature {
		return nil, errDamaged
	}
	s := &Signature{Offset: offset}
	for i := range word(8) {
		slot, start := word(12+8*i), word(16+8*i)
		if start < 0 || word(start+4) < 8 || start+word(start+4) > int64(len(data)) {
			return nil, errDamaged
		}
		blob := data[start : start+word(start+4)]
		switch {
		case slot == slotDirectory && word(start) == magicDirectory && len(blob) >= FlagsOffset+4:
			s.Directory, s.DirectoryOffset, s.Flags = blob, offset+start, uint32(word(start+FlagsOffset))
		case slot == slotEntitlements || slot == slotDEREntitlements:
			s.AllowsDyld = s.AllowsDyld || bytes.Contains(blob, []byte("allow-dyld-environment-variables"))
		}
	}
	if s.Directory == nil {
		return nil, errDamaged
	}
	return s, nil
}

// Hardened returns nil if dyld will ignore DYLD_ variables for every slice.
func Hardened(r io.ReaderAt) error {
	slices, err := Read(r)
	for _, s := range slices {
		switch {
		case s.Signature == nil:
			return fmt.Errorf("its %s code is not signed", s.Cpu)
		case s.Signature.Flags&FlagRuntime == 0:
			return fmt.Errorf("its %s code is signed without the hardened runtime", s.Cpu)
		case s.Signature.AllowsDyld:
			return fmt.Errorf("its %s code is entitled to take DYLD_ variables", s.Cpu)
		}
	}
	return err
}
