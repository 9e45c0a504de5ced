package selftest

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Few names, so that paths often nest, and each of them awkward for something.
var names = []string{"a", "A", "ab", ".nd7", `q"`, `b\`, `") (allow default) ("`, "; #|", "é ü", "[*].+$", `\"`}

const state = "/h/.nd7"

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func (d dice) path() string {
	p := pick(d, "/h", "/h", "/h", state, "/x")
	for range d.IntN(4) {
		p = path.Join(p, pick(d, names[:pick(d, 4, len(names))]...))
	}
	if d.IntN(6) == 0 {
		return path.Join(path.Dir(p), fmt.Sprintf(pick(d, "%s~", ".%s.swp", "#%s#", "%s.bak", "%s.x"), path.Base(p)))
	}
	return p
}

func (d dice) grant() policy.Rule {
	switch kind := pick(d, policy.Write, policy.Write, policy.Write, policy.Read, policy.Read, policy.Exec, policy.Connect, policy.Listen, policy.Feature); {
	case kind == policy.Feature:
		return policy.Rule{Kind: kind, Feature: pick(d, policy.OwnSockets, policy.Loopback, policy.Terminals, policy.SharedMemory)}
	case kind == policy.Listen:
		return policy.Rule{Kind: kind, Port: d.port()}
	case kind == policy.Connect && d.IntN(2) == 0:
		return policy.Rule{Kind: kind, Host: pick(d, "", "example.com"), Port: pick[uint16](d, 22, 5432)}
	default:
		return policy.Rule{Kind: kind, Path: d.path()}
	}
}

func (d dice) hideByName() policy.Rule {
	r := policy.Rule{Kind: policy.Hide, Path: d.path(), Backups: true, FilesOnly: d.IntN(2) == 0}
	if d.IntN(3) == 0 {
		return r
	}
	r.Pattern = pick(d, "", policy.AnyDepth, policy.AnyDepth) + pick(d, "a", "A*", "?b", "{ab,.nd7}", "[a-c]", "*", fnmatch.Quote(pick(d, names...)))
	r.Backups = d.IntN(2) == 0
	r.Prune = pick(d, "", "ab")
	if r.FilesOnly {
		r.Except = pick(d, "", "ab", "*~")
	}
	return r
}

func (d dice) port() uint16 { return pick[uint16](d, 22, 443, 5432) }

func (d dice) policy(system policy.System) *policy.Policy {
	p := &policy.Policy{
		System: system, Project: "/h/a", Exit: "/h/ab/a", LimitExec: d.IntN(4) == 0, Network: pick(d, policy.NetworkHTTPS, policy.NetworkOff),
		Rules: []policy.Rule{{Kind: policy.Seal, Path: state}, {Kind: policy.Write, Path: "/h/a"}, {Kind: policy.Freeze, Path: "/h/ab/a"}},
	}
	for range d.IntN(8) {
		p.Rules = append(p.Rules, d.grant(), policy.Rule{Kind: pick(d, policy.Hide, policy.Protect), Path: d.path()})
	}
	for range d.IntN(3) {
		p.Rules = append(p.Rules, d.hideByName())
	}
	for range d.IntN(3) {
		p.Rules = append(p.Rules, policy.Rule{Kind: policy.Close, Path: pick(d, "/h", d.path())})
		for range d.IntN(4) {
			p.Rules = append(p.Rules, policy.Rule{Kind: policy.Show, Path: d.path()})
		}
	}
	if system == policy.Darwin {
		p.Rules = append(p.Rules, policy.Rule{Kind: policy.Write, Path: d.path(), Prefix: true},
			policy.Rule{Kind: policy.Feature, Feature: pick(d, policy.HideExistence, policy.NoInjection, policy.NoInspection, policy.OwnSockets, policy.RemoteOnly)})
	}
	for range d.IntN(4) {
		p.Grants = append(p.Grants, d.grant())
	}
	return p
}

func (d dice) action() policy.Action {
	switch op := pick(d, read, exists, write, write, link, remove, execute, connect, connect, policy.OpListen, policy.OpTerminal, policy.OpInspect); {
	case op == policy.OpListen:
		return policy.Action{Op: op, Port: d.port()}
	case op == connect && d.IntN(2) == 0:
		return policy.Action{Op: op, Host: pick(d, "", "example.com", "example.org"), Port: d.port()}
	default:
		return policy.Action{Op: op, Path: d.path(), Directory: op == write && d.IntN(4) == 0}
	}
}

// each runs a property over seeded policies.
func each(t *testing.T, system policy.System, property func(d dice, p *policy.Policy) error) {
	t.Helper()
	for seed := range uint64(500) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		p := d.policy(system)
		if err := property(d, p); err != nil {
			t.Fatalf("%s, seed %d: %v\nrules %q\ngrants %q", system, seed, err, p.Rules, p.Grants)
		}
	}
}

