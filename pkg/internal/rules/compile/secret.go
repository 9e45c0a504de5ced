package compile

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Npmrc returns the real path of the user's .npmrc.
func (m Machine) Npmrc() string { return m.Real(m.npmrcName()) }

func (m Machine) npmrcName() string {
	return cmp.Or(m.Env.Get("NPM_CONFIG_USERCONFIG"), m.Env.Get("npm_config_userconfig"), "~/.npmrc")
}

// AWSFiles returns where the user has their AWS profiles.
func (m Machine) AWSFiles() secret.AWSFiles {
	return secret.AWSFiles{
		Config:      m.Abs(cmp.Or(m.Env.Get("AWS_CONFIG_FILE"), "~/.aws/config")),
		Credentials: m.Abs(cmp.Or(m.Env.Get("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials")),
	}
}

// SessionControls reports whether a session can write what a path leads to, or a link on the way.
func (m Machine) SessionControls(p *policy.Policy, path string) bool {
	to := m.resolve(path)
	writable := func(path string) bool { return p.Shares(policy.Command, path) || protectedAsNamed(p, path) }
	return writable(to.real) || slices.ContainsFunc(to.links, writable)
}

// TrustedEnv returns the user's environment for a program that nd7 runs outside a session.
// Its PATH lacks the directories that the session can write.
func (m Machine) TrustedEnv(p *policy.Policy) environ.Env {
	dirs := slices.DeleteFunc(filepath.SplitList(m.Env.Get("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || m.SessionControls(p, dir)
	})
	// An empty PATH would mean the working directory.
	return m.Env.With("PATH", cmp.Or(strings.Join(dirs, string(filepath.ListSeparator)), "/usr/bin"))
}

// secretRules returns the rules for a layer's secrets: one that binds each host, and one that lets the session reach it.
func (b *builder) secretRules(l Layer) (rules []policy.Rule, err error) {
	for _, text := range l.values(grant.Secret) {
		spec, err := secret.Parse(text)
		switch {
		case spec.Base == secret.NPM:
			spec.Hosts, err = b.npmHosts()
		case spec.Profile != "":
			spec.Hosts, err = b.awsHosts(spec)
		}
		if err != nil {
			return nil, err
		}
		source := policy.FromSecret(spec.Name)
		served := slices.ContainsFunc(spec.Hosts, func(address string) bool {
			_, err := b.reachSecret(address, l.Source)
			return err == nil
		})
		for _, address := range spec.Hosts {
			reach, err := b.reachSecret(address, l.Source)
			if err != nil && served && spec.Base == secret.NPM { // The user has not named this host, and needs the others.
				b.Warnings = append(b.Warnings, ui.Notef("the secret npm leaves out %s: %v", secret.Short(address), err))
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("the secret %s: %w", spec.Name, err)
			}
			for _, r := range append([]policy.Rule{{Kind: policy.Secret, Host: address}}, reach...) {
				r.Source = source
				rules = append(rules, r)
			}
		}
	}
	return rules, nil
}

// dropReplaced takes out the rules of each secret that a later one of some rules names with another access or header.
func dropReplaced(p *policy.Policy, later []policy.Rule) {
	last := map[string]policy.Source{}
	for _, r := range later {
		if name, ok := r.Source.Secret(); ok {
			spec, _ := secret.Parse(name) // Its rules have been made.
			last[spec.Base] = r.Source
		}
	}
	for base, source := range last {
		withdraw(p, func(r policy.Rule) bool { return r.Source != source && secret.IsOf(r, base) })
	}
}

func (b *builder) awsHosts(spec secret.Spec) ([]string, error) {
	profile, err := b.AWSFiles().Profile(b.Machine.Env, spec.Profile)
	if err != nil {
		return nil, fmt.Errorf("the secret %s: %w", spec.Name, err)
	}
	return profile.Hosts, nil
}

func (b *builder) npmHosts() ([]string, error) {
	switch {
	case b.SessionControls(&b.Policy, b.npmrcName()):
		return nil, fmt.Errorf("the secret npm is not read from %s, because the session can write that file and so choose the hosts", b.Npmrc())
	case !Redacts(&b.Policy) || b.opened(b.Npmrc()):
		b.Warnings = append(b.Warnings, ui.Notef("%s is not hidden, so the session can read any token that is written there", ui.Tilde(b.Npmrc(), b.Home)))
	}
	return secret.NPMHosts(b.Npmrc())
}

// connectTo returns the rule for a connection to one of a secret's addresses.
func connectTo(address string) (policy.Rule, error) {
	if host, _, _ := net.SplitHostPort(address); strings.HasPrefix(host, "*") { // A wildcard is only ever for port 443.
		return policy.Rule{Kind: policy.Connect, Host: host, Port: policy.HTTPSPort}, nil
	}
	return grant.Grant{Kind: grant.Connect, Value: address}.Rule()
}

func (b *builder) reachSecret(address string, from policy.Source) ([]policy.Rule, error) {
	r, err := connectTo(address)
	host, _, _ := net.SplitHostPort(address)
	remedy := "add --connect " + address + ", or use --network filter"
	if strings.HasPrefix(host, "*") {
		remedy = "use --network filter"
	}
	addr, notAddress := netip.ParseAddr(host)
	switch {
	case err != nil:
		return nil, err
	case r.Host == "" && !b.backend().PrivateNetwork:
		return nil, fmt.Errorf("programs reach %s without the proxy here, so it cannot be served", host)
	case b.Policy.Network == policy.NetworkOff && !b.Policy.Decide(policy.Command, grant.Action(r)).Allowed:
		if from == policy.FromConfig || from == policy.FromProjectFile { // Those serve other sessions too. This one gets the placeholder, and no way to the host.
			return nil, nil
		}
		return nil, errors.New("the network is off; " + remedy)
	case r.Port != policy.HTTPSPort || r.Host == "" || (notAddress == nil && !hostname.Public(addr)):
		return []policy.Rule{r}, nil
	case b.Policy.Network == policy.NetworkFilter:
		return []policy.Rule{{Kind: policy.Host, Host: r.Host}}, nil
	}
	return nil, nil
}
