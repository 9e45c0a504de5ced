package compile

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// layerOf reads grants such as "hide .env, write ~/data".
func layerOf(source policy.Source, text string) Layer {
	l := Layer{Source: source}
	for entry := range strings.SplitSeq(text, ", ") {
		if kind, value, found := strings.Cut(entry, " "); found {
			l.Grants = append(l.Grants, grant.Grant{Kind: grant.Kind(kind), Value: value})
		}
	}
	return l
}

func sh(t *testing.T, m Machine, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", cmp.Or(script, "true"))
	cmd.Dir = m.Dir
	cmd.Env = []string{"HOME=" + m.Home, "PATH=/usr/bin:/bin"}
	must(t, cmd.Run())
}

// access holds the paths that must be hidden, read-only and writable.
type access struct{ hidden, readOnly, writable string }

func (a access) check(t *testing.T, m Machine, p *policy.Policy) {
	t.Helper()
	for want, paths := range map[policy.Access]string{policy.Hidden: a.hidden, policy.ReadOnly: a.readOnly, policy.Writable: a.writable} {
		for name := range strings.FieldsSeq(paths) {
			if got := p.Access(policy.Command, m.Real(name)); got != want {
				t.Errorf("%s: %s has access %d, want %d", m.System, name, got, want)
			}
		}
	}
}

var systems = []policy.System{policy.Linux, policy.Darwin}

func TestBuild(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, flags string
		access
	}{
		"the defaults":                      {"", "", access{"~/.ssh/a ~/.nd7/a ~/other", "/usr/bin", "a .env"}},
		"the credentials":                   {"mkdir ~/.ssh.old", "without home", access{"~/.ssh/a ~/.ssh.old/a ~/.netrc ~/.nd7/a", "~/other", "a .env"}},
		"the core":                          {"", "without all", access{"~/.ssh/a ~/.aws/a", "~/.netrc", "a"}},
		"a grant of a parent opens nothing": {"mkdir -p ~/.config/gh", "write ~/.config", access{"~/.config/gh/a", "", "~/.config/a"}},
		"a symlink hides its target":        {"touch ~/real; ln -s ~/real link", "hide link", access{"~/real", "", "a"}},
		"a file and its copies":             {"touch key", "hide key", access{"key key~ .key.swp", "", "key.txt key_new/a"}},
		"a directory and no copy":           {"mkdir keys keys_new", "hide keys", access{"keys/a", "", "keys_new/a keys.bak"}},
		"a bare pattern":                    {"", "without home, hide *.pem", access{"a.pem x/y/a.pem x/a.pem~", "~/a.pem", "a.txt .git/refs/a.pem"}},
		"a pattern in one directory":        {"mkdir x", "hide ./*.pem, hide x/*.key", access{"a.pem x/a.key", "", "x/a.pem a.key x/y/a.key"}},
		"a pattern below a directory":       {"mkdir ~/[x]", "without home, hide ~/[x]/**/id_?sa, hide **/{a,b}", access{"~/[x]/y/id_rsa x/a", "~/id_rsa", "id_rsa"}},
		"all that is in a directory":        {"mkdir x", "hide x/**", access{"x/a x/y/a", "", "x"}},
		"a match that is a symlink":         {"touch ~/a ~/b; ln -s ~/a a.pem; ln -s ~/b a.pem~", "without home, hide *.pem", access{"~/a", "~/b", ""}},
		"a name with brackets":              {"touch a[1].txt", "hide a[1].txt", access{"a[1].txt", "", "a1.txt"}},
		"a file with a pattern's name":      {"touch '*.pem' '[*'", "hide *.pem, hide [*", access{"*.pem a.pem [*", "", "[a"}},
		"dotenv": {"mkdir -p tools/.env", "preset dotenv", access{
			".env x/.env.production x/prod.env prod.env~", "", ".env.example x/example.env .envrc tools/.env/a node_modules/x/.env",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, system := range systems {
				m := machine(t, system, "app")
				sh(t, m, c.setUp)
				built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, c.flags)}})
				must(t, err)
				c.check(t, m, &built.Policy)
			}
		})
	}
}

func TestBuildRefuses(t *testing.T) {
	m := machine(t, policy.Linux, "app", "app/many", "other", ".ssh")
	sh(t, m, "ln -s ~/other link; cd many; seq 5001 | xargs touch")
	for flags, cause := range map[string]string{
		"write missing":       "does not exist",
		"write /":             "cannot be made writable",
		"write link":          "is a symlink in a writable directory",
		"read ~/.nd7/a":       "nd7's own",
		"connect ~/other/":    "not a socket",
		"preset unheard-of":   "there is no preset",
		"hide ~/*":            "the session needs",
		"hide missing/*":      "does not exist",
		"hide key[12]":        "give one to an entry; a pattern is NAME, DIR/NAME or DIR/**/NAME, with a * or ? only in NAME",
		"hide */*.pem":        "a wildcard in a directory's name; a pattern is NAME, DIR/NAME or DIR/**/NAME, with a * or ? only in NAME",
		"hide *.pem *.key":    "looks like a list",
		"hide *.{pem":         "not closed",
		"hide *.pem\x1b":      "control character",
		"hide many/[0-9]*":    "more than 5000 files",
		"hide ~/.nd7/*/a.txt": "nd7's own",
	} {
		if _, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, flags)}}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error with %q", flags, err, cause)
		}
	}
}

