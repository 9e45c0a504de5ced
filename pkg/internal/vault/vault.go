// Package vault keeps secrets from a session that must still use them. It holds their
// values for the proxy, and gives the session placeholders, a CA, and copies of settings without their secrets.
package vault

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/proxy/forge"
	"github.com/nd7-dev/nd7/pkg/internal/proxy/sigv4"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Vault holds the values of a session's secrets, which exist nowhere else in nd7.
type Vault struct {
	*control.Session
	proxy  *proxy.Proxy
	shared agent.SharedDir
	// base is the session's environment before any secret.
	base environ.Env
	// redactor knows what the session started without.
	redactor redact.Redactor
	project  *project

	mu sync.Mutex
	// logins holds the secrets by name.
	logins secret.Logins
	// services holds the proxy's service for each secret that has one, by name.
	services map[string]proxy.Service
	// issued holds every placeholder so far.
	issued map[string]issued
	// atStart is true if the program itself was started with the CA.
	atStart bool
	// The rest is set when the first secret comes.
	trust     *trust
	proxies   environ.Env
	socket    string
	listeners []net.Listener
}

// New returns an empty vault, which keeps the files that the session needs in a shared directory.
func New(s *control.Session, p *proxy.Proxy, shared agent.SharedDir, r redact.Redactor) *Vault {
	return &Vault{
		Session: s, proxy: p, shared: shared, redactor: r, project: newProject(s),
		logins: secret.Logins{}, services: map[string]proxy.Service{}, issued: map[string]issued{},
	}
}

// Open serves the secrets that the session starts with. It returns the environment
// without their values, and the variables to add to it.
func (v *Vault) Open(secrets secret.Logins, env environ.Env) (base, added environ.Env, err error) {
	maps.Copy(v.logins, secrets)
	v.atStart = len(secrets) > 0
	v.base = env
	for _, logins := range secrets {
		v.base = withoutValues(v.base, logins)
	}
	added, err = v.serve()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot serve the secrets: %w", err)
	}
	return v.base, added, nil
}

// withoutValues puts the placeholder wherever a variable has a secret's value, under whatever name.
func withoutValues(env environ.Env, logins []secret.Login) environ.Env {
	const shortest = 8 // Anything shorter may be part of some other value.
	env = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		for _, l := range logins {
			if l.Value != "" && (value == l.Value || len(l.Value) >= shortest) {
				value = strings.ReplaceAll(value, l.Value, l.Placeholder)
			}
		}
		env[i] = name + "=" + value
	}
	return env
}

// servedRedactor returns the redactor that also knows the secrets which are served now. The caller holds mu.
func (v *Vault) servedRedactor(released ...string) redact.Redactor {
	r := v.redactor
	r.Placeholders = map[string]string{}
	given := slices.Clone(released)
	for _, name := range slices.Sorted(maps.Keys(v.logins)) {
		for _, l := range v.logins[name] {
			r.Placeholders[l.Value] = l.Placeholder
			given = append(given, l.Variables...)
		}
	}
	r.Lacks = func(variable string) bool { return !slices.Contains(given, variable) && v.base.Get(variable) == "" }
	return r
}

