// Package interpreter finds what the kernel runs on a program's behalf: a
// script's interpreter, or a Linux binary's dynamic loader. It avoids debug/elf,
// which is not safe for untrusted files.
package interpreter

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
)

// MaxDepth is how many interpreters Linux follows, with the loader.
const MaxDepth = 6

// Info describes a program's interpreter.
type Info struct {
	Path string
	// Args are the further words of a #! line.
	Args   []string
	Script bool
}

// Read returns a program's interpreter. Its Path is empty if there is none.
func Read(program io.ReaderAt) Info {
	header := make([]byte, 256)
	n, _ := program.ReadAt(header, 0) // The file may be shorter than the buffer.
	if rest, ok := bytes.CutPrefix(header[:n], []byte("#!")); ok {
		line, _, _ := strings.Cut(strings.ReplaceAll(string(rest), "\x00", "\n"), "\n")
		if words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' }); len(words) > 0 {
			return Info{Path: words[0], Args: words[1:], Script: true}
		}
	}
	if bytes.HasPrefix(header, []byte("\x7fELF\x02\x01")) { // 64 bits, little-endian
		return Info{Path: dynamicLoader(program, header)}
	}
	return Info{}
}

func dynamicLoader(program io.ReaderAt, header []byte) string {
	const entrySize, maxEntries, interpreterType, maxPath = 56, 128, 3, 4096
	le := binary.LittleEndian
	at := func(offset, size uint64) []byte {
		data := make([]byte, size)
		n, _ := program.ReadAt(data, int64(min(offset, 1<<62)))
		return data[:n]
	}
	table := at(le.Uint64(header[32:]), entrySize*uint64(min(le.Uint16(header[56:]), maxEntries)))
	for ; len(table) >= entrySize; table = table[entrySize:] {
		if le.Uint32(table) == interpreterType {
			path, _, _ := bytes.Cut(at(le.Uint64(table[8:]), min(le.Uint64(table[32:]), maxPath)), []byte{0})
			return string(path)
		}
	}
	return ""
}
