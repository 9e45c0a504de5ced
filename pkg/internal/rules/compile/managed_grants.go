package compile

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Permits returns nil if the managed policy lets a session be given some grants.
func (m Machine) Permits(p *policy.Policy, grants ...grant.Grant) error {
	d, err := m.ManagedPolicy()
	return cmp.Or(err, d.permitsAll(m, p, grants))
}

// permitsAll takes nil for no managed policy.
func (d *Managed) permitsAll(m Machine, p *policy.Policy, grants []grant.Grant) (err error) {
	for _, g := range grants {
		if d != nil && err == nil {
			err = d.permits(m, p, g)
		}
	}
	return err
}

// permits accepts a value that is wrong, which whoever uses the grant reports.
func (d *Managed) permits(m Machine, p *policy.Policy, g grant.Grant) error {
	r, err := g.Rule()
	var permitted bool
	switch {
	case err != nil, g.Kind == grant.Hide:
		permitted = true
	case g.Kind == grant.Preset:
		permitted = d.permitsPreset(g.Value)
	case g.Kind == grant.Without:
		permitted = slices.Contains(d.Layer.values(grant.Without), g.Value) || (d.lists(g.Kind, g.Value) && !slices.Contains(d.Layer.values(grant.Preset), g.Value))
	case g.Kind == grant.Secret:
		permitted = d.permitsSecret(g.Value)
	case g.Kind == grant.Env:
		permitted = d.lists(g.Kind, g.Value)
	case g.Kind == grant.Exec:
		permitted = d.permitsProgram(m, m.Real(m.Program(r.Path)))
	case r.Path != "":
		path := m.Real(r.Path)
		hides := d.hides(p, d.presetsAgainst(grant.Read)...)
		hides.Rules = append(hides.Rules, d.patternsIn("/")...)
		permitted = hides.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: path, Directory: isDir(path)}).Allowed && d.opens(m, p, r.Kind, path)
	default:
		permitted = d.permitsAddress(p, r)
	}
	if !permitted {
		return Forbidden{g.String()}
	}
	return nil
}

// permitsReach judges the host or the port to which a rule leads, if it leads to any.
func (d *Managed) permitsReach(p *policy.Policy, r policy.Rule) (err error) {
	reached := r
	if r.Kind == policy.Secret {
		reached, err = connectTo(r.Host)
		reached.Proxied = reached.Host != ""
	}
	switch {
	case err != nil:
		return err
	case reached.Kind != policy.Host && (reached.Kind != policy.Connect || reached.Port == 0):
		return nil
	case d.permitsAddress(p, reached), d.namesHost(r.Source, reached) && !p.PortOnly(reached):
		return nil
	}
	reached.Source = ""
	return Forbidden{grant.FromRules(reached)[0].String()}
}

// namesHost reports whether a rule leads to a host that is part of the name of a secret on the list.
func (d *Managed) namesHost(source policy.Source, r policy.Rule) bool {
	name, _ := source.Secret()
	spec, _ := secret.Parse(name) // Any other source has no hosts.
	_, limited := d.Allow[grant.Secret]
	address := net.JoinHostPort(cmp.Or(r.Host, "localhost"), strconv.Itoa(int(cmp.Or(r.Port, policy.HTTPSPort))))
	return limited && slices.Contains(spec.Hosts, address)
}

// permitsSecret accepts a secret on the list, with the same access or less.
func (d *Managed) permitsSecret(name string) bool {
	order := []secret.Access{secret.Read, secret.Limited, secret.All}
	asked, err := secret.Parse(name)
	names, limited := d.Allow[grant.Secret]
	return err != nil || !limited || slices.ContainsFunc(names, func(name string) bool {
		listed, _ := secret.Parse(name) // The file has been checked.
		return listed.Base == asked.Base && slices.Index(order, asked.Access) <= slices.Index(order, listed.Access)
	})
}

func (d *Managed) permitsProgram(m Machine, path string) bool {
	programs, limited := d.Allow[grant.Exec]
	return !limited || slices.ContainsFunc(slices.Concat(programs, d.Layer.values(grant.Exec)), func(listed string) bool {
		return m.System.Within(path, m.Real(listed))
	})
}

