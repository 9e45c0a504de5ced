package supervisor

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// vault holds the values of a session's secrets, which exist nowhere else in nd7.
type vault struct {
	*run
	shared agent.SharedDir
	// base is the session's environment before any secret.
	base environ.Env

	mu sync.Mutex
	// logins holds the secrets by name. offered are those of a new grant, until the vault sees it in the record.
	logins, offered map[string][]secret.Login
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

// secretNames returns the names of the secrets that some rules bind.
func secretNames(rules []policy.Rule) (names []string) {
	for _, r := range rules {
		if name, ok := r.Source.Secret(); ok && r.Kind == policy.Secret && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// revealingPresets warns of each preset that lets the session read what a secret is to keep from it.
func revealingPresets(p *policy.Policy) (warnings []ui.Note) {
	rules := p.InForce(policy.Command)
	for _, name := range secretNames(rules) {
		spec, _ := secret.Parse(name) // It was checked when it was granted.
		for _, preset := range spec.RevealedBy() {
			if slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Source == policy.FromPreset(preset) }) {
				warnings = append(warnings, ui.Notef("the preset %s lets the session read a stored login, which may be the secret %s itself; leave the preset out", preset, name))
			}
		}
	}
	return warnings
}

// readSecret reads a secret from the user's own configuration, as this process sees it.
func (in Installation) readSecret(p *policy.Policy, name string, detached bool) ([]secret.Login, error) {
	spec, err := secret.Parse(name)
	if err != nil {
		return nil, err
	}
	file, err := config.Load(config.Path(in.Machine))
	if err != nil {
		return nil, err
	}
	writable := func(program string) bool { return in.SessionControls(p, program) }
	return secret.Sources{Env: in.TrustedEnv(p), Writable: writable, Npmrc: in.Npmrc(), Commands: file.SecretCommands, Detached: detached}.Read(spec)
}

// openVault reads the secrets that the session starts with, and puts their placeholders in its environment.
func (r *run) openVault(shared agent.SharedDir) error {
	v := &vault{run: r, shared: shared, logins: map[string][]secret.Login{}, offered: map[string][]secret.Login{}, issued: map[string]issued{}}
	r.vault = v
	r.atEnd(v.close)
	for _, name := range secretNames(r.record.Policy.Rules) {
		logins, err := r.Host.readSecret(&r.record.Policy, name, false)
		if err != nil && r.fromProjectFile(name) {
			return fmt.Errorf("%s asks for a secret: %w", config.ProjectFileName, err)
		}
		if err != nil {
			return err
		}
		v.logins[name] = logins
		v.atStart = true
		r.Env = withoutValues(r.Env, logins)
	}
	r.Warnings = append(r.Warnings, revealingPresets(&r.record.Policy)...)
	v.base = r.Env
	added, err := v.serve()
	if err != nil {
		return fmt.Errorf("cannot serve the secrets: %w", err)
	}
	r.Env = r.Env.WithAll(added)
	r.Withheld = slices.DeleteFunc(slices.Clone(r.Withheld), func(name string) bool { return added.Get(name) != "" })
	r.follower.subscribe(v.follow)
	return r.update(func(record *session.Record) {
		record.ServesSecrets = true
		record.Withheld = r.Withheld
	})
}

func (r *run) fromProjectFile(name string) bool {
	return slices.ContainsFunc(r.Options.Policy.Layers, func(l compile.Layer) bool {
		return l.Source == policy.FromProjectFile && slices.Contains(grant.Values(l.Grants, grant.Secret), name)
	})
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

// ready does what can fail in serving some secrets, and does not serve them yet. It fills in each that has no logins,
// as nd7 run sees it. It returns the variables in which the session has one of the values already.
func (v *vault) ready(secrets map[string][]secret.Login) (exposed []string, err error) {
	if len(secrets) == 0 {
		return nil, nil
	}
	p, err := v.follower.policy()
	if err != nil {
		return nil, err
	}
	var all []secret.Login
	for name := range secrets {
		if len(secrets[name]) == 0 {
			secrets[name], err = v.Host.readSecret(p, name, true)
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

// offer takes secrets whose grant has just been written.
func (v *vault) offer(secrets map[string][]secret.Login) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.Copy(v.offered, secrets)
}

// follow serves the secrets that the policy has, forgets the others, and has later commands get the variables for them.
func (v *vault) follow(p *policy.Policy) (failures []proxy.Failure) {
	if p == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	names := secretNames(p.InForce(policy.Command))
	before := len(v.logins)
	maps.DeleteFunc(v.logins, func(name string, _ []secret.Login) bool { return !slices.Contains(names, name) })
	changed := len(v.logins) != before
	for _, name := range names {
		if logins, ok := v.offered[name]; ok {
			v.logins[name] = logins
			delete(v.offered, name)
			changed = true
		}
	}
	if !changed {
		return nil
	}
	added, err := v.serve()
	if err == nil {
		_, err = v.Host.Store.Update(v.record.PID, func(record *session.Record) error {
			record.Env = added
			return nil
		})
	}
	for _, rule := range p.Grants {
		if err != nil && rule.Kind == policy.Secret {
			failures = append(failures, proxy.Failure{Rule: rule, Reason: "cannot serve the secret: " + err.Error()})
		}
	}
	return failures
}

// serve gives the proxy the secrets, and returns the variables that let programs use them.
func (v *vault) serve() (added environ.Env, err error) {
	if v.trust == nil && len(v.logins) > 0 {
		err = v.begin()
	}
	if err != nil || v.trust == nil {
		return nil, err
	}
	keyring := &proxy.Keyring{Authority: v.trust.authority, Roots: v.trust.roots}
	if v.backend.PrivateNetwork {
		keyring.Trusts = v.trusts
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
func (v *vault) proxySecrets() (secrets []proxy.Secret) {
	var current []issued
	for _, name := range slices.Sorted(maps.Keys(v.logins)) {
		for _, l := range v.logins[name] {
			secrets = append(secrets, proxy.Secret{Source: policy.FromSecret(name), Hosts: l.Hosts, Placeholder: l.Placeholder, Username: l.Username, Value: l.Value})
			i := issued{name, l.Registry, l.Placeholder, l.Variables, sha256.Sum256([]byte(l.Value))}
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

// trusts is false for a process that began before the first secret was granted. Its connections must go on working.
func (v *vault) trusts(client net.Conn) bool {
	if v.atStart {
		return true
	}
	env := environ.Env(proc.ClientEnviron(client.RemoteAddr().(*net.TCPAddr).AddrPort(), client.LocalAddr().(*net.TCPAddr).AddrPort()))
	// A program can overwrite its environment to set its title, as npm does. One that has none to show is taken to be new.
	return env.Get("PATH") == "" || slices.ContainsFunc(caVariables, func(name string) bool { return env.Get(name) == v.trust.bundle })
}

func (r *run) observeUse(use proxy.Use) {
	name, _ := use.Source.Secret()
	entry := auditlog.Entry{
		Event: auditlog.SecretUsed, Source: auditlog.Proxy, Grants: auditlog.Grants(grant.Of(grant.Secret, name)...),
		Method: use.Method, Target: secret.Short(use.Target.String()) + use.Path, Status: use.Status,
	}
	if use.Err != nil {
		entry.Text = use.Err.Error()
	}
	r.recorder.Log.Add(entry)
}
