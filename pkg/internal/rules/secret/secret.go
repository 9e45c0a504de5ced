// Package secret knows what a --secret grant names, which hosts it belongs to, and where its value is read from.
package secret

import (
	_ "embed" // for the services
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

//go:embed services.yaml
var data []byte

// Service is written as services.yaml describes.
type Service struct {
	Name                           string
	Hosts, Variables, Command, Git []string
	GitUser                        string `yaml:"git-user"`
	// GH is true if the GitHub CLI is its client.
	GH bool
}

// Services returns those that --secret knows by name, npm aside.
var Services = sync.OnceValue(func() (all []Service) {
	if err := yaml.Unmarshal(data, &all); err != nil {
		panic(err) // A test parses the file.
	}
	return all
})

// NPM is the secret that stands for each registry in the user's .npmrc.
const NPM = "npm"

const (
	gitName   = "git"
	httpsPort = "443"
)

// Spec is a parsed grant. Its hosts all have the form HOST:PORT.
type Spec struct {
	Service
	// Key is what a command in the config stands under: the service, the variable, or git@HOST.
	Key string
	// fromVariable is true for VAR@HOST.
	fromVariable bool
}

// Offerable reports whether a session may ask for the secret. It must not choose the host for a variable.
func (s Spec) Offerable() bool { return !s.fromVariable }

// RevealedBy returns the presets that open the files in which the value is commonly stored.
func (s Spec) RevealedBy() (presets []string) {
	if s.GH {
		presets = append(presets, "gh")
	}
	if len(s.Git) > 0 {
		presets = append(presets, "git-https", "keychain")
	}
	if s.Name == NPM {
		presets = append(presets, "npm-auth")
	}
	return presets
}

var variableName = lazy.Regexp(`^[A-Za-z_]\w{0,99}$`)

// Parse reads a grant. Its errors do not repeat the text, which may be a token that was pasted by mistake.
func Parse(text string) (Spec, error) {
	name, list, bound := strings.Cut(text, "@")
	if i := slices.IndexFunc(Services(), func(s Service) bool { return s.Name == name }); i >= 0 && !bound {
		s := Services()[i]
		s.Hosts, s.Git = withPorts(s.Hosts), withPorts(s.Git)
		return Spec{Service: s, Key: name}, nil
	}
	if text == NPM {
		return Spec{Service: Service{Name: NPM}, Key: NPM}, nil
	}
	if !bound || !variableName().MatchString(name) {
		return Spec{}, fmt.Errorf("--secret takes a name and not a value: %s, git@HOST, or VAR@HOST[,HOST]", strings.Join(names(), ", "))
	}
	if slices.Contains(names(), name) {
		return Spec{}, fmt.Errorf("the secret %s has its own hosts; for another, use git@HOST or VAR@HOST", name)
	}
	var hosts, shown []string
	for host := range strings.SplitSeq(list, ",") {
		address, err := parseHost(strings.TrimSpace(host))
		if err != nil {
			return Spec{}, fmt.Errorf("a host of the secret %s: %w", name, err)
		}
		hosts = append(hosts, address)
		shown = append(shown, Short(address))
	}
	s := Service{Name: name + "@" + strings.Join(shown, ","), Hosts: hosts}
	if name != gitName {
		s.Variables = []string{name}
		return Spec{Service: s, Key: name, fromVariable: true}, nil
	}
	if len(hosts) > 1 {
		return Spec{}, errors.New("git@ takes one host, since each has a login of its own")
	}
	s.Git = hosts
	return Spec{Service: s, Key: s.Name}, nil
}

// CheckKey refuses what cannot be the Key of any secret.
func CheckKey(key string) error {
	if s, err := Parse(key); variableName().MatchString(key) || (err == nil && s.Key == key) {
		return nil
	}
	return errors.New("it takes the name of a service or of a variable, or git@HOST")
}

func names() []string {
	var all []string
	for _, s := range Services() {
		all = append(all, s.Name)
	}
	return append(all, NPM)
}

func withPorts(hosts []string) (addresses []string) {
	for _, host := range hosts {
		addresses = append(addresses, net.JoinHostPort(host, httpsPort))
	}
	return addresses
}

func parseHost(text string) (string, error) {
	if strings.ContainsAny(text, "*/@") || text == "" {
		return "", errors.New("it takes a name with an optional port, and no wildcard or URL")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, httpsPort
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("%q is not a port from 1 to 65535", port)
	}
	host, err = hostname.Name(host)
	return net.JoinHostPort(host, strconv.Itoa(int(number))), err
}

// Short returns an address as a URL has it.
func Short(address string) string { return strings.TrimSuffix(address, ":"+httpsPort) }

// ForGit returns the grant that lets git sign in to a host, which may have a port.
func ForGit(host string) (string, error) {
	s, err := Parse(gitName + "@" + host)
	for _, known := range Services() {
		if err == nil && slices.Contains(withPorts(known.Git), s.Hosts[0]) {
			return known.Name, nil
		}
	}
	return s.Name, err
}

// ServiceOf returns the name of the known service that takes its token from a variable, or "".
func ServiceOf(variable string) string {
	for _, s := range Services() {
		if slices.Contains(s.Variables, variable) {
			return s.Name
		}
	}
	return ""
}
