// Package secret knows what a --secret grant names, which hosts it belongs to, and where its value is read from.
package secret

import (
	_ "embed" // for the services
	"errors"
	"fmt"
	"net"
	"net/http"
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
	SSH, State                     string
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
	awsName   = "aws"
	awsPrefix = awsName + ":"
	httpsPort = "443"
)

// Access says how much of a token's power a session has.
type Access string

// The values of Access, as they follow a secret's name.
const (
	Limited Access = ""
	Read    Access = ":read"
	All     Access = ":all"
)

// Spec is a parsed grant. Its hosts all have the form HOST:PORT.
type Spec struct {
	Service
	// Base is the name without its access and header. A session has at most one secret of each.
	Base   string
	Access Access
	// Key is what a command in the config stands under: the service, the variable, git@HOST or aws:PROFILE.
	Key string
	// Header is the one that VAR:HEADER@HOST names, and Profile that of aws:PROFILE.
	Header, Profile string
	// FromVariable is true for VAR@HOST.
	FromVariable bool
}

// IsForge reports whether the secret is a token for a code host, to which the proxy can set limits.
func (s Spec) IsForge() bool { return len(s.Git) > 0 }

// WithHeader returns the name of a variable's secret that is also replaced in a header.
func (s Spec) WithHeader(header string) string {
	return strings.Replace(s.Base, "@", ":"+header+"@", 1) + string(s.Access)
}

// RevealedBy returns the presets that open the files in which the value is commonly stored.
func (s Spec) RevealedBy() (presets []string) {
	if s.GH {
		presets = append(presets, "gh")
	}
	if len(s.Git) > 0 {
		presets = append(presets, "git-https", "keychain")
	}
	if s.Base == NPM {
		presets = append(presets, "npm-auth")
	}
	return presets
}

var (
	variableName = lazy.Regexp(`^[A-Za-z_]\w{0,99}$`)
	headerName   = lazy.Regexp(`^[A-Za-z][\w-]{0,63}$`)
	profileName  = lazy.Regexp(`^\w[\w.@+=,/-]{0,99}$`)
)

// Parse reads a grant. Its errors do not repeat the text, which may be a token that was pasted by mistake.
func Parse(text string) (Spec, error) {
	if profile, ok := strings.CutPrefix(text, awsPrefix); ok || text == awsName {
		if !ok || !profileName().MatchString(profile) {
			return Spec{}, errors.New("the secret aws takes the name of a profile and nothing more, as in aws:default")
		}
		return Spec{Service: Service{Name: text}, Base: text, Key: text, Profile: profile}, nil
	}
	var access Access
	for _, a := range []Access{Read, All} {
		if rest, ok := strings.CutSuffix(text, string(a)); ok && access == Limited {
			text, access = rest, a
		}
	}
	name, list, bound := strings.Cut(text, "@")
	name, header, hasHeader := strings.Cut(name, ":")
	s, err := parseBase(name, list, bound)
	s.Base, s.Access = s.Name, access
	s.Name += string(access)
	switch {
	case err != nil:
		return Spec{}, err
	case hasHeader && !s.FromVariable:
		return Spec{}, fmt.Errorf("the secret %s can be followed only by :read or :all", s.Base)
	case access == Read && !s.IsForge():
		return Spec{}, fmt.Errorf("nd7 cannot tell which requests of the secret %s only read; :read is for github, gitlab and git@HOST", s.Base)
	case hasHeader && !headerName().MatchString(header):
		return Spec{}, errors.New("VAR:HEADER@HOST takes the name of a header, such as X-Vendor-Key")
	case hasHeader:
		s.Header = http.CanonicalHeaderKey(header)
		s.Name = s.WithHeader(s.Header)
	}
	return s, nil
}

// parseBase reads a service's name, or else a name that is bound to a list of hosts.
func parseBase(name, list string, bound bool) (Spec, error) {
	if i := slices.IndexFunc(Services(), func(s Service) bool { return s.Name == name }); i >= 0 && !bound {
		s := Services()[i]
		s.Hosts, s.Git = withPorts(s.Hosts), withPorts(s.Git)
		return Spec{Service: s, Key: name}, nil
	}
	if name == NPM && !bound {
		return Spec{Service: Service{Name: NPM}, Key: NPM}, nil
	}
	if !bound || !variableName().MatchString(name) {
		return Spec{}, fmt.Errorf("--secret takes a name and not a value: %s, aws:PROFILE, git@HOST, or VAR@HOST[,HOST]", strings.Join(names(), ", "))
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
		return Spec{Service: s, Key: name, FromVariable: true}, nil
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
	return errors.New("it takes the name of a service or of a variable, git@HOST or aws:PROFILE")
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
		host, port = strings.Trim(text, "[]"), httpsPort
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

// ForAWS returns the grant for a profile.
func ForAWS(profile string) (string, error) {
	s, err := Parse(awsPrefix + profile)
	return s.Name, err
}

// GitHost returns the host that serves over HTTPS what another serves over ssh. For most that is the same one.
func GitHost(sshHost string) string {
	for _, s := range Services() {
		if s.SSH == sshHost {
			return s.Git[0]
		}
	}
	return sshHost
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
