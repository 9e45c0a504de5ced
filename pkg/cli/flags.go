package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// grantFlags holds the values of one flag for each kind of grant.
type grantFlags map[grant.Kind]*[]string

// addGrantFlags leaves out the kinds that only a new session takes, if live is true.
func addGrantFlags(f *pflag.FlagSet, live bool) grantFlags {
	flags := grantFlags{}
	for _, spec := range grant.Specs {
		switch {
		case live && spec.Reach == grant.StartOnly:
		case spec.Commas:
			flags[spec.Kind] = f.StringSlice(string(spec.Kind), nil, spec.Usage)
		default:
			flags[spec.Kind] = f.StringArray(string(spec.Kind), nil, spec.Usage)
		}
	}
	return flags
}

func (g grantFlags) grants() (grants []grant.Grant) {
	for _, spec := range grant.Specs {
		if values := g[spec.Kind]; values != nil {
			grants = append(grants, grant.Of(spec.Kind, *values...)...)
		}
	}
	return grants
}

// policyFlags are the flags that shape a new session's policy. The zero value has none given.
type policyFlags struct {
	grantFlags
	network, project text
	agent            agentFlag
	workspace        nameFlag
	// set holds these flags alone, and all holds every flag of the command.
	set, all *pflag.FlagSet
}

func (p *policyFlags) add(cmd *cobra.Command) {
	p.set = pflag.NewFlagSet("policy", pflag.ContinueOnError)
	p.grantFlags = addGrantFlags(p.set, false)
	p.set.Var(&p.network, "network", "the `MODE`: filter, only the listed hosts (the default); https, any host on port 443; or off")
	p.set.Var(&p.project, "project", "the `DIR` to make writable, in place of the working directory")
	p.set.Var(&p.workspace, "workspace", "work in the private copy of the project with this `NAME`, which nd7 run makes if there is none")
	p.set.Bool("record", false, "log every program that runs, for nd7 learn")
	p.set.Bool("reduced", false, "on Linux, run without user namespaces, with weaker isolation")
	p.set.Var(&p.agent, "agent", "use the rules of the agent with this `NAME`, as for a wrapper or a renamed binary")
	p.all = cmd.Flags()
	p.all.AddFlagSet(p.set)
	_ = cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(registry.Names(), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

// typed returns the flags that were given, as arguments.
func (p *policyFlags) typed() []string {
	var args []string
	p.set.VisitAll(func(f *pflag.Flag) {
		list, isList := f.Value.(pflag.SliceValue)
		switch {
		case !f.Changed:
		case isList:
			for _, v := range list.GetSlice() {
				args = append(args, "--"+f.Name, v)
			}
		case f.NoOptDefVal == f.Value.String():
			args = append(args, "--"+f.Name)
		case f.NoOptDefVal != "":
			args = append(args, "--"+f.Name+"="+f.Value.String())
		default:
			args = append(args, "--"+f.Name, f.Value.String())
		}
	})
	return args
}

// settings returns the config file and the flags together.
func (p *policyFlags) settings(m compile.Machine) (*config.Settings, error) {
	if err := policy.CheckNetwork(cmp.Or(policy.Network(p.network), policy.NetworkHTTPS)); err != nil {
		return nil, exitError{codeUsage, err}
	}
	return config.For(m, string(p.project), p.all)
}

func (p *policyFlags) options(s *config.Settings) compile.Options {
	return s.Options(string(p.project), p.grants())
}

// text is a flag's value that cannot be empty, as an unset shell variable would make it.
type text string

func (t *text) String() string { return string(*t) }
func (t *text) Type() string   { return "string" }

func (t *text) Set(value string) error {
	*t = text(value)
	if value == "" {
		return errors.New("it is empty")
	}
	return nil
}

// checkedFlag is a flag's value that is kept as text, as the config keeps that of its key.
type checkedFlag struct {
	text
	check func(string) error
}

func (c *checkedFlag) Set(value string) error {
	c.text = text(value)
	return c.check(value)
}

// nameFlag is a flag's value that can name a session or a workspace.
type nameFlag struct{ text }

func (n *nameFlag) Set(value string) error {
	n.text = text(value)
	return session.CheckName(value)
}

// agentFlag is a flag's value that names an agent. Its Spec is nil unless it is given.
type agentFlag struct{ *agent.Spec }

func (a *agentFlag) Type() string { return "string" }

func (a *agentFlag) String() string {
	if a.Spec == nil {
		return ""
	}
	return a.Name
}

func (a *agentFlag) Set(name string) error {
	a.Spec = registry.Named(name)
	if a.Spec == nil {
		return fmt.Errorf("there is no agent %q: there are %s", name, strings.Join(registry.Names(), ", "))
	}
	return nil
}

// number is a flag's value that is 0 unless it is given, and cannot be given as less than 1.
type number int

func (n *number) String() string { return strconv.Itoa(int(*n)) }
func (n *number) Type() string   { return "int" }

func (n *number) Set(value string) error {
	parsed, err := strconv.Atoi(value)
	if err != nil || parsed < 1 {
		return errors.New("it is not a number from 1 up")
	}
	*n = number(parsed)
	return nil
}
