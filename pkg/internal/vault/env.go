package vault

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// caVariables each name a file of CA certificates. Most replace a program's own store.
var caVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
	"npm_config_cafile", "CARGO_HTTP_CAINFO", "DENO_CERT", "AWS_CA_BUNDLE",
}

// systemBundles are where Debian, Fedora, openSUSE, and Alpine and macOS keep their roots.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trust is a session's CA, and the roots that the user's own tools have.
type trust struct {
	authority *proxy.Authority
	roots     *x509.CertPool
	// bundle is the file with both, as the session sees it.
	bundle string
}

var npmCAFile = lazy.Regexp(`(?m)^\s*cafile\s*=\s*"?([^"\r\n]+?)"?\s*$`)

// readUsers returns a file of the user's, or nothing.
func (v *Vault) readUsers(name string) []byte {
	if name == "" {
		return nil
	}
	data, _ := safefile.Read(v.Real(name), 16<<20)
	return data
}

// usersCAFiles returns the files of certificates that the user's environment, git and npm name.
func (v *Vault) usersCAFiles() []string {
	files := []string{v.Git().Config(git.Repository{}).Path("http.sslcainfo", v.Dir), v.Env.Get("NPM_CONFIG_CAFILE")}
	if m := npmCAFile().FindSubmatch(v.readUsers(v.Npmrc())); m != nil {
		files = append(files, string(m[1]))
	}
	for _, name := range caVariables {
		files = append(files, v.Env.Get(name))
	}
	return files
}

// begin makes the CA and its bundle. Without a network namespace it also opens the listeners that lead programs to the proxy.
func (v *Vault) begin() (err error) {
	t := &trust{}
	t.authority, err = proxy.NewAuthority()
	if err != nil {
		return err
	}
	t.roots, err = x509.SystemCertPool()
	if err != nil {
		t.roots = x509.NewCertPool()
	}
	// Only certificates are copied, because such a file may also hold a key.
	var bundle []byte
	seen := map[string]bool{}
	for _, file := range slices.Concat(systemBundles, v.usersCAFiles()) {
		for block, rest := pem.Decode(v.readUsers(file)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" || seen[string(block.Bytes)] {
				continue
			}
			seen[string(block.Bytes)] = true
			text := pem.EncodeToMemory(block)
			bundle = append(bundle, text...)
			if !slices.Contains(systemBundles, file) {
				t.roots.AppendCertsFromPEM(text)
			}
		}
	}
	t.bundle, err = v.share("ca-bundle.pem", append(bundle, t.authority.PEM()...))
	if err == nil && !v.Backend.PrivateNetwork {
		err = v.listen()
	}
	if err == nil {
		v.trust = t
	}
	return err
}

// listen opens a proxy port for the programs that have the CA, and a socket for gh, which on macOS ignores the variables.
func (v *Vault) listen() error {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	const socketName = "gh.sock"
	unix, err := channel.Listen(filepath.Join(v.shared.Outside, socketName))
	if err != nil {
		return errors.Join(err, tcp.Close())
	}
	v.listeners = []net.Listener{tcp, unix}
	login := proxy.NewCredentials()
	go v.proxy.ServeSecrets(tcp, login.Authenticator(v.PID))
	go v.proxy.ServePlain(unix, func(client net.Conn, _ string) bool { return proc.Descends(channel.Peer(client), v.PID) })
	port := tcp.Addr().(*net.TCPAddr).AddrPort().Port()
	// Java takes no CA from a variable, so it is left to connect as it did.
	variables := proxy.Environment(port, login, "")
	delete(variables, "JAVA_TOOL_OPTIONS")
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		v.proxies = v.proxies.With(name, variables[name])
	}
	v.socket = filepath.Join(v.shared.Inside, socketName)
	return v.AddRules(policy.Rule{Kind: policy.Connect, Port: port, Source: proxy.Source}, policy.Rule{Kind: policy.Connect, Path: v.socket, Source: proxy.Source})
}

