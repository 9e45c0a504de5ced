package proxy

import (
	"crypto/x509"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Secret is a value that the proxy puts in place of a placeholder.
type Secret struct {
	// Source is that of the policy's rules for it, and Hosts are those that it was read for, as HOST:PORT or *.SUFFIX:PORT.
	// It goes only to a host that both name.
	Source policy.Source
	Hosts  []string
	// Except has patterns, as path.Match takes them, for the names that a wildcard among the hosts does not cover.
	Except []string
	// Username is set if Value is a password, which is then sent by Basic authentication.
	Placeholder, Username, Value string
	// Header, unless it is "", is one more in which the placeholder is replaced. It is in canonical form.
	Header string
	// Signs is true if Placeholder is the ID of a key. It is never replaced, since the Service signs the request again.
	Signs bool
	// Service is nil unless the proxy knows the API at the hosts.
	Service Service
	// Unchecked lets other credentials go to the hosts without the user's yes.
	Unchecked bool
}

// Keyring is what the proxy needs in order to serve secrets. It never changes: a new one replaces it.
type Keyring struct {
	Secrets   []Secret
	Authority *Authority
	// Roots verify the real servers.
	Roots *x509.CertPool
	// Trusts reports whether a client of an ordinary listener trusts the Authority. If it is nil, none does.
	// The connections of a client that does not are left untouched.
	Trusts func(client net.Conn) bool
	// Given are the secrets that the user has given the session openly. As credentials they need no yes.
	Given []string
}

// Use is one request in which a secret was sent, or would have been.
type Use struct {
	Source       policy.Source
	Method, Path string
	Target       Target
	// Status is 0 if the server gave no response, and Err is then why.
	Status int
	Err    error
}

// SetKeyring replaces the secrets.
func (px *Proxy) SetKeyring(k *Keyring) { px.keyring.Store(k) }

// rule returns the rule by which the secret may go to a target, if it was read for that.
func (s Secret) rule(t Target) (policy.Rule, bool) {
	excepted := slices.ContainsFunc(s.Except, func(pattern string) bool {
		matches, _ := path.Match(pattern, t.Host) // A malformed pattern matches nothing.
		return matches
	})
	for _, address := range s.Hosts {
		host, port, _ := net.SplitHostPort(address)
		if port == strconv.Itoa(int(t.Port)) && (host == t.Host || (policy.MatchHost(host, t.Host) && !excepted)) {
			return policy.Rule{Kind: policy.Secret, Host: address, Source: s.Source}, true
		}
	}
	return policy.Rule{}, false
}

// secretsFor returns those that the current policy binds to a target. A revoke of any then resets the connection.
func (c *connection) secretsFor(t Target) (bound []Secret) {
	k := c.keyring.Load()
	if k == nil {
		return nil
	}
	for _, s := range k.Secrets {
		if rule, ok := s.rule(t); ok && c.require(requirement{secret: rule}) {
			bound = append(bound, s)
		}
	}
	return bound
}

// terminates reports whether the proxy is to end the client's TLS itself, and for which target.
// A client that has resolved localhost by itself has left only an address.
func (c *connection) terminates(t Target) (Target, bool) {
	k := c.keyring.Load()
	if k == nil || (!c.servesSecrets && k.Trusts == nil) {
		return t, false
	}
	candidates := []Target{t}
	if policy.IsLoopback(t.Host) {
		candidates = append(candidates, Target{"localhost", t.Port})
	}
	for _, named := range candidates {
		bound := slices.ContainsFunc(k.Secrets, func(s Secret) bool {
			_, ok := s.rule(named)
			return ok
		})
		if bound && (c.servesSecrets || k.Trusts(c.client)) && len(c.secretsFor(named)) > 0 {
			return named, true
		}
	}
	return t, false
}

// identifySecretHost is identify for an address that the policy allows. If a secret's host has that address,
// as by /etc/hosts, which the session's DNS does not see, the TLS hello says whether that host is meant.
func (c *connection) identifySecretHost(addr netip.Addr, t Target) (host string, read []byte) {
	k := c.keyring.Load()
	if k == nil {
		return t.Host, nil
	}
	var names []string
	for _, s := range k.Secrets {
		for _, bound := range s.Hosts {
			if name, ok := strings.CutSuffix(bound, ":"+strconv.Itoa(int(t.Port))); ok && name != t.Host && name[0] != '*' && c.resolvesTo(name, addr) {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return t.Host, nil
	}
	host, read, _ = readHello(c.client) // Without a name, the connection goes to the address.
	if !slices.Contains(names, host) {
		host = t.Host
	}
	return host, read
}
