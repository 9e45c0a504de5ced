package policy

import (
	"slices"
	"strings"
	"testing"
)

// rules reads lines such as "write /a".
func rules(lines ...string) []Rule {
	var rs []Rule
	for _, line := range lines {
		kind, path, _ := strings.Cut(line, " ")
		path, prefix := strings.CutSuffix(path, "*")
		rs = append(rs, Rule{Kind: Kind(kind), Path: path, Prefix: prefix, Source: FromFlag})
	}
	return rs
}

func sample(system System, body []Rule, grants ...Rule) *Policy {
	return &Policy{System: system, Project: "/h/p", Exit: "/bin/nd7-exec", Network: NetworkHTTPS, Rules: body, Grants: grants}
}

func TestAccess(t *testing.T) {
	for _, c := range []struct {
		name   string
		system System
		rules  []string
		path   string
		want   Access
	}{
		{"no rule", Linux, nil, "/a", ReadOnly},
		{"inside a grant", Linux, []string{"write /a"}, "/a/b", Writable},
		{"a longer name", Linux, []string{"write /a"}, "/ab", ReadOnly},
		{"a parent does not open", Linux, []string{"write /a", "read /a", "hide /a/k"}, "/a/k/f", Hidden},
		{"write does not reveal", Linux, []string{"hide /k", "write /k"}, "/k/f", Hidden},
		{"read does not unprotect", Linux, []string{"write /a", "hide /a/k", "read /a/k"}, "/a/k/f", ReadOnly},
		{"both by name", Linux, []string{"write /k", "read /k/f", "hide /k"}, "/k/f", Writable},
		{"beside what is opened", Linux, []string{"hide /k", "read /k/f"}, "/k/g", Hidden},
		{"hidden again inside", Linux, []string{"hide /k", "read /k/a", "hide /k/a/b"}, "/k/a/b", Hidden},
		{"protected, by name", Linux, []string{"protect /a/c", "write /a/c"}, "/a/c", Writable},
		{"sealed, by name", Linux, []string{"seal /s", "read /s/f", "write /s/f"}, "/s/f", Hidden},
		{"frozen, by name", Linux, []string{"freeze /f", "write /f"}, "/f", ReadOnly},
		{"private", Linux, []string{"private /tmp"}, "/tmp/a", Own},
		{"a grant in a private directory", Linux, []string{"private /tmp", "write /tmp/a"}, "/tmp/a/b", Writable},
		{"private inside hidden", Linux, []string{"hide /h", "private /h/a"}, "/h/a/f", Hidden},
		{"private inside hidden, opened", Linux, []string{"hide /h", "private /h/a", "read /h/a"}, "/h/a/f", Own},
		{"case on Linux", Linux, []string{"hide /k"}, "/K", ReadOnly},
		{"case on macOS", Darwin, []string{"hide /k"}, "/K/f", Hidden},
		{"a prefix", Darwin, []string{"write /h/.c*"}, "/h/.c.lock/x", Writable},
		{"a prefix opens no guard", Darwin, []string{"write /h/.c*", "protect /h/.cfg"}, "/h/.cfg", ReadOnly},
	} {
		body := rules(c.rules...)
		for range 2 {
			if got := sample(c.system, body).Access(Floor, c.path); got != c.want {
				t.Errorf("%s: access %d, want %d", c.name, got, c.want)
			}
			slices.Reverse(body)
		}
	}
}

func TestADecisionCarriesItsRule(t *testing.T) {
	p := sample(Linux, rules("hide /k"), rules("write /d")...)
	if d := p.Decide(Command, Action{Op: OpWrite, Path: "/k/f"}); d.Allowed || d.Rule != p.Rules[0] || d.Reason != "/k is hidden" {
		t.Errorf("a hidden path: %+v", d)
	}
	if d := p.Decide(Command, Action{Op: OpWrite, Path: "/d/f"}); !d.Allowed || d.Rule != p.Grants[0] {
		t.Errorf("a live grant: %+v", d)
	}
	if d := p.Decide(Floor, Action{Op: OpWrite, Path: "/d/f"}); d.Allowed {
		t.Errorf("the floor holds a live grant: %+v", d)
	}
	for _, op := range []Op{OpWrite, OpConnect, OpExit, "unheard-of"} {
		if new(Policy).Decide(Command, Action{Op: op, Path: "/a"}).Allowed {
			t.Errorf("the zero policy allows %s", op)
		}
	}
}

func TestAnchors(t *testing.T) {
	p := sample(Linux, rules("write /h/p", "write /h/p/sub", "write /c", "protect /h/p/.git/config"), rules("write /d", "write /h/p/new")...)
	if got, want := p.Anchors(Command), []string{"/c", "/d", "/h", "/h/p", "/h/p/.git"}; !slices.Equal(got, want) {
		t.Errorf("anchors %q, want %q", got, want)
	}
}

func TestValidate(t *testing.T) {
	if err := sample(Linux, rules("write /a b/é")).Validate(); err != nil {
		t.Error(err)
	}
	for cause, p := range map[string]*Policy{
		"control character": sample(Linux, rules("write /a\nb")),
		"not valid UTF-8":   sample(Linux, rules("write /a\xff")),
		"clean absolute":    sample(Linux, rules("hide /a/")),
		"unknown or":        sample(Linux, rules("conceal /a")),
		"cannot enforce":    sample(Linux, rules("write /a*")),
		"narrows":           sample(Linux, nil, rules("hide /a")...),
		"at most":           sample(Linux, nil, slices.Repeat(rules("write /a"), MaxGrants+1)...),
	} {
		if err := p.Validate(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %q", err, cause)
		}
	}
}

func TestWhatTheFloorHasOfALiveGrant(t *testing.T) {
	body := rules("close /h", "write /h/src/p", "hide /h/src/p/.env", "hide /h/key", "private /tmp", "write /tmp/a/w", "hide /k", "write /k/w")
	for _, c := range []struct {
		grant, path string
		want        Access
	}{
		{"read /h/other", "/h/other/f", ReadOnly},
		{"read /h", "/h/other", ReadOnly},
		{"read /h", "/h/key", Hidden},
		{"read /h/key", "/h/key", ReadOnly},
		{"read /h/src", "/h/src/lib", ReadOnly},
		{"read /h/src/p/.env", "/h/src/p/.env", ReadOnly},
		{"read /tmp/b", "/tmp/b", ReadOnly},
		{"write /h/other", "/h/other/f", ReadOnly},
		{"write /h", "/h/key", Hidden},
		// These would change what the floor can write.
		{"read /tmp", "/tmp/b", Own},
		{"read /tmp/a", "/tmp/a/f", Own},
		{"read /k", "/k/w", Hidden},
		{"read /k/w/f", "/k/w/f", Hidden},
	} {
		p := sample(Linux, body, rules(c.grant)...)
		if got := p.Access(Floor, c.path); got != c.want {
			t.Errorf("with %s, %s has access %d, want %d", c.grant, c.path, got, c.want)
		}
		for _, p.System = range []System{Linux, Darwin} {
			p.Reduced = p.System == Linux
			if got := p.InForce(Floor); !slices.Equal(got, body) {
				t.Errorf("without mounts, the floor on %s has %q", p.System, got)
			}
		}
	}
}
