package proxy

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// denyAll allows nothing, so no test here makes a lookup or a connection.
func denyAll() *Proxy {
	p := &policy.Policy{System: policy.Linux, Network: policy.NetworkFilter}
	return &Proxy{
		Policy:       func() (*policy.Policy, error) { return p, nil },
		AllowCommand: func(r policy.Rule) string { return "nd7 allow --" + r.String() },
		Observe:      func(Target, *Refusal) {},
	}
}

var requests = map[string]string{
	"CONNECT A.example.:443 HTTP/1.1\r\n\r\n":                                         "403 Forbidden: ask the user to run nd7 allow --host a.example\r\n",
	"CONNECT a.example:22 HTTP/1.1\r\n\r\nearly":                                      "--connect a.example:22",
	"CONNECT [::1]:5432 HTTP/1.1\r\n\r\n":                                             "--connect 5432",
	"GET http://a.example/ HTTP/1.1\r\n\r\n":                                          "--connect a.example:80",
	"CONNECT a.example\x00.b:443 HTTP/1.1\r\n\r\n":                                    "400",
	"CONNECT a%00.example:443 HTTP/1.1\r\n\r\n":                                       "400",
	"CONNECT a.example HTTP/1.1\r\n\r\n":                                              "names no port",
	"GET / HTTP/1.1\r\nHost: a\r\n\r\n":                                               "this is a proxy",
	"CONNECT a:443 HTTP/1.1\r\nX: " + strings.Repeat("x", MaxHeaderSize) + "\r\n\r\n": "header is over",
}

func TestReplies(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go denyAll().ServeProxy(l, nil)
	for request, want := range requests {
		c, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(c, request)
		if reply, _ := io.ReadAll(c); !strings.Contains(string(reply), want) {
			t.Errorf("%.60q: got %q, want %q", request, reply, want)
		}
		c.Close()
	}
}

func FuzzRequest(f *testing.F) {
	for request := range requests {
		f.Add([]byte(request))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := readRequest(bytes.NewReader(data)); err == nil {
			if name, _ := hostname.Name(r.target.Host); name != r.target.Host || r.target.Port == 0 || !bytes.Contains(data, r.early) || !bytes.HasSuffix(r.header(), []byte("\r\n\r\n")) {
				t.Errorf("%q gave %+v", data, r.target)
			}
		}
	})
}

func FuzzHello(f *testing.F) {
	client, server := net.Pipe()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: "A.example"}).Handshake() }()
	name, hello, err := readHello(server)
	server.Close()
	if name != "a.example" {
		f.Fatalf("a real hello gave %q, %v", name, err)
	}
	f.Add(hello)
	f.Add(hello[:len(hello)/2])
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, read, _ := readHello(bytes.NewReader(data)); !bytes.HasPrefix(data, read) {
			t.Errorf("the bytes read are not those sent")
		}
	})
}

func FuzzUpstreamAnswer(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"))
	f.Add([]byte("HTTP/1.0 407 No\n\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		const tunnel = "\x16tunnel"
		if rest := bytes.NewBufferString(string(data) + tunnel); readConnectResponse(rest) == nil && rest.Len() < len(tunnel) {
			t.Errorf("it read into the tunnel")
		}
	})
}

func FuzzQuery(f *testing.F) {
	for _, name := range []string{"a.example.", "localhost.", "a\x00b.example."} {
		query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA}}}).Pack()
		f.Add(query)
	}
	names := &DNSServer{Proxy: denyAll()}
	f.Fuzz(func(t *testing.T, query []byte) {
		var m dnsmessage.Message
		if answer := names.answer(query, maxUDPAnswer); answer != nil && (m.Unpack(answer) != nil || len(names.byName) > 0) {
			t.Errorf("a proxy that allows nothing answered %+v", m)
		}
	})
}
