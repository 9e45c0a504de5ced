package terminal

import (
	"bufio"
	"context"
	"os"

	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
)

// DropInput discards what has been typed and not read, so that it cannot answer a question that comes later.
func DropInput(f *os.File) error {
	modes, err := unix.IoctlGetTermios(int(f.Fd()), getTermios)
	if err != nil {
		return err
	}
	return unix.IoctlSetTermios(int(f.Fd()), setTermiosAndFlush, modes)
}

// ReadLine returns the next line from a terminal that delivers lines, or false if the input or the context ends first.
func ReadLine(ctx context.Context, f *os.File) (string, bool) {
	reader, err := cancelreader.NewReader(named(f))
	if err != nil {
		return "", false
	}
	defer func() { _ = reader.Close() }()
	defer context.AfterFunc(ctx, func() { reader.Cancel() })()
	line, err := bufio.NewReader(reader).ReadString('\n')
	return line, err == nil
}
