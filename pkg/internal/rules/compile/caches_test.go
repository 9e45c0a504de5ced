package compile

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// An agent's preset also shares the project's part of that agent's data, which has tests of its own.
func TestNoDefaultPresetSharesAnythingButTheAgentsData(t *testing.T) {
	for name, mode := range map[string]struct {
		system  policy.System
		reduced bool
	}{"namespaces": {policy.Linux, false}, "reduced": {policy.Linux, true}, "macOS": {policy.Darwin, false}} {
		m := machine(t, mode.system, "app")
		m.Env = []string{"XDG_RUNTIME_DIR=" + m.Abs("~/run")}
		var caches []string
		for _, p := range preset.All() {
			for _, rules := range p.For(m.System) {
				if (p.Default || p.Finds == preset.Agent) && len(rules.Write)+len(rules.Open) > 0 {
					t.Errorf("the preset %s shares %v%v", p.Name, rules.Write, rules.Open)
				}
				for _, pattern := range rules.CachePaths() {
					if path := (&builder{Machine: m}).firstPath(pattern); p.Default && path != "" {
						must(t, os.MkdirAll(path, 0o700))
						caches = append(caches, path)
					}
				}
			}
		}
		built, err := Build(m, Options{Reduced: mode.reduced})
		must(t, err)
		p := &built.Policy
		for _, cache := range caches {
			if p.Shares(policy.Command, cache+"/file") {
				t.Errorf("%s: %s is shared", name, cache)
			}
			if name == "namespaces" && p.Access(policy.Floor, cache) < policy.Writable && !strings.HasSuffix(cache, "claude-cli-nodejs") {
				t.Errorf("%s has no layer", cache)
			}
		}
		for _, r := range p.Rules {
			source, _ := r.Source.Preset()
			if r.Kind == policy.Write && !slices.Contains([]string{"core", "claude", "temp"}, source) && !r.Layered && !m.System.Within(r.Path, p.Layer) {
				t.Errorf("%s: the %s shares %s", name, r.Source, r.Path)
			}
		}
	}
}

func TestVariablesLeadEachToolToTheLayer(t *testing.T) {
	m := machine(t, policy.Darwin, "app", ".npm", ".m2/repository", ".ccache", "Library/Caches/ccache", "Library/Caches/Yarn", "Library/Caches/go-build", "go/pkg/sumdb")
	sh(t, m, "mkdir server && touch server/go.mod")
	m.Env = []string{"NPM_CONFIG_CACHE=" + m.Abs("~/.npm"), "MAVEN_OPTS=-Xmx1g"}
	built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "write ~/.ccache")}})
	must(t, err)
	own := built.Policy.Layer + "/caches/"
	for name, want := range map[string]string{
		"GOCACHE": own + "GOCACHE", "NPM_CONFIG_CACHE": own + "NPM_CONFIG_CACHE", "npm_config_cache": "", "CCACHE_DIR": "", "YARN_CACHE_FOLDER": "",
		"MAVEN_OPTS": "-Dmaven.repo.local=" + own + "MAVEN_OPTS -Dmaven.repo.local.tail=" + m.Abs("~/.m2/repository") + " -Xmx1g",
	} {
		if got := built.Env.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	var cloned []string
	for _, c := range built.Layered.Caches {
		if c.Clone {
			cloned = append(cloned, c.Name)
		}
	}
	if !slices.Equal(cloned, []string{"GOCACHE", "GOPATH/pkg/sumdb"}) {
		t.Errorf("a Go project has clones of %v", cloned)
	}
}
