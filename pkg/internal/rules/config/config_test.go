package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const plain = `hide:
  - ~/tax, 2025
require_root_owned: true
claude:
  rewrite: quoted
projects:
  - path: ~/src/Shop.API
    connect: [5432]
`

func resolve(t *testing.T, text, project string, flags *pflag.FlagSet) *Settings {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	s, err := c.Resolve(compile.Machine{System: policy.Linux, Home: "/home"}, project, flags)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheLastValueWins(t *testing.T) {
	const text = "network: filter\nquiet: true\nprojects:\n- {path: /a, network: off, record: true, exec: []}\n- {path: /a/b, quiet: false}"
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Bool("record", false, "")
	flags.Bool("quiet", false, "")
	if s := resolve(t, text, "/other", flags); s.Network != "filter" || !s.Quiet || s.Record || s.Layers[0].LimitExec {
		t.Errorf("in another project: %+v", s)
	}
	if s := resolve(t, text, "/a/b", flags); s.Network != "off" || s.Quiet || !s.Record || !s.Layers[1].LimitExec {
		t.Errorf("in the inner project: %+v", s)
	}
	if err := flags.Parse([]string{"--record=false"}); err != nil || resolve(t, text, "/a", flags).Record {
		t.Errorf("the flag does not override the file: %v", err)
	}
}

func TestSpellingsMeanTheSame(t *testing.T) {
	want := resolve(t, plain, "/home/src/Shop.API/sub", nil)
	grants := slices.Concat(want.Layers[0].Grants, want.Layers[1].Grants)
	if !slices.Equal(grants, slices.Concat(grant.Of(grant.Hide, "~/tax, 2025"), grant.Of(grant.Connect, "5432"))) || !want.RequireRootOwned || want.Agent(registry.Default())["rewrite"] != "quoted" {
		t.Fatalf("%+v", want)
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	for name, text := range map[string]string{
		"a BOM":         "\ufeff" + plain,
		"CRLF":          swap("\n", "\r\n"),
		"key case":      swap("hide", "HIDE", "path", "Path", "rewrite", "Rewrite"),
		"single values": swap("hide:\n  -", "hide:", "[5432]", `"5432"`, "  - path", "    path"),
		"a dotted key":  swap("claude:\n  rewrite", "claude.rewrite"),
		"yes":           swap("true", "yes"),
		"markers":       "---\n" + plain + "---\n",
		"JSON":          `{"hide": "~/tax, 2025", "require_root_owned": true, "claude": {"rewrite": "quoted"}, "projects": [{"path": "~/src/Shop.API", "connect": 5432}]}`,
	} {
		got := resolve(t, text, "/home/src/Shop.API/sub", nil)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Settings{})); diff != "" || got.Agent(registry.Default())["rewrite"] != "quoted" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
	uncommented := regexp.MustCompile(`(?m)^# `).ReplaceAllString(example, "")
	for _, text := range []string{"", "\ufeff", "# nothing\n", "hide:\nclaude:\nprojects:\n", example, uncommented} {
		if _, err := Parse([]byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"write: /a\nhied: /b":                           `line 2: unknown key "hied"; did you mean "hide"?`,
		"projects:\n- path: /a\n  wirte: /b":            `line 3: unknown key "wirte"; did you mean "write"?`,
		"hide: /a\nHide: /b":                            "line 2: hide is given twice, first on line 1",
		"claude: {rewrite: none}\nclaude.rewrite: none": "claude.rewrite is given twice",
		"hide: {a: b}":                                  "hide takes a plain value",
		"hide: [[/a]]":                                  "hide takes a plain value",
		"quiet: true\nhost: [a.test, *.npmjs.org]":      `line 2: in YAML a value that begins with * needs quotes: write "*.npmjs.org"`,
		"host:\n  - *.npmjs.org":                        "line 2: in YAML a value that begins with *",
		"hide: ~/tax\u00a0":                             "no-break space",
		"hide: tax":                                     "relative path",
		"hide: $HOME/tax":                               "relative path",
		"hide: ~":                                       "a bare ~",
		"hide: ~/a, ~/b":                                "several paths",
		"hide:\n  - ~/a\n   - ~/b":                      "several paths",
		`hide: "/a\e"`:                                  "control character",
		"connect: 99999":                                "not a port",
		"require_root_owned: maybe":                     "true or false",
		"claude: {rewrite: lines}":                      "not one of none, quoted",
		"secret_commands: {A: a, A: b}":                 "A is given twice",
		"quiet:\u00a0true\nhide: /a":                    "line 1: a no-break space",
		"projects: [{write: /a}]":                       "has no path",
		"- hide":                                        "key: value",
		"write: /a\n---\nhide: /b":                      "a second document",
		"write: /a\n\thide: /b":                         "line 2",
		"projects: &p [*p]":                             "line 1",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	repeat := func(item string, n int) string { return "[" + strings.Repeat(item+", ", n) + "]" }
	entry := "{path: /p, write: *list, read: *list, hide: *list}"
	for name, text := range map[string]func(n int) string{
		"lists in projects": func(n int) string { return "hide: &list " + repeat("/a", n) + "\nprojects: " + repeat(entry, n) },
		"a long value":      func(n int) string { return "hide: &long /" + strings.Repeat("a", n) + "\nread: " + repeat("*long", n) },
	} {
		if _, err := Parse([]byte(text(20))); err != nil {
			t.Errorf("%s, a few times: %v", name, err)
		}
		_, inConfig := Parse([]byte(text(2000)))
		_, inProject := parseProjectFile([]byte(text(2000)), "/p")
		for _, err := range []error{inConfig, inProject} {
			if err == nil || !strings.Contains(err.Error(), "line 2: aliases such as *l") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestFilesThatCannotBeTrusted(t *testing.T) {
	for want, spoil := range map[string]func(path string) error{
		"would be ignored": func(p string) error { return os.Rename(p, strings.TrimSuffix(p, "yaml")+"toml") },
		"other users":      func(p string) error { return os.Chmod(p, 0o666) },
		"larger than":      func(p string) error { return os.Truncate(p, MaxSize+1) },
		"cannot read":      func(p string) error { _ = os.Remove(p); return os.Symlink("gone", p) },
	} {
		path := filepath.Join(t.TempDir(), ".nd7", "config.yaml")
		if err := Init(path); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err != nil || spoil(path) != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAddKeepsWhatTheUserWrote(t *testing.T) {
	m := compile.Machine{System: policy.Linux, Home: "/no/home"}
	const added = "projects:\n  - path: ~/app\n    write:\n      - '~/a: #b'\n"
	for before, want := range map[string]string{
		"":                           added,
		"# mine\n\n#  hide:   x":     "# mine\n\n#  hide:   x\n" + added,
		"\ufeffhide:   /x # why\r\n": "\ufeffhide:   /x # why\r\n" + strings.ReplaceAll(added, "\n", "\r\n"),
		added:                        added,
		"projects: [ # why\n]\n":     "projects: [{path: ~/app, write: ['~/a: #b']}]\n# why\n",
		"# top\n\nProjects: # list\n  # first\n  - path: /no/home/app # here\n    write: /w # one\n\nhide: [/x]\n# end\n": "# top\n\nProjects: # list\n  # first\n  - path: /no/home/app # here\n    write:\n      - /w # one\n      - '~/a: #b'\n\nhide: [/x]\n# end\n",
	} {
		got, err := Add(m, []byte(before), "/no/home/app", Addition{Grants: grant.Of(grant.Write, "/no/home/a: #b")})
		if err != nil || string(got) != want {
			t.Errorf("%q became\n%q, want\n%q: %v", before, got, want, err)
		}
	}
}

// Saving a grant never drops a hide.
func FuzzAdd(f *testing.F) {
	for _, seed := range []string{plain, example, "hide: &a [/x]\nprojects: {path: /p, hide: *a} # c\n", "\ufeffhide: /x\r\n...\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before, err := Parse([]byte(text))
		if err != nil {
			return
		}
		saved, err := Add(compile.Machine{Home: "/nonexistent"}, []byte(text), "/new project", Addition{Grants: grant.Of(grant.Write, "/data")})
		if err != nil {
			return
		}
		hidden := func(c *Config) (all []string) {
			for _, s := range append([]scope{c.top}, c.projects...) {
				for _, v := range s.values {
					if v.Key == "hide" {
						all = append(all, v.Text)
					}
				}
			}
			return all
		}
		if after, err := Parse(saved); err != nil || !slices.Equal(hidden(before), hidden(after)) {
			t.Errorf("%q became %q: %v", text, saved, err)
		}
	})
}
