package proxy

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// namesOneHost reports whether a rule lists a host by its whole name, and so
// lets it be a server on a private network, as a company's mirror or gateway is.
func namesOneHost(r policy.Rule, t Target) bool {
	return r.Kind == policy.Host && r.Host == t.Host && r.Source != policy.FromAgentSandbox
}

// errProbed ends the handshake of goesBy.
var errProbed = errors.New("the certificate has been seen")

// goesBy reports whether the server at a private address shows a certificate for the target's name.
// Anyone can point a name of theirs at your router, but cannot make the router show that name. So who
// signed the certificate does not matter here, and the client checks that for itself.
func (c *connection) goesBy(t Target, addr netip.Addr) (bool, error) {
	type server struct {
		name string
		addr netip.Addr
	}
	if _, known := c.intranet.Load(server{t.Host, addr}); known {
		return true, nil
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(c.ctx, "tcp", netip.AddrPortFrom(addr, t.Port).String())
	if err != nil {
		return false, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(HandshakeTimeout))
	named := false
	_ = tls.Client(conn, &tls.Config{ServerName: t.Host, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		named = state.PeerCertificates[0].VerifyHostname(t.Host) == nil
		return errProbed
	}}).HandshakeContext(c.ctx)
	if named {
		c.intranet.Store(server{t.Host, addr}, true)
	}
	return named, nil
}
