package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const maxHelloSize = 64 << 10

// readOnlyConn lets crypto/tls read a ClientHello without sending a response.
type readOnlyConn struct {
	net.Conn
	from io.Reader
}

func (l readOnlyConn) Read(p []byte) (int, error) { return l.from.Read(p) }
func (readOnlyConn) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// readHello returns the server name (SNI) of a TLS ClientHello, which may be
// empty, and all the bytes that it read. It lets crypto/tls parse the message
// and then aborts the handshake.
func readHello(r io.Reader) (name string, read []byte, err error) {
	var seen bytes.Buffer
	var hello *tls.ClientHelloInfo
	_ = tls.Server(readOnlyConn{from: io.TeeReader(io.LimitReader(r, maxHelloSize), &seen)}, &tls.Config{
		GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = h
			return nil, io.EOF
		},
	}).Handshake()
	if hello == nil {
		return "", seen.Bytes(), errors.New("what it sent is not a TLS hello")
	}
	if hello.ServerName != "" {
		name, err = hostname.Name(hello.ServerName)
	}
	return name, seen.Bytes(), err
}

// checkHello refuses a ClientHello that names a host other than the target, so
// that an allowed host cannot be used to reach another on the same address. It
// returns everything that the client has sent so far.
func (c *connection) checkHello(t Target, early []byte) ([]byte, bool) {
	unread := bytes.NewBuffer(early)
	name, read, err := readHello(io.MultiReader(unread, c.client))
	switch {
	case len(read) == 0: // The client only tested whether it could connect.
	case err != nil:
		_ = c.refuse(t, err.Error(), policy.Rule{Kind: policy.Connect, Host: t.Host, Port: t.Port})
	case name != "" && name != t.Host:
		_ = c.refuse(t, "its TLS hello names another host, "+name, policy.Rule{})
	default:
		return append(read, unread.Bytes()...), true
	}
	return nil, false
}