// Close stops listening.
func (v *Vault) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, l := range v.listeners {
		_ = l.Close()
	}
}

// share writes a file that the session can read, and returns its path inside.
func (v *Vault) share(name string, content []byte) (string, error) {
	return filepath.Join(v.shared.Inside, name), sharedFiles(v.shared.Outside).write(name, content, 0o600)
}

// environment returns the variables that have the placeholders, and that lead git, npm and gh to them.
func (v *Vault) environment() (env environ.Env, err error) {
	env = slices.Clone(v.proxies)
	for _, name := range caVariables {
		env = env.With(name, v.trust.bundle)
	}
	git := gitSettings{}
	git.count, _ = strconv.Atoi(v.base.Get("GIT_CONFIG_COUNT")) // The user's own settings stay.
	if via, err := url.Parse(v.proxies.Get("HTTPS_PROXY")); err == nil && via.Host != "" {
		git.set("credential.http://"+via.Host+".helper", "") // Git would store the proxy's password with the user's helper.
	}
	var npmLines string
	for _, name := range slices.Sorted(maps.Keys(v.logins)) {
		spec, _ := secret.Parse(name) // It has been read.
		for _, l := range v.logins[name] {
			for _, variable := range l.Variables {
				env = env.With(variable, l.Placeholder)
			}
			for _, host := range spec.Git {
				git.answer(host, cmp.Or(spec.GitUser, "nd7"), l.Placeholder)
			}
			if l.Registry != "" {
				npmLines += l.Registry + ":_authToken=" + l.Placeholder + "\n"
			}
		}
		if spec.GH {
			env, err = v.withGHConfig(env)
			if err != nil {
				return nil, err
			}
		}
	}
	env = env.WithAll(git.env)
	if npmLines == "" {
		return env, nil
	}
	settings := v.servedRedactor().Text(redact.Data, v.readUsers(v.Npmrc()))
	npmrc, err := v.share("npmrc", append(settings, "\n"+npmLines...))
	return env.With("NPM_CONFIG_USERCONFIG", npmrc).With("npm_config_userconfig", npmrc), err
}

// withGHConfig gives gh the user's settings without the logins beside them.
func (v *Vault) withGHConfig(env environ.Env) (environ.Env, error) {
	dir := cmp.Or(v.Env.Get("GH_CONFIG_DIR"), cmp.Or(v.Env.Get("XDG_CONFIG_HOME"), "~/.config")+"/gh")
	settings := map[string]yaml.Node{}
	_ = yaml.Unmarshal(v.redactor.Text(redact.Data, v.readUsers(dir+"/config.yml")), &settings) // gh has defaults for all of them.
	delete(settings, "hosts")
	// Without a version, gh would try to rewrite the file.
	for key, value := range map[string]string{"version": "1", "http_unix_socket": v.socket} {
		settings[key] = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	}
	data, err := yaml.Marshal(settings)
	if err != nil {
		return nil, err
	}
	file, err := v.share("gh/config.yml", data)
	return env.With("GH_CONFIG_DIR", filepath.Dir(file)), err
}

// gitSettings are config entries in the environment.
type gitSettings struct {
	env   environ.Env
	count int
}

// answer replaces the user's credential helpers for a host, so that none of them stores the placeholder or erases the login.
// The user and the placeholder have no character that a shell would act on.
func (g *gitSettings) answer(host, user, placeholder string) {
	helper := fmt.Sprintf(`!f() { test "$1" != get || printf 'username=%s\npassword=%s\n'; }; f`, user, placeholder)
	key := "credential.https://" + secret.Short(host) + ".helper"
	g.set(key, "")
	g.set(key, helper)
}

func (g *gitSettings) set(key, value string) {
	n := strconv.Itoa(g.count)
	g.count++
	g.env = g.env.With("GIT_CONFIG_KEY_"+n, key).With("GIT_CONFIG_VALUE_"+n, value).With("GIT_CONFIG_COUNT", strconv.Itoa(g.count))
}