// Ready does what can fail in serving some secrets, and does not serve them yet. It fills in each that has no logins,
// as nd7 run sees it. It returns the variables in which the session has one of the values already.
func (v *Vault) Ready(secrets secret.Logins) (exposed []string, err error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	p, err := v.Policy()
	if err != nil {
		return nil, err
	}
	var all []secret.Login
	for name := range secrets {
		if len(secrets[name]) == 0 {
			secrets[name], err = config.ReadSecret(v.Machine, p, name, true)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, secrets[name]...)
	}
	for i, entry := range withoutValues(v.base, all) {
		if name, _, _ := strings.Cut(entry, "="); entry != v.base[i] {
			exposed = append(exposed, name)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.trust == nil {
		if err := v.begin(); err != nil {
			return nil, fmt.Errorf("cannot serve the secret: %w", err)
		}
	}
	return exposed, nil
}

// Follow serves the secrets that the policy has, forgets the others, and has later commands get the variables for them.
// granted are those of a grant that has just been written, and replace any of the same name.
func (v *Vault) Follow(p *policy.Policy, granted secret.Logins) (failures []proxy.Failure) {
	v.mu.Lock()
	defer v.mu.Unlock()
	names := secret.Names(p.InForce(policy.Command))
	before := len(v.logins)
	maps.DeleteFunc(v.logins, func(name string, _ []secret.Login) bool { return !slices.Contains(names, name) })
	changed := len(v.logins) != before
	added := v.PreparedSecrets()
	maps.DeleteFunc(added, func(name string, _ []secret.Login) bool { return v.logins[name] != nil })
	maps.Copy(added, granted)
	for _, name := range names {
		if logins, ok := added[name]; ok {
			v.logins[name] = logins
			changed = true
		}
	}
	maps.DeleteFunc(v.services, func(name string, _ proxy.Service) bool { return v.logins[name] == nil || added[name] != nil })
	if !changed {
		return nil
	}
	env, err := v.serve()
	if err == nil {
		err = v.Amend(func(record *session.Record) { record.Env = env })
	}
	for _, rule := range p.Grants {
		if err != nil && rule.Kind == policy.Secret {
			failures = append(failures, proxy.Failure{Rule: rule, Reason: "cannot serve the secret: " + err.Error()})
		}
	}
	return failures
}

// serve gives the proxy the secrets, and returns the variables that let programs use them.
func (v *Vault) serve() (added environ.Env, err error) {
	if v.trust == nil && len(v.logins) > 0 {
		err = v.begin()
	}
	if err != nil || v.trust == nil {
		return nil, err
	}
	keyring := &proxy.Keyring{Authority: v.trust.authority, Roots: v.trust.roots}
	if v.atStart || v.Backend.PrivateNetwork {
		keyring.Trusts = v.trusts
	}
	for _, entry := range v.base {
		name, value, _ := strings.Cut(entry, "=")
		if _, isSecret := redact.Variable(name, value); isSecret && value != "" {
			keyring.Given = append(keyring.Given, value)
		}
	}
	keyring.Secrets = v.proxySecrets()
	v.proxy.SetKeyring(keyring)
	if len(v.logins) == 0 {
		return nil, nil
	}
	return v.environment()
}

// issued is a placeholder that the session has been given, and what it was given for.
type issued struct {
	name, registry, placeholder string
	variables                   []string
	// valueHash lets a revoked value be forgotten.
	valueHash [sha256.Size]byte
}

// standsFor reports whether a program may hold this placeholder for another one. That is so after a renewal,
// and when two secrets share a variable or a value, since a variable has room for only one placeholder.
func (i issued) standsFor(other issued) bool {
	shared := func(variable string) bool { return slices.Contains(other.variables, variable) }
	return (i.name == other.name && i.registry == other.registry) || i.valueHash == other.valueHash || slices.ContainsFunc(i.variables, shared)
}

// proxySecrets returns each login under its own placeholder, and after all those, under the others that stand for it.
// A value keeps its own hosts under each.
func (v *Vault) proxySecrets() (secrets []proxy.Secret) {
	var current []issued
	for _, name := range slices.Sorted(maps.Keys(v.logins)) {
		spec, _ := secret.Parse(name) // It has been read.
		for _, l := range v.logins[name] {
			secrets = append(secrets, v.proxySecret(spec, l))
			i := issued{spec.Base, l.Registry, l.Placeholder, l.Variables, sha256.Sum256([]byte(l.Value))}
			current = append(current, i)
			v.issued[i.placeholder] = i
		}
	}
	for n, own := range current {
		for _, other := range v.issued {
			if other.placeholder != own.placeholder && other.standsFor(own) {
				alias := secrets[n]
				alias.Placeholder = other.placeholder
				secrets = append(secrets, alias)
			}
		}
	}
	return secrets
}

func (v *Vault) proxySecret(spec secret.Spec, l secret.Login) proxy.Secret {
	s := proxy.Secret{
		Source: policy.FromSecret(spec.Name), Hosts: l.Hosts, Placeholder: l.Placeholder, Username: l.Username, Value: l.Value,
		Header: spec.Header, Service: v.services[spec.Name], Unchecked: spec.Access == secret.All,
	}
	if l.AWS != nil {
		s.Signs, s.Value, s.Except = true, "", sigv4.UnsignedHosts()
	}
	switch {
	case s.Service != nil:
	case l.AWS != nil:
		s.Service = v.newSigner(spec.Name, l)
	case spec.IsForge() && spec.Access != secret.All:
		s.Service = &forge.Scope{Secret: spec.Base, ReadOnly: spec.Access == secret.Read, Project: v.project, Consent: v.consentFor(s.Source)}
	}
	v.services[spec.Name] = s.Service
	return s
}

func (v *Vault) consentFor(source policy.Source) func(context.Context, proxy.Operation) error {
	return func(ctx context.Context, o proxy.Operation) error {
		o.Secret = source
		return v.proxy.User.Consent(ctx, o)
	}
}

// trusts is false for a process that began before the first secret was granted. Its connections must go on working.
func (v *Vault) trusts(client net.Conn) bool {
	if v.atStart {
		return true
	}
	env := environ.Env(proc.ClientEnviron(client.RemoteAddr().(*net.TCPAddr).AddrPort(), client.LocalAddr().(*net.TCPAddr).AddrPort()))
	// A program can overwrite its environment to set its title, as npm does. One that has none to show is taken to be new.
	return env.Get("PATH") == "" || slices.ContainsFunc(caVariables, func(name string) bool { return env.Get(name) == v.trust.bundle })
}
