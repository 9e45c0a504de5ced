package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// replayConn gives back the bytes that have already been read from a connection.
type replayConn struct {
	net.Conn
	from io.Reader
}

func (c replayConn) Read(p []byte) (int, error) { return c.from.Read(p) }

// greets reports whether the client begins TLS with a secret's host, and returns all that it has sent so far.
// Anything else is to be relayed untouched: plain HTTP to that port, or TLS with another name on the same address.
func (c *connection) greets(dialled, bound Target, sent []byte) ([]byte, bool) {
	unread := bytes.NewBuffer(sent)
	name, read, err := readHello(io.MultiReader(unread, c.client))
	// A client that dials a name and then greets another is refused in the handshake.
	meant := net.ParseIP(dialled.Host) == nil || cmp.Or(name, dialled.Host) == bound.Host
	return append(read, unread.Bytes()...), len(read) == 0 || (err == nil && meant)
}

// terminate ends the client's TLS, and forwards its requests to the target. first is what the client has sent so far.
func (c *connection) terminate(t Target, first []byte) {
	conn := batched(replayConn{c.client, io.MultiReader(bytes.NewReader(first), c.client)})
	client := tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// A client sends no name for an address.
		if name, _ := hostname.Name(hello.ServerName); name != t.Host && (hello.ServerName != "" || net.ParseIP(t.Host) == nil) {
			return nil, c.refuse(t, "its TLS hello does not name that host", policy.Rule{})
		}
		leaf, err := c.keyring.Load().Authority.leaf(t.Host)
		if err != nil {
			return nil, err
		}
		return &tls.Config{Certificates: []tls.Certificate{*leaf}, NextProtos: c.protocolsFor(t, hello.SupportedProtos)}, nil
	}})
	if err := client.HandshakeContext(c.ctx); err != nil {
		if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
			_ = c.refuse(t, "the host has a secret, and the program does not take the session's CA from variables such as SSL_CERT_FILE", policy.Rule{})
		}
		return
	}
	c.serveHTTP(client, client.ConnectionState().NegotiatedProtocol == "h2", func(r *http.Request) (Target, bool) {
		named, ok := targetOf(r)
		return t, ok && named == t
	})
}

// ServePlain serves clients that send an HTTPS request without its TLS, as gh does on a unix socket. The Host header names the target.
func (px *Proxy) ServePlain(l net.Listener, authenticate Authenticator) {
	px.accept(l, func(c *connection) {
		c.tunnelled = true
		if authenticate(c.client, "") {
			c.serveHTTP(c.client, false, targetOf)
		}
	})
}

func targetOf(r *http.Request) (Target, bool) {
	authority := url.URL{Host: r.Host}
	host, err := hostname.Name(authority.Hostname())
	port, badPort := strconv.ParseUint(cmp.Or(authority.Port(), strconv.Itoa(policy.HTTPSPort)), 10, 16)
	return Target{host, uint16(port)}, err == nil && badPort == nil && port != 0
}

// oneListener gives a server one connection, and then waits for the end of that connection.
type oneListener struct {
	conn  net.Conn
	ctx   context.Context
	taken bool
}

func (l *oneListener) Accept() (net.Conn, error) {
	if !l.taken {
		l.taken = true
		return l.conn, nil
	}
	<-l.ctx.Done()
	return nil, net.ErrClosed
}

func (l *oneListener) Close() error   { return nil }
func (l *oneListener) Addr() net.Addr { return l.conn.LocalAddr() }

var silent = log.New(io.Discard, "", 0)

// serveHTTP returns when the client's connection has ended. route returns a request's target, and whether the request may go there.
func (c *connection) serveHTTP(client net.Conn, http2 bool, route func(*http.Request) (Target, bool)) {
	_ = c.client.SetDeadline(time.Time{})
	// Each client has its own connections to the server, which end with it.
	transport := &http.Transport{
		DialContext: c.dialChecked, TLSClientConfig: &tls.Config{RootCAs: c.keyring.Load().Roots}, ForceAttemptHTTP2: http2,
		DisableCompression: true, TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: time.Second,
	}
	defer transport.CloseIdleConnections()
	server := &http.Server{ErrorLog: silent, ReadHeaderTimeout: time.Minute, DisableGeneralOptionsHandler: true}
	var upgraded atomic.Bool
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t, ok := route(r)
		if !ok || r.Method == http.MethodConnect {
			http.Error(w, c.refuse(t, "its Host header does not name that host", policy.Rule{}).Error(), http.StatusMisdirectedRequest)
			return
		}
		defer func() {
			if upgraded.Load() { // The server reports no end for a connection that has been taken over.
				c.cancel()
			}
		}()
		c.forwardRequest(w, r, t, transport)
	})
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		upgraded.Store(state == http.StateHijacked)
		if state == http.StateClosed {
			c.cancel()
		}
	}
	_ = server.Serve(&oneListener{conn: client, ctx: c.ctx})
}

// dialChecked connects as for any other client, under the policy of this moment.
func (c *connection) dialChecked(_ context.Context, _, address string) (net.Conn, error) {
	t, _ := targetOf(&http.Request{Host: address})
	d, err := c.authorize(t)
	if err != nil {
		return nil, err
	}
	server, err := c.dial(t, d)
	if err != nil {
		return nil, err
	}
	return batched(server), nil
}

// copyBuffers saves an allocation for each response.
type copyBuffers struct{ sync.Pool }

var buffers = &copyBuffers{sync.Pool{New: func() any { return new([64 << 10]byte) }}}

func (b *copyBuffers) Get() []byte     { return b.Pool.Get().(*[64 << 10]byte)[:] }
func (b *copyBuffers) Put(data []byte) { b.Pool.Put((*[64 << 10]byte)(data)) }

// forwardRequest sends one request on, and streams the response back. A transport follows no redirect.
func (c *connection) forwardRequest(w http.ResponseWriter, r *http.Request, t Target, transport *http.Transport) {
	send := roundTripper(func(out *http.Request) (*http.Response, error) { return c.send(out, t, transport) })
	reverse := &httputil.ReverseProxy{Transport: send, FlushInterval: -1, ErrorLog: silent, BufferPool: buffers}
	reverse.Rewrite = func(p *httputil.ProxyRequest) {
		// The server is to get what the client sent. The reverse proxy has taken the query's odd parts and these headers out.
		p.Out.URL = &url.URL{Scheme: "https", Host: t.String(), RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery}
		SetPath(p.Out, sentPath(r))
		for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
			if values, ok := r.Header[name]; ok {
				p.Out.Header[name] = values
			}
		}
	}
	reverse.ModifyResponse = func(response *http.Response) error {
		if _, typed := response.Header["Content-Type"]; !typed {
			w.Header()["Content-Type"] = nil // Otherwise the server would guess one.
		}
		return nil
	}
	reverse.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		status, text := http.StatusBadGateway, describeFailure(t, err)
		if _, refused := errors.AsType[*Refusal](err); refused {
			status = http.StatusForbidden
		}
		http.Error(w, text, status)
		// The response is left unfinished, so that a client which ignores the status, as curl does, fails as it would have without nd7.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is.
	reverse.ServeHTTP(w, r)
}

// describeFailure repeats only errors from before a request was sent. A later one may quote the server, and so the secret.
func describeFailure(t Target, err error) string {
	refusal, refused := errors.AsType[*Refusal](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, upstream := errors.AsType[*upstreamError](err)
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case refused:
		return refusal.Error()
	case unverified || upstream || network:
		return "nd7's proxy cannot reach " + t.String() + ": " + err.Error()
	}
	return "nd7's proxy got no valid response from " + t.String()
}
