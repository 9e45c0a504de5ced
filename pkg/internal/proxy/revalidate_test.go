package proxy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func listenLocal(t *testing.T) (net.Listener, uint16) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l, l.Addr().(*net.TCPAddr).AddrPort().Port()
}

// echoServer starts a server and returns its port.
func echoServer(t *testing.T) uint16 {
	l, port := listenLocal(t)
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer c.Close()
				_, _ = io.Copy(c, c)
			}()
		}
	}()
	return port
}

func echoes(c net.Conn) bool {
	_, _ = io.WriteString(c, "x")
	_, err := c.Read(make([]byte, 1))
	return err == nil
}

// waitForReset fails the test unless the proxy resets the connection.
func waitForReset(t *testing.T, c net.Conn) {
	t.Helper()
	if _, err := io.ReadAll(c); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the connection was not reset: %v", err)
	}
}

func TestTheProxyFollowsThePolicy(t *testing.T) {
	var current atomic.Pointer[policy.Policy]
	allow := func(ports ...uint16) {
		p := &policy.Policy{System: policy.Linux, Network: policy.NetworkOff}
		for _, port := range ports {
			p.Grants = append(p.Grants, policy.Rule{Kind: policy.Connect, Port: port})
		}
		current.Store(p)
	}
	px := denyAll()
	px.Policy = func() (*policy.Policy, error) {
		if p := current.Load(); p != nil {
			return p, nil
		}
		return nil, errors.New("the record is corrupt")
	}
	l, _ := listenLocal(t)
	go px.ServeProxy(l, nil)
	connect := func(port uint16, want string) net.Conn {
		t.Helper()
		c, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		_ = c.SetDeadline(time.Now().Add(5 * time.Second))
		fmt.Fprintf(c, "CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n", port)
		response := make([]byte, 1024)
		n, _ := c.Read(response)
		if !strings.Contains(string(response[:n]), want) {
			t.Fatalf("got %q, want %q", response[:n], want)
		}
		return c
	}
	first, second := echoServer(t), echoServer(t)

	// A grant and a revoke apply to new connections without Revalidate.
	allow()
	connect(first, "403 Forbidden: ask the user")
	allow(first, second)
	revoked := connect(first, "200 OK")
	kept := connect(second, "200 OK")
	allow(second)
	connect(first, "403 Forbidden: ask the user")

	px.Revalidate()
	waitForReset(t, revoked)
	if !echoes(kept) {
		t.Error("Revalidate closed a connection that is still allowed")
	}

	current.Store(nil)
	connect(second, "403 Forbidden\r\n")
	px.Revalidate()
	waitForReset(t, kept)
}