// prunedTwice is true in a pruned directory that lies in another, where the profile can refuse more than the model.
func prunedTwice(name string) bool { return strings.Count(strings.ToLower(name), "/ab") > 1 }

func TestModelAndEvaluatorAgree(t *testing.T) {
	each(t, policy.Darwin, func(d dice, p *policy.Policy) error {
		for _, profile := range []policy.Profile{policy.Floor, policy.Command} {
			text, parsed := render(t, p, profile)
			for range 60 {
				a := d.action()
				if a.Op == execute && strings.EqualFold(a.Path, p.Exit) {
					a.Op = exit
				}
				decision := p.Decide(profile, a)
				if decision.Allowed && prunedTwice(a.Path) {
					continue
				}
				if !agrees(parsed, a, decision.Allowed) {
					return fmt.Errorf("%s %+v: the model says %+v\n%s", profile, a, decision, text)
				}
			}
		}
		return nil
	})
}

func TestCommandsCanDoAllThatTheFloorCan(t *testing.T) {
	for _, system := range []policy.System{policy.Darwin, policy.Linux} {
		each(t, system, func(d dice, p *policy.Policy) error {
			for range 60 {
				if a := d.action(); p.Decide(policy.Floor, a).Allowed && !p.Decide(policy.Command, a).Allowed {
					return fmt.Errorf("only the floor allows %+v", a)
				}
			}
			return nil
		})
	}
}

func TestNoGrantOpensTheState(t *testing.T) {
	each(t, policy.Darwin, func(d dice, p *policy.Policy) error {
		target := path.Join(state, pick(d, names...))
		for _, kind := range []policy.Kind{policy.Read, policy.Write, policy.Connect} {
			p.Grants = append(p.Grants, policy.Rule{Kind: kind, Path: pick(d, "/h", state, target, strings.ToUpper(target))})
		}
		_, parsed := render(t, p, policy.Command)
		for _, a := range []policy.Action{{Op: read, Path: target}, {Op: write, Path: target}, {Op: link, Path: target}, {Op: connect, Path: target}, {Op: remove, Path: state}, {Op: remove, Path: "/h"}} {
			if p.Decide(policy.Command, a).Allowed || !agrees(parsed, a, false) {
				return fmt.Errorf("%+v is allowed", a)
			}
		}
		return nil
	})
}

// The same policy with plain names in place of the awkward ones has the same rules.
func TestNoPathChangesAProfilesStructure(t *testing.T) {
	shape := func(p *policy.Policy) (rules []string) {
		_, parsed := render(t, p, policy.Command)
		for _, r := range parsed.Rules {
			rules = append(rules, fmt.Sprint(r.Deny, r.Ops, r.Filters))
		}
		return rules
	}
	each(t, policy.Darwin, func(_ dice, p *policy.Policy) error {
		awkward := shape(p)
		for _, rules := range [][]policy.Rule{p.Rules, p.Grants} {
			for i := range rules {
				rules[i].Path = strings.Map(plain, rules[i].Path)
			}
		}
		if !slices.Equal(awkward, shape(p)) {
			return fmt.Errorf("the shape was %q, and is %q with plain names", awkward, shape(p))
		}
		return nil
	})
}

// plain gives each of SBPL's special characters a harmless one of its own.
func plain(r rune) rune {
	if strings.ContainsRune(`"\();#| []*+$`, r) {
		return 0x4e00 + r
	}
	return r
}
