package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Managed is the policy that root has set for the machine. Build and Grant go no further than it lets them.
type Managed struct {
	// Path is where the file is.
	Path string
	// Layer is in force in every session.
	Layer Layer
	// Values has the keys with one value, as the config has them.
	Values map[string]string
	// Network is the widest mode, and Reduced is true if a session may do without namespaces.
	Network policy.Network
	Reduced bool
	// Allow has all that may be granted of a kind. A kind that it lacks is not limited.
	Allow map[grant.Kind][]string
	// Projects has the directories in which a session may start. If it is nil, that is any.
	Projects []string
}

// ManagedPolicy reads the managed policy. It returns nil if there is none.
func (m Machine) ManagedPolicy() (*Managed, error) {
	if m.ReadManaged == nil {
		return nil, nil
	}
	return m.ReadManaged()
}

// Forbidden is the error for something that the managed policy rules out.
type Forbidden struct{ What string }

func (f Forbidden) Error() string {
	return fmt.Sprintf("your administrator's %s does not allow %s", policy.FromManaged, f.What)
}

// Wider reports whether a network mode reaches more than another.
func Wider(a, b policy.Network) bool {
	modes := []policy.Network{policy.NetworkOff, policy.NetworkFilter, policy.NetworkHTTPS}
	return slices.Index(modes, a) > slices.Index(modes, b)
}

// bind returns the options for a session under the managed policy. It refuses a flag that goes beyond that.
// A file's grant is left out with a warning instead, since one file may serve several machines.
func (d *Managed) bind(m Machine, o Options) (Options, error) {
	switch {
	case Wider(o.Network, d.Network):
		return o, Forbidden{"--network " + string(o.Network)}
	case o.Reduced && !d.Reduced:
		return o, Forbidden{"--reduced"}
	}
	asked := o.Layers
	o.Layers = []Layer{d.layerFor(m)}
	ungranted, err := d.ungranted(m, o, asked)
	if err != nil {
		return o, err
	}
	if err := d.checkProject(m, ungranted, o.Project); err != nil {
		return o, err
	}
	var kept []Layer
	for _, l := range asked {
		grants := l.Grants
		l.Grants = nil
		for _, g := range grants {
			switch err := d.permits(m, ungranted, g); {
			case err == nil:
				l.Grants = append(l.Grants, g)
			case l.Source == policy.FromFlag:
				return o, err
			default:
				o.Warnings = append(slices.Clip(o.Warnings), ui.Notef("%s: %v, so that is left out", l.Source, err))
			}
		}
		// A list of programs that has lost its entries must not let every program run.
		l.LimitExec = l.LimitExec || len(grant.Values(grants, grant.Exec)) > 0
		kept = append(kept, l)
	}
	o.Layers = append(kept, o.Layers...) // It comes last, so its presets stay after --without all.
	return o, nil
}

// layerFor hides a path in the home directory in the account's too, since the user chooses $HOME.
func (d *Managed) layerFor(m Machine) Layer {
	l := d.Layer
	for _, value := range l.values(grant.Hide) {
		if rest, inHome := strings.CutPrefix(value, "~"); inHome && m.Home != m.AccountHome {
			l.Grants = append(slices.Clip(l.Grants), grant.Grant{Kind: grant.Hide, Value: m.AccountHome + rest})
		}
	}
	return l
}

// ungranted returns the policy that a session has without the user's layers. Only a path is judged by its rules.
func (d *Managed) ungranted(m Machine, o Options, asked []Layer) (*policy.Policy, error) {
	namesPath := func(l Layer) bool {
		return slices.ContainsFunc(l.ruleGrants(), func(g grant.Grant) bool {
			r, _ := g.Rule() // Building the policy reports a value that is wrong.
			return r.Path != ""
		})
	}
	if o.Project == "" && !slices.ContainsFunc(asked, namesPath) {
		return &policy.Policy{System: m.System, Reduced: o.Reduced}, nil
	}
	o.TakeLayer = nil
	result, err := build(m, o, d)
	if err != nil {
		return nil, err
	}
	return &result.Policy, nil
}

// checkProject takes a project that is named for a grant to write it, unless the session could be started there anyway.
func (d *Managed) checkProject(m Machine, p *policy.Policy, named string) error {
	project := m.Real(m.Abs(named))
	origin := m.Workspace.InOrigin(project)
	_, limited := d.Allow[grant.Write]
	switch {
	case d.Projects != nil && !m.withinAny(origin, m.pathsOnList(d.Projects)):
		return Forbidden{"a session in " + origin}
	case !limited, d.Projects != nil, project == m.RepositoryRoot(m.Dir), m.System.Within(project, m.Dir) && !m.HoldsHome(project):
		return nil
	case !d.opens(m, p, policy.Write, project):
		return Forbidden{"--project " + origin}
	}
	return nil
}
