package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Internet is DNS and an HTTPS server for every name, inside the tests' own
// network namespace. A name's first label chooses its address: private, loop,
// six, missing, or anything else for PublicHost. With impostor it gets
// the certificate of another name, with router that and a private address, and with alias a CNAME.
type Internet struct {
	// Sites answers requests. A test adds patterns with a host of its own.
	Sites  *http.ServeMux
	lookup sync.Map
	ca     *x509.Certificate
	key    *ecdsa.PrivateKey
	caFile string
}

// PublicHost is the address of most names, and PrivateHost that of a private one.
const (
	PublicHost  = "203.0.113.10"
	PrivateHost = "10.77.0.5"
)

var internet = sync.OnceValues(func() (*Internet, error) {
	n := &Internet{Sites: http.NewServeMux(), caFile: Work(fmt.Sprint(os.Getuid()), "ca.pem")}
	n.Sites.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, Greeting) })
	n.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	der, err := n.certify(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, Subject: pkix.Name{CommonName: "made-up CA"}})
	if err != nil {
		return nil, err
	}
	n.ca, _ = x509.ParseCertificate(der)
	dns, err1 := net.ListenPacket("udp", "127.0.0.53:53")
	https, err2 := tls.Listen("tcp", ":443", &tls.Config{GetConfigForClient: n.config})
	if err := errors.Join(err1, err2, os.WriteFile(n.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)); err != nil {
		return nil, err
	}
	go n.serveDNS(dns)
	go func() { _ = (&http.Server{Handler: n.Sites, ErrorLog: log.New(io.Discard, "", 0)}).Serve(https) }()
	return n, nil
})

// Online makes the workspace trust the Internet, and returns it.
func (w *Workspace) Online() *Internet {
	w.T.Helper()
	n, err := internet()
	w.Must(err)
	w.Setenv("SSL_CERT_FILE="+n.caFile, "CURL_CA_BUNDLE="+n.caFile, "GIT_SSL_CAINFO="+n.caFile, "NODE_EXTRA_CA_CERTS="+n.caFile)
	return n
}

// LookedUp reports whether a query for the name has reached the DNS server.
func (n *Internet) LookedUp(name string) bool {
	_, seen := n.lookup.Load(name + ".")
	return seen
}

func (n *Internet) certify(c *x509.Certificate) ([]byte, error) {
	c.SerialNumber, c.NotBefore, c.NotAfter = big.NewInt(time.Now().UnixNano()), time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent := n.ca
	if parent == nil {
		parent = c
	}
	return x509.CreateCertificate(rand.Reader, c, parent, &n.key.PublicKey, n.key)
}

// config offers HTTP/2 only for some names, so that both versions are tested.
func (n *Internet) config(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c := &tls.Config{GetCertificate: n.leaf}
	if strings.HasPrefix(hello.ServerName, "h2.") || hello.ServerName == "api.github.com" {
		c.NextProtos = []string{"h2", "http/1.1"}
	}
	return c, nil
}

func (n *Internet) leaf(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	c := &x509.Certificate{Subject: pkix.Name{CommonName: "site"}, IPAddresses: []net.IP{hello.Conn.LocalAddr().(*net.TCPAddr).IP}}
	if hello.ServerName != "" {
		c.DNSNames = []string{hello.ServerName}
	}
	if strings.HasPrefix(hello.ServerName, "impostor.") || strings.HasPrefix(hello.ServerName, "router.") {
		c.DNSNames = []string{"another.example"}
	}
	der, err := n.certify(c)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: n.key}, err
}

func (n *Internet) serveDNS(conn net.PacketConn) {
	for buf := make([]byte, 1500); ; {
		size, client, err := conn.ReadFrom(buf)
		var m dnsmessage.Message
		if err != nil || m.Unpack(buf[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		q := m.Questions[0]
		n.lookup.Store(q.Name.String(), true)
		label, _, _ := strings.Cut(q.Name.String(), ".")
		text, special := map[string]string{"private": PrivateHost, "router": PrivateHost, "loop": "127.0.0.1", "six": PublicV6}[label]
		if !special {
			text = PublicHost
		}
		addr, header := netip.MustParseAddr(text), dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		if label == "alias" {
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.CNAMEResource{CNAME: server(0)}}}
			header.Name = server(0)
		}
		switch {
		case label == "missing":
			m.RCode = dnsmessage.RCodeNameError
		case q.Type == dnsmessage.TypeA && addr.Is4():
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case q.Type == dnsmessage.TypeAAAA && addr.Is6():
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}}}
		default:
			for _, body := range otherRecords(q.Type, label) {
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: body})
			}
		}
		answer, _ := m.Pack()
		_, _ = conn.WriteTo(answer, client)
	}
}

func server(n int) dnsmessage.Name {
	return dnsmessage.MustNewName(fmt.Sprintf("server%d.example.", n))
}

// otherRecords returns a name's records that are not addresses. With the first label many, its SRV records take more than 512 bytes.
func otherRecords(kind dnsmessage.Type, label string) (records []dnsmessage.ResourceBody) {
	switch kind {
	case dnsmessage.TypeSRV:
		for n := 0; n == 0 || (label == "many" && n < 30); n++ {
			records = append(records, &dnsmessage.SRVResource{Target: server(n), Port: 27017})
		}
	case dnsmessage.TypeTXT:
		records = append(records, &dnsmessage.TXTResource{TXT: []string{strings.Repeat("t", 255), "end"}})
	case dnsmessage.TypeMX:
		records = append(records, &dnsmessage.MXResource{MX: server(0)})
	case dnsmessage.TypeNS:
		records = append(records, &dnsmessage.NSResource{NS: server(0)})
	}
	return records
}

// UpstreamProxy is a user's own proxy, which allows port 443.
func (w *Workspace) UpstreamProxy(login proxy.Credentials, owner int) (port uint16, saw func(host string) bool) {
	var seen sync.Map
	gate := &proxy.Proxy{
		Policy:  func() (*policy.Policy, error) { return &policy.Policy{Network: policy.NetworkHTTPS}, nil },
		Observe: func(t proxy.Target, _ *proxy.Refusal) { seen.Store(t.Host, true) },
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	go gate.ServeProxy(l, login.Authenticator(owner))
	return l.Addr().(*net.TCPAddr).AddrPort().Port(), func(host string) bool {
		_, ok := seen.Load(host)
		return ok
	}
}

// ForwardDNS passes queries on to the tests' DNS server, except those for names
// that begin with "silent". It returns a count of the queries that it has dropped.
func (w *Workspace) ForwardDNS(address string) *atomic.Int32 {
	w.Online()
	conn, err := net.ListenPacket("udp", address)
	w.Must(err)
	server, err := net.Dial("udp", "127.0.0.53:53")
	w.Must(err)
	w.T.Cleanup(func() { _, _ = conn.Close(), server.Close() })
	var dropped atomic.Int32
	go func() {
		for buf := make([]byte, 1500); ; {
			size, client, err := conn.ReadFrom(buf)
			var m dnsmessage.Message
			switch {
			case err != nil:
				return
			case m.Unpack(buf[:size]) != nil || len(m.Questions) != 1:
			case strings.HasPrefix(m.Questions[0].Name.String(), "silent"):
				dropped.Add(1)
			default:
				_, _ = server.Write(buf[:size])
				size, _ = server.Read(buf)
				_, _ = conn.WriteTo(buf[:size], client)
			}
		}
	}()
	return &dropped
}
