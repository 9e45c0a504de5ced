package secret

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"gitlab":                       "gitlab [gitlab.com:443]",
		"git@Code.Example.:8443":       "git@code.example:8443 [code.example:8443]",
		"KEY@a.example:443, b.example": "KEY@a.example,b.example [a.example:443 b.example:443]",
		"github:read":                  "github:read [github.com:443",
		"git@a.example:8443:all":       "git@a.example:8443:all [a.example:8443]",
		"KEY:x-vendor-key@a.example":   "KEY:X-Vendor-Key@a.example [a.example:443]",
		"aws:dev@team":                 "aws:dev@team []",
		"aws":                          "takes the name of a profile",
		"aws:dev:read":                 "takes the name of a profile",
		"github:pasted":                "only by :read or :all",
		"npm:read":                     "cannot tell which requests",
		"KEY:a b@a.example":            "the name of a header",
		"ghp_pasted":                   "takes a name and not a value",
		"KEY=pasted@a.example":         "takes a name and not a value",
		"KEY@":                         "takes a name with an optional port",
		"KEY@*.example.com":            "no wildcard",
		"KEY@https://pasted@a.example": "no wildcard or URL",
		"KEY@a.example:0":              "not a port",
		"github@a.example":             "has its own hosts",
		"git@a.example,b.example":      "takes one host",
	} {
		s, err := Parse(text)
		got := fmt.Sprint(s.Name, " ", s.Hosts)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "pasted") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestEachKindOfNpmLogin(t *testing.T) {
	npmrc := filepath.Join(t.TempDir(), ".npmrc")
	err := os.WriteFile(npmrc, []byte("\ufeff//a.example/:_authToken=npm_first ; a comment\r\n//a.example/team/:_authToken = \"${TEAM}\"\r\n"+
		"//b.example:8443/:_auth=bWU6cGFzcw==\n//c.example/:username=you\n//c.example/:_password=d29yZA==\n"+
		"#//d.example/:_authToken=old\n//e.example/:_authToken=${UNSET}\n//f.example/:_authToken=${MANAGED}\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	spec, _ := Parse(NPM)
	logins, err := Sources{Npmrc: npmrc, Env: environ.Env{"TEAM=second"}, Commands: map[string]string{"MANAGED": "echo third; echo a note"}}.Read(spec)
	var got []string
	placeholders := map[string]bool{}
	for _, l := range logins {
		got = append(got, fmt.Sprint(l.Hosts, l.Variables, l.Username, ":", l.Value))
		placeholders[l.Placeholder] = true
	}
	const want = "[a.example:443] []:npm_first|[a.example:443] [TEAM]:second|[b.example:8443] []me:pass|[c.example:443] []you:word|[f.example:443] [MANAGED]:third"
	if strings.Join(got, "|") != want || err != nil || len(placeholders) != len(logins) {
		t.Errorf("got %q with %d placeholders, and %v", got, len(placeholders), err)
	}
}

func TestAPlaceholderHasOnlyAKnownPrefixAndTheLength(t *testing.T) {
	long := strings.Repeat("Z", 90)
	for value, prefix := range map[string]string{"ghp_" + long[:36]: "ghp_nd7", "sk-ant-api03-" + long: "sk-ant-api03-nd7", "my_pass_" + long: "nd7"} {
		if p := placeholder("name", value); !strings.HasPrefix(p, prefix) || len(p) != len(value) || strings.Contains(p, "Z") {
			t.Errorf("%s has the placeholder %s", value, p)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"github:read", "npm:all", "aws:dev", "KEY@::1", "KEY:x-key@a.example", "git@a.example", "KEY@a.example,[::1]:8443"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if again, _ := Parse(s.Name); err == nil && fmt.Sprint(again) != fmt.Sprint(s) {
			t.Errorf("%q is %v, whose name is %v", text, s, again)
		}
	})
}

func FuzzNpmrc(f *testing.F) {
	f.Add("//a.example:1/x/:_authToken='t'\n//b.example/:_auth=${X}")
	f.Fuzz(func(t *testing.T, text string) {
		for key, r := range registries(text) {
			if _, _, err := net.SplitHostPort(r.address); err != nil || strings.ContainsAny(key, "\r\n") {
				t.Errorf("got the registry %q at %q", key, r.address)
			}
		}
	})
}