func TestTheDirectoriesAboveAPresentMatchStayInPlace(t *testing.T) {
	for _, system := range systems {
		m := machine(t, system, "app", "app/certs", "app/src")
		sh(t, m, "touch certs/a.pem")
		built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "hide *.pem")}})
		must(t, err)
		if anchors := built.Policy.Anchors(policy.Floor); !slices.Contains(anchors, m.Real("certs")) || slices.Contains(anchors, m.Real("src")) {
			t.Errorf("%s: the anchors are %q", system, anchors)
		}
	}
}

func TestAnAgentsPatterns(t *testing.T) {
	m := machine(t, policy.Linux, "app", "app/a/deep", "docs")
	sh(t, m, "touch a/now.pem a/public.pem a/deep/key ~/docs/now.p12")
	b := &builder{Machine: m, Result: Result{Policy: policy.Policy{System: m.System, Project: m.Dir}}}
	b.add(core(policy.Write, m.Dir))
	b.needs.Limits = &agent.Limits{Origin: "settings", Hidden: []string{m.Dir + "/**/*.pem", m.Dir + "/*/deep/key", m.Home + "/**/*.p12"}, Readable: []string{m.Dir + "/a/public.pem"}}
	must(t, b.keepLimits())
	access{"a/now.pem b/later.pem a/deep/key ~/docs/now.p12", "a/public.pem", "a/other"}.check(t, m, &b.Policy)
}

func TestALivePresetIsTheOneOfTheStart(t *testing.T) {
	for _, system := range systems {
		m := machine(t, system, "app", ".local/share/uv/tools/tool", ".config/gh", ".ccache")
		live := func(name string) (*Result, error) {
			built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "without temp, without claude, without "+name)}})
			must(t, err)
			granted, _, err := Grant(m, built.Policy, layerOf(policy.FromAllow, "preset "+name))
			return granted, err
		}
		// Without mounts, only variables lead to the layer over a preset's caches.
		same, onlyAtStart := []string{"gh", "python", "ccache"}, []string{"dotenv", "credentials"}
		if system == policy.Darwin {
			same, onlyAtStart = same[:1], append(onlyAtStart, "ccache")
		}
		for _, name := range same {
			atStart, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "without temp, without claude, preset "+name)}})
			must(t, err)
			granted, err := live(name)
			must(t, err)
			if want, got := atStart.Policy.Regions(policy.Command), granted.Policy.Regions(policy.Command); !slices.Equal(got, want) {
				t.Errorf("%s, %s: live it gives\n%+v\nand at the start\n%+v", system, name, got, want)
			}
		}
		for _, name := range onlyAtStart {
			if _, err := live(name); err == nil || !strings.Contains(err.Error(), "only at the start") {
				t.Errorf("%s, %s: got %v", system, name, err)
			}
		}
	}
}

func TestGrantAndRevoke(t *testing.T) {
	m := machine(t, policy.Linux, "app", "data", "fixed", ".ssh/keys")
	built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "write ~/fixed")}})
	must(t, err)
	p := built.Policy
	for _, c := range []struct {
		allow, revoke, refusal string
		access
	}{
		{allow: "write ~/data", access: access{writable: "~/data/a"}},
		{allow: "write ~/.ssh/keys", refusal: "stays hidden"},
		{allow: "exec /bin", refusal: "allowlist"},
		{allow: "read ~/.ssh/keys", access: access{hidden: "~/.ssh/a", readOnly: "~/.ssh/keys/a"}},
		{revoke: "write ~/data, read ~/.ssh/keys", access: access{hidden: "~/.ssh/keys/a ~/data/a"}},
		{revoke: "write ~/data", refusal: "no live grant"},
		{revoke: "write ~/fixed", refusal: "granted at the start"},
	} {
		if c.revoke != "" {
			p, _, err = Revoke(m, p, layerOf(policy.FromAllow, c.revoke))
		} else if built, _, err = Grant(m, p, layerOf(policy.FromAllow, c.allow)); err == nil {
			p = built.Policy
		}
		if (err == nil) != (c.refusal == "") || (err != nil && !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s%s: got %v, want %q", c.allow, c.revoke, err, c.refusal)
		}
		c.check(t, m, &p)
	}
}
