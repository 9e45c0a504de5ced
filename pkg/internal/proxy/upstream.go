package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpproxy"
)

// Upstream is the user's own HTTPS_PROXY, with their NO_PROXY.
type Upstream struct {
	URL      *url.URL
	proxyFor func(*url.URL) (*url.URL, error)
}

// FindUpstream returns nil if the environment names no proxy. Its errors do not
// repeat the value, which may hold a password.
func FindUpstream(getenv func(string) string) (*Upstream, error) {
	value := cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy"))
	if value == "" {
		return nil, nil
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	u, err := url.Parse(value)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("HTTPS_PROXY is not an http:// or https:// URL, and nd7 can chain to no other kind of proxy")
	}
	// A part of such a password would be taken for the host, and be shown in errors.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the login in HTTPS_PROXY has a /, ? or # that must be percent-encoded")
	}
	config := httpproxy.Config{HTTPSProxy: value, NoProxy: cmp.Or(getenv("NO_PROXY"), getenv("no_proxy"))}
	return &Upstream{u, config.ProxyFunc()}, nil
}

func (u *Upstream) handles(t Target) bool {
	if u == nil {
		return false
	}
	via, _ := u.proxyFor(&url.URL{Scheme: "https", Host: t.String()}) // It fails only for http URLs.
	return via != nil
}

// Address returns the proxy's host and port.
func (u *Upstream) Address() string {
	return net.JoinHostPort(u.URL.Hostname(), cmp.Or(u.URL.Port(), map[string]string{"http": "80", "https": "443"}[u.URL.Scheme]))
}

// upstreamError is a failure of the user's own proxy. Its text is one line, and never holds the login.
type upstreamError struct {
	address string
	cause   error
}

func (e *upstreamError) Error() string {
	// A certificate's names can be part of the cause, and the text goes into a status line.
	printable := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	return strings.Map(printable, fmt.Sprintf("the user's own proxy (HTTPS_PROXY, %s) failed: %v", e.address, e.cause))
}

func (u *Upstream) dial(ctx context.Context, t Target) (net.Conn, error) {
	plain := &net.Dialer{Timeout: dialTimeout}
	dial := plain.DialContext
	if u.URL.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: plain}).DialContext
	}
	conn, err := dial(ctx, "tcp", u.Address())
	if err == nil {
		err = u.tunnel(conn, t)
		if err != nil {
			_ = conn.Close()
		}
	}
	if err != nil {
		return nil, &upstreamError{u.Address(), err}
	}
	return conn, nil
}

func (u *Upstream) tunnel(conn net.Conn, t Target) error {
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	login := ""
	if user := u.URL.User; user != nil {
		password, _ := user.Password()
		login = "Proxy-Authorization: " + basic(user.Username(), password) + "\r\n"
	}
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", t, login); err != nil {
		return err
	}
	return readConnectResponse(conn)
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// readConnectResponse reads the upstream proxy's response one byte at a time, so
// that it consumes none of the tunnelled data.
func readConnectResponse(r io.Reader) error {
	var header []byte
	one := make([]byte, 1)
	for !bytes.HasSuffix(header, []byte("\n\r\n")) && !bytes.HasSuffix(header, []byte("\n\n")) {
		if _, err := io.ReadFull(r, one); err != nil || len(header) > MaxHeaderSize {
			return errors.New("it gave no answer to CONNECT")
		}
		header = append(header, one[0])
	}
	answer, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(header)), &http.Request{Method: http.MethodConnect})
	if err != nil {
		return errors.New("its answer to CONNECT is malformed")
	}
	_ = answer.Body.Close()
	// The proxy's own words are left out, because they may repeat the login.
	status := strings.TrimSpace(fmt.Sprint(answer.StatusCode, " ", http.StatusText(answer.StatusCode)))
	switch {
	case answer.StatusCode == http.StatusProxyAuthRequired:
		return fmt.Errorf("it answered %s, so the login in HTTPS_PROXY is missing or wrong, or it does not take Basic authentication", status)
	case answer.StatusCode/100 != 2:
		return fmt.Errorf("it answered %s", status)
	}
	return nil
}
