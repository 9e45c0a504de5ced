package interpreter

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"testing"
)

// elf is a header, one program header, and the loader's path.
func elf(loader string) string {
	data := append([]byte("\x7fELF\x02\x01"), make([]byte, 114)...)
	for at, value := range map[int]uint64{32: 64, 56: 1, 64: 3, 72: 120, 96: uint64(len(loader) + 1)} {
		binary.LittleEndian.PutUint64(data[at:], value)
	}
	return string(data) + loader + "\x00"
}

var programs = map[string]string{
	"#! /usr/bin/env\t-S node\nx": "{/usr/bin/env [-S node] true}",
	"#!/bin/sh":                   "{/bin/sh [] true}",
	"#!\n/bin/sh":                 "{ [] false}",
	"echo":                        "{ [] false}",
	elf("/lib/ld.so"):             "{/lib/ld.so [] false}",
	elf("/lib/ld.so")[:100]:       "{ [] false}",
}

func TestRead(t *testing.T) {
	for program, want := range programs {
		if got := fmt.Sprint(Read(bytes.NewReader([]byte(program)))); got != want {
			t.Errorf("%q: got %s, want %s", program, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for program := range programs {
		f.Add([]byte(program))
	}
	f.Fuzz(func(t *testing.T, program []byte) {
		if path := Read(bytes.NewReader(program)).Path; !bytes.Contains(program, []byte(path)) {
			t.Errorf("%q is not in the file", path)
		}
	})
}
