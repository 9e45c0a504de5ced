package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// addGrantFlags uses arrays rather than slices, which would split a path at its commas.
func addGrantFlags(f *pflag.FlagSet, l *compile.Layer) {
	f.StringArrayVar(&l.Write, "write", nil, "a `PATH` to write")
	f.StringArrayVar(&l.Read, "read", nil, "a hidden `PATH` to read")
	f.StringArrayVar(&l.Connect, "connect", nil, "a `TARGET` to reach: PORT on this machine, HOST:PORT, or a socket's path")
	f.StringArrayVar(&l.Listen, "listen", nil, "a `PORT` on which you can reach a server inside")
	f.StringArrayVar(&l.Host, "host", nil, "a host that passes the filter: `NAME` or *.suffix")
	f.StringArrayVar(&l.Exec, "exec", nil, "a program or directory, by `PATH`, for the exec allowlist; one at the start switches that on")
	f.StringSliceVar(&l.Preset, "preset", nil, "a preset to add, by `NAME`; nd7 presets lists them")
}

// policyFlags are the flags that shape a new session's policy.
type policyFlags struct {
	layer           compile.Layer
	project         text
	record, reduced bool
	set             *pflag.FlagSet
}

func (p *policyFlags) add(to *pflag.FlagSet) {
	p.layer.Source = policy.FromFlag
	p.set = pflag.NewFlagSet("policy", pflag.ContinueOnError)
	addGrantFlags(p.set, &p.layer)
	p.set.StringArrayVar(&p.layer.Hide, "hide", nil, "a `PATH` to hide")
	p.set.StringSliceVar(&p.layer.Without, "without", nil, "a default `PRESET` to leave out, or all")
	p.set.StringSliceVar(&p.layer.Env, "env", nil, "a variable to keep although it looks secret, by `NAME`")
	p.set.Var((*text)(&p.layer.Network), "network", "the `MODE`: https, any host on port 443 (the default); filter, only granted hosts; or off")
	p.set.Var(&p.project, "project", "the `DIR` to make writable, in place of the working directory")
	p.set.BoolVar(&p.record, "record", false, "log every program that runs, for nd7 learn")
	p.set.BoolVar(&p.reduced, "reduced", false, "on Linux, do without user namespaces, and drop the promises that need them")
	to.AddFlagSet(p.set)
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
		case f.NoOptDefVal != "":
			args = append(args, "--"+f.Name+"="+f.Value.String())
		default:
			args = append(args, "--"+f.Name, f.Value.String())
		}
	})
	return args
}

// plan is the config file and the flags together.
type plan struct {
	compile.Options
	config  *config.Config
	origins []config.Origin
}

func (p *policyFlags) plan(m compile.Machine) (plan, error) {
	if err := policy.CheckNetwork(cmp.Or(p.layer.Network, policy.NetworkHTTPS)); err != nil {
		return plan{}, exitError{codeUsage, err}
	}
	c, err := config.Load(config.Path(m))
	if err != nil {
		return plan{}, err
	}
	origins := c.For(m, m.Real(cmp.Or(string(p.project), m.Dir)))
	o := compile.Options{Project: string(p.project), Layers: append(config.Layers(origins), p.layer), Record: p.record, Reduced: p.reduced}
	if !p.given("record") {
		o.Record = config.Switch(origins, func(s config.Scope) *bool { return s.Record })
	}
	if !p.given("reduced") { // one file may serve a Mac too
		o.Reduced = m.System == policy.Linux && config.Switch(origins, func(s config.Scope) *bool { return s.Reduced })
	}
	return plan{o, c, origins}, nil
}

// given is false for every flag of the zero policyFlags.
func (p *policyFlags) given(flag string) bool { return p.set != nil && p.set.Changed(flag) }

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
