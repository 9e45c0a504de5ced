// Package wire carries messages, with file descriptors, over a unix stream
// socket: between nd7-exec and a Linux session's broker, and between the broker
// and nd7 run.
//
// A message is a 32-bit length and then fields, each ended by a NUL byte. No
// argument, variable or path can hold one, so all of them cross unchanged.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Limits on one message. The size is above the most that Linux lets one
// process pass to another as arguments and environment.
const (
	MaxSize = 8 << 20
	MaxFDs  = 250
)

// ErrTruncated means that the kernel dropped some of a message's descriptors,
// usually because the receiver has too many open files. The whole message has
// been discarded, and the connection can still be used.
var ErrTruncated = errors.New("some of the descriptors sent with the message were lost: too many open files")

// Verb is a message's first field.
type Verb string

// The verbs. Each is followed by its fields.
const (
	Run        Verb = "run"        // a Launch
	Key        Verb = "key"        // a reduced session's key, before Run
	Signal     Verb = "signal"     // number
	StandIn    Verb = "stand-in"   // none; its descriptor is the socket of the stand-in for a command's descendants
	Terminate  Verb = "terminate"  // EndProgram, EndAll or EndSession
	Status     Verb = "status"     // wait status; then, for a stop, how many SIGCONTs came before it, and for a command, 1 if its group lives on
	Terminated Verb = "terminated" // wait status of a program that Terminate ended; the broker then takes another Run
	Failed     Verb = "failed"     // exit code, reason, errno or 0
	Setup      Verb = "setup"      // the broker's configuration
	Ready      Verb = "ready"      // none
	Command    Verb = "command"    // text, directory, number and start in microseconds of a command that the broker started
	Ended      Verb = "ended"      // the same for a command that has ended, and its wait status
	Quarantine Verb = "quarantine" // a file's new path; or its path, and why it could not be renamed
	Moved      Verb = "moved"      // for each hidden file that has been moved so far, its path and the new one
	Boundary   Verb = "boundary"   // none from the broker; in the answer, the files whose change is to make it ask again
	Socket     Verb = "socket"     // family, type
	Sync       Verb = "sync"       // none; the answer is Ready, once the floor has the record's live grants
	Layer      Verb = "layer"      // none; the answer is Ready, with each cache that has no overlay and why
	Exec       Verb = "exec"       // paths of a program that is being started, and of its interpreters
)

// These say how much a Terminate message ends.
const (
	EndProgram = iota // the program, its descendants and the running commands
	EndAll            // every process
	EndSession        // every process, and then the broker
)

// Message is one message. Whoever receives it must close its descriptors.
type Message struct {
	Verb   Verb
	Fields []string
	FDs    []int
}

// Numbers makes a message whose fields are numbers.
func Numbers(verb Verb, numbers ...int) Message {
	m := Message{Verb: verb}
	for _, n := range numbers {
		m.Fields = append(m.Fields, strconv.Itoa(n))
	}
	return m
}

// Text returns a field, or "" if there is none.
func (m Message) Text(i int) string {
	if i >= len(m.Fields) {
		return ""
	}
	return m.Fields[i]
}

// Number returns a field as a number, or -1 if it is none.
func (m Message) Number(i int) int {
	if n, err := strconv.Atoi(m.Text(i)); err == nil {
		return n
	}
	return -1
}

// Close closes the message's descriptors.
func (m Message) Close() {
	for _, fd := range m.FDs {
		_ = unix.Close(fd)
	}
}

// Conn is one end of a socket. Any goroutine may send; one at a time may receive.
type Conn struct {
	*os.File
	sendMu sync.Mutex
}

// NewConn takes over a connected socket.
func NewConn(fd int) *Conn {
	_ = unix.SetNonblock(fd, true) // If this fails, only deadlines stop working.
	return &Conn{File: os.NewFile(uintptr(fd), "socket")}
}

// Encode returns the message as it is sent, but for its descriptors.
func (m Message) Encode() ([]byte, error) {
	data := append(make([]byte, 4), m.Verb+"\x00"...)
	for _, f := range m.Fields {
		if strings.IndexByte(f, 0) >= 0 {
			return nil, errors.New("an argument or variable holds a NUL byte")
		}
		data = append(append(data, f...), 0)
	}
	if len(data)-4 > MaxSize || len(m.FDs) > MaxFDs {
		return nil, fmt.Errorf("more than %d bytes of arguments and environment, or %d open files", MaxSize, MaxFDs)
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-4))
	return data, nil
}

// Send writes one message.
func (c *Conn) Send(m Message) error {
	data, err := m.Encode()
	if err != nil {
		return err
	}
	var rights []byte
	if len(m.FDs) > 0 {
		rights = unix.UnixRights(m.FDs...)
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	c.sendMu.Lock()
	defer c.sendMu.Unlock()
	var sendErr error
	err = raw.Write(func(fd uintptr) bool {
		for len(data) > 0 {
			var n int
			n, sendErr = unix.SendmsgN(int(fd), data, rights, nil, unix.MSG_NOSIGNAL)
			if sendErr != nil {
				return !errors.Is(sendErr, unix.EAGAIN)
			}
			data = data[n:]
			rights = nil
		}
		return true
	})
	return errors.Join(err, sendErr)
}

// Receive reads one message. It returns io.EOF once the other end has closed.
func (c *Conn) Receive() (Message, error) {
	var header [4]byte
	n, fds, truncated, err := c.receiveHeader(header[:])
	if err == nil {
		_, err = io.ReadFull(c, header[n:])
	}
	var m Message
	if err == nil {
		m, err = readBody(c, binary.BigEndian.Uint32(header[:]))
	}
	if err == nil && truncated {
		// The number of descriptors decides where a Run message's arguments
		// start, so with some missing it would decode as another command.
		err = ErrTruncated
	}
	m.FDs = fds
	if err != nil {
		m.Close()
		return Message{}, err
	}
	return m, nil
}

func readBody(r io.Reader, size uint32) (Message, error) {
	if size > MaxSize {
		return Message{}, errors.New("the message is too long")
	}
	// The buffer grows as bytes arrive, because the declared size is untrusted.
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return Message{}, err
	}
	text, whole := strings.CutSuffix(string(data), "\x00")
	if !whole || len(data) != int(size) {
		return Message{}, errors.New("the message is cut short")
	}
	fields := strings.Split(text, "\x00")
	return Message{Verb: Verb(fields[0]), Fields: fields[1:]}, nil
}

// receiveHeader reads a message's first bytes, which carry its descriptors.
// truncated reports whether the kernel dropped any of them.
func (c *Conn) receiveHeader(buf []byte) (n int, fds []int, truncated bool, err error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return 0, nil, false, err
	}
	oob := make([]byte, unix.CmsgSpace(4*MaxFDs))
	var oobn, flags int
	var recvErr error
	err = raw.Read(func(fd uintptr) bool {
		n, oobn, flags, _, recvErr = unix.Recvmsg(int(fd), buf, oob, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(recvErr, unix.EAGAIN)
	})
	err = errors.Join(err, recvErr)
	if err != nil {
		return 0, nil, false, err
	}
	controls, err := unix.ParseSocketControlMessage(oob[:oobn])
	for _, control := range controls {
		rights, _ := unix.ParseUnixRights(&control) // Other control messages carry no descriptors.
		fds = append(fds, rights...)
	}
	if n == 0 {
		err = io.EOF
	}
	return n, fds, flags&unix.MSG_CTRUNC != 0, err
}
