package forge

import (
	"bytes"
	"cmp"
	_ "embed" // for the rules
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
)

//go:embed rules.yaml
var data []byte

// ruleSet is written as rules.yaml describes.
type ruleSet struct {
	AnyCase     []string `yaml:"any-case"`
	Mounts      []mount
	APIs        map[string]*api
	PushOptions []string `yaml:"push-options"`
}

type mount struct{ API, Host, Site, Prefix, GraphQL string }

// isSite reports whether the mount stands for all that is no API, which is where git's own endpoints are.
func (m mount) isSite() bool { return m.Host+m.Prefix == "" }

type api struct {
	Never, Routine, Reads, Ask endpoints
	Only                       map[string][]string
	Commands                   *regexp.Regexp
	Projects                   []string
	NeverMutations             *regexp.Regexp `yaml:"never-mutations"`
	SecretFields               *regexp.Regexp `yaml:"secret-fields"`
	RoutineMutations           []string       `yaml:"routine-mutations"`
	References, Fields         []string
	Lookup                     string
}

var rules = sync.OnceValue(func() (r ruleSet) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&r); err != nil {
		panic(err) // A test parses the file.
	}
	return r
})

// place is a path as a mount divides it. root is where the site is installed, and below what follows the mount's prefix.
type place struct {
	mount
	root, below string
}

func placeOf(host, path string) place {
	mounts := rules().Mounts
	found := place{mount: mounts[len(mounts)-1], below: path}
	for _, m := range mounts {
		start := strings.Index(ascii.Lower(path)+"/", m.Prefix+"/")
		if m.GraphQL != "" && start < 0 { // Rails takes a suffix for the name of a format.
			start = strings.Index(ascii.Lower(path), m.Prefix+".")
		}
		if (m.Host == "" || m.Host == host) && !m.isSite() && start >= 0 && (found.isSite() || start < len(found.root)) {
			found = place{m, path[:start], path[start+len(m.Prefix):]}
		}
	}
	return found
}

// endpoint is some requests, and the words for what they do.
type endpoint struct {
	pattern *regexp.Regexp
	does    string
}

// templateParts turns a request of rules.yaml, once it is quoted, into a regular expression.
var templateParts = strings.NewReplacer(
	`\{repository\}`, `(?P<repository>[\w.-]+/[\w.-]+)`,
	`\{project\}`, `(?P<project>[\w.+-]+(?:%2F[\w.+-]+)*)`,
	`\{n\}`, `(?P<n>\d+)`,
	`\{name\}`, `(?P<name>[^/]+)`,
	`\{ref\}`, `(?P<ref>.+)`,
	`\{branch\}`, `(?P<branch>.+)`,
	`/\*\*`, `(?:/.*)?`,
	`\*`, `[^/]+`,
	`\[`, `(?:`,
	`\|`, `|`,
	`\]`, `)`,
)

// UnmarshalYAML reads a request, or a map from one to its words.
func (e *endpoint) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind == yaml.MappingNode {
		node, e.does = node.Content[0], node.Content[1].Value
	}
	methods, path, _ := strings.Cut(node.Value, " ")
	// Rails takes a suffix for the name of a format.
	e.pattern, err = regexp.Compile(`^(?is)(?:` + methods + `) ` + templateParts.Replace(regexp.QuoteMeta(path)) + `(?:\.\w+)?/?$`)
	return err
}

type endpoints []endpoint

// match is an endpoint with the parts of one request's path.
type match struct{ does, repository, project, branch string }

func (all endpoints) find(method, path string) (match, bool) {
	for _, e := range all {
		found := e.pattern.FindStringSubmatch(method + " " + path)
		if found == nil {
			continue
		}
		part := func(name string) string {
			if i := e.pattern.SubexpIndex(name); i >= 0 {
				return found[i]
			}
			return ""
		}
		// A space stays escaped, so that a name cannot pass for words of nd7's.
		ref := strings.ReplaceAll(unescape(cmp.Or(part("ref"), part("branch"))), " ", "%20")
		does := strings.NewReplacer("{n}", part("n"), "{name}", part("name"), "{ref}", ref).Replace(e.does)
		return match{does, part("repository"), part("project"), unescape(part("branch"))}, true
	}
	return match{}, false
}

func (all endpoints) have(method, path string) bool {
	_, found := all.find(method, path)
	return found
}
