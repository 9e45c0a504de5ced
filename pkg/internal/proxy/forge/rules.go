package forge

import (
	"bytes"
	_ "embed" // for the rules
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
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

// mountOf returns the mount that has a path, and the path below it.
func mountOf(host, path string) (mount, string) {
	for _, m := range rules().Mounts {
		if (m.Host == "" || m.Host == host) && m.holds(path) {
			return m, path[len(m.Prefix):]
		}
	}
	panic("the last mount has every path")
}

func (m mount) holds(path string) bool {
	return len(path) >= len(m.Prefix) && strings.EqualFold(path[:len(m.Prefix)], m.Prefix)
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
type match struct{ does, repository, project string }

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
		return match{strings.NewReplacer("{n}", part("n"), "{name}", part("name")).Replace(e.does), part("repository"), part("project")}, true
	}
	return match{}, false
}

func (all endpoints) have(method, path string) bool {
	_, found := all.find(method, path)
	return found
}