// permitsAddress judges a host or a port. A host on the list opens port 443, and its other ports if those are not limited.
func (d *Managed) permitsAddress(p *policy.Policy, r policy.Rule) bool {
	onList := func(kind grant.Kind, matches func(listed policy.Rule) bool) bool {
		values, limited := d.Allow[kind]
		return !limited || slices.ContainsFunc(values, func(value string) bool {
			listed, _ := grant.Grant{Kind: kind, Value: value}.Rule() // The file has been checked.
			return matches(listed)
		})
	}
	host := onList(grant.Host, func(listed policy.Rule) bool { return policy.MatchHost(listed.Host, r.Host) })
	port := onList(grant.Kind(r.Kind), func(listed policy.Rule) bool { return listed.Host == r.Host && listed.Port == r.Port })
	_, limitsHosts := d.Allow[grant.Host]
	_, limitsPorts := d.Allow[grant.Connect]
	switch {
	case r.Kind == policy.Host:
		return host
	case limitsHosts && p.PortOnly(r): // It would open that port on every host.
		return false
	case r.Host == "":
		return port
	case limitsPorts:
		return port || (host && r.Port == policy.HTTPSPort)
	}
	return host
}

// opens reports whether a grant of the paths on the list would give a session a real path.
// A directory on the list therefore does not cover what is hidden or protected in it.
func (d *Managed) opens(m Machine, p *policy.Policy, kind policy.Kind, path string) bool {
	if _, limited := d.Allow[grant.Kind(kind)]; !limited {
		return true
	}
	if kind == policy.Connect {
		return slices.Contains(m.pathsOnList(slices.DeleteFunc(slices.Clone(d.Allow[grant.Connect]), isAddress)), path)
	}
	widest := policy.Policy{System: p.System, Project: p.Project, Rules: slices.DeleteFunc(slices.Clone(p.Rules), func(r policy.Rule) bool {
		return r.Source.IsUsers() || r.Source == policy.FromAgentSandbox
	})}
	var covering []string
	for _, k := range []policy.Kind{policy.Write, policy.Read} {
		for _, listed := range m.pathsOnList(d.Allow[grant.Kind(k)]) {
			listed = m.Workspace.InCopy(listed)
			widest.Rules = append(widest.Rules, policy.Rule{Kind: k, Path: listed})
			if k == kind || k == policy.Write {
				covering = append(covering, listed)
			}
		}
	}
	action := grant.Action(policy.Rule{Kind: kind, Path: path})
	return (m.withinAny(path, covering) || m.withinAny(m.Workspace.InOrigin(path), covering)) && widest.Decide(policy.Command, action).Allowed
}

func isAddress(target string) bool {
	r, _ := grant.Grant{Kind: grant.Connect, Value: target}.Rule() // The file has been checked.
	return r.Path == ""
}

// pathsOnList returns the real paths for some of the managed policy's. It follows only root's symlinks,
// and takes ~ for the account's home, so that neither the user nor a session can move a path on the list.
func (m Machine) pathsOnList(names []string) (paths []string) {
	m.Home, m.Workspace = m.AccountHome, nil
	for _, name := range names {
		to := m.resolve(name)
		if slices.ContainsFunc(to.links, func(link string) bool {
			info, err := os.Lstat(link)
			return err != nil || safefile.Owner(info) != 0
		}) {
			to.real = filepath.Clean(m.Abs(name))
		}
		paths = append(paths, to.real)
	}
	return paths
}

func (m Machine) withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return m.System.Within(path, dir) })
}

// permitsPreset accepts one that a session has by default, and one that gives nothing away.
func (d *Managed) permitsPreset(name string) bool {
	p, _ := preset.Get(name) // Building the policy reports a preset that does not exist.
	if slices.Contains(d.Layer.values(grant.Without), name) {
		return false
	}
	return p.Default || (p.Gives == "" && p.Finds != preset.Agent) || slices.Contains(d.Layer.values(grant.Preset), name) || d.lists(grant.Preset, name)
}

// lists reports whether a kind is not limited, or has a value among those that may be granted.
func (d *Managed) lists(kind grant.Kind, value string) bool {
	values, limited := d.Allow[kind]
	return !limited || slices.Contains(values, value)
}
