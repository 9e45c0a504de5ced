package vault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
)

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
	java := v.base.Get(proxy.JavaOptions)
	if v.Backend.Kind == backend.Seatbelt {
		java = proxy.PreferIPv4(java)
	}
	variables := proxy.Environment(port, login, java)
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

// environment returns the variables that have the placeholders, and that lead git, npm, gh and the AWS tools to them.
func (v *Vault) environment() (env environ.Env, err error) {
	env = slices.Clone(v.proxies)
	for _, name := range caVariables {
		env = env.With(name, v.trust.bundle)
	}
	// The user's own options come later, and so win.
	env = env.With(proxy.JavaOptions, strings.TrimSpace(v.trust.javaOption()+" "+cmp.Or(env.Get(proxy.JavaOptions), v.base.Get(proxy.JavaOptions))))
	git := gitSettings{}
	git.count, _ = strconv.Atoi(v.base.Get("GIT_CONFIG_COUNT")) // The user's own settings stay.
	if via, err := url.Parse(v.proxies.Get("HTTPS_PROXY")); err == nil && via.Host != "" {
		git.set("credential.http://"+via.Host+".helper", "") // Git would store the proxy's password with the user's helper.
	}
	var npmLines string
	var gitHosts []string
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
		gitHosts = append(gitHosts, spec.Git...)
		if spec.State != "" {
			env = env.With(spec.State, filepath.Join(cmp.Or(v.base.Get("TMPDIR"), "/tmp"), "nd7-"+spec.Base))
		}
		if spec.GH {
			env, err = v.withGHConfig(env)
			if err != nil {
				return nil, err
			}
		}
	}
	if gitHosts != nil {
		file, err := v.share("gitconfig-https", []byte(v.project.overHTTPS(gitHosts)))
		if err != nil {
			return nil, err
		}
		git.set("include.path", file)
	}
	env, err = v.withAWSProfiles(env.WithAll(git.env))
	if err != nil || npmLines == "" {
		return env, err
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
	// Its telemetry would bring a request for another host in a random share of its runs.
	for key, value := range map[string]string{"version": "1", "http_unix_socket": v.socket, "telemetry": "disabled"} {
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
