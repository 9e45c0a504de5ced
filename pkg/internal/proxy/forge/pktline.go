package forge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// flushPacket ends a list of packets, in git's pkt-line format.
const flushPacket = "0000"

// readPacket returns a packet's data, or nil for a flush. It refuses the other special packets, and an empty one.
func readPacket(r io.Reader) ([]byte, error) {
	var head [len(flushPacket)]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	switch {
	case string(head[:]) == flushPacket:
		return nil, nil
	case err != nil || int(size) <= len(head):
		return nil, errors.New("it is not in git's protocol")
	}
	data := make([]byte, int(size)-len(head))
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return data, nil
}

// readLines returns the packets up to a flush, each without the line feed at its end.
func readLines(r io.Reader) (lines []string, err error) {
	for {
		data, err := readPacket(r)
		if data == nil {
			return lines, err
		}
		lines = append(lines, string(bytes.TrimSuffix(data, []byte("\n"))))
	}
}

func appendPacket(to []byte, data string) []byte {
	return fmt.Appendf(to, "%04x%s", len(data)+len(flushPacket), data)
}

// packetWriter calls a function with each packet that is written to it, as soon as that is whole.
type packetWriter struct {
	each    func(data []byte)
	partial []byte
}

func (w *packetWriter) Write(p []byte) (int, error) {
	w.partial = append(w.partial, p...)
	for {
		rest := bytes.NewReader(w.partial)
		data, err := readPacket(rest)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return len(p), nil
		}
		w.partial = w.partial[len(w.partial)-rest.Len():]
		if data != nil {
			w.each(data)
		}
	}
}
