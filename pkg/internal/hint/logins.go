package hint

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// opSignIn is the use of a login. No rule refuses it: the session just has none.
const opSignIn policy.Op = "sign-in"

// secretLogins are the errors of programs for which a secret can stand in.
var secretLogins = []Kind{GitLogin, GHLogin, NPMLogin, AWSLogin}

// missingSecret returns the refusal behind an error from a program that has no login.
func (m matcher) missingSecret(c errorMatch) (Refusal, bool) {
	name, host := "github", "github.com"
	var err error
	switch c.Kind {
	case GitLogin:
		name, err = secret.ForGit(c.Host)
		spec, _ := secret.Parse(name) // It has no hosts after an error.
		host = secret.Short(cmp.Or(spec.Hosts...))
	case NPMLogin:
		var hosts []string
		hosts, err = secret.NPMHosts(m.Npmrc())
		name, host = secret.NPM, strings.ReplaceAll(strings.Join(hosts, ", "), ":443", "")
	case AWSLogin:
		profile := cmp.Or(c.Profile, m.Env.Get("AWS_PROFILE"), "default")
		name, err = secret.ForAWS(profile)
		host = "AWS with the profile " + profile
	}
	remedy := m.requestOf(grant.Of(grant.Secret, name))
	refusal := Refusal{Action: policy.Action{Op: opSignIn, Host: host}, Reason: "nd7 keeps your logins from the session", Remedy: remedy}
	has := slices.ContainsFunc(m.Policy.InForce(policy.Command), func(r policy.Rule) bool { return r.Kind == policy.Secret && secret.IsOf(r, name) })
	return refusal, err == nil && !has
}

// hiddenLogin is a login that a tool reads from files, and that no secret can stand in for.
// It reveals a key, so it is only ever named in a hint, and never asked for at the prompt.
type hiddenLogin struct {
	kind Kind
	name string
	// dir is where the tool keeps its files, unless a variable moves one.
	dir   string
	files []loginFile
	// preset serves the tool without revealing the files. It sets a variable, so no live grant can give it.
	preset string
	// defaultPort is the port on localhost that the tool tries when it has no login.
	defaultPort uint16
}

// loginFile is the paths that a variable lists, or else a name in the login's directory.
type loginFile struct{ variable, name string }

var hiddenLogins = []hiddenLogin{
	{kind: Signing, name: "the GnuPG keys", dir: "~/.gnupg", files: []loginFile{{"GNUPGHOME", "."}}, preset: "gpg"},
	{kind: KubeLogin, name: "the Kubernetes clusters and their logins", dir: "~/.kube", files: []loginFile{{"KUBECONFIG", "config"}}, defaultPort: 8080},
}

// toReveal returns the paths that the session would have to read to use a login. It does not look whether they exist.
func (m matcher) toReveal(l hiddenLogin) (paths []string) {
	dir := m.Seen(m.Policy, l.dir)
	for _, file := range l.files {
		for _, name := range filepath.SplitList(cmp.Or(m.Env.Get(file.variable), l.dir+"/"+file.name)) {
			path := m.Seen(m.Policy, name)
			if !m.Hidden(path) {
				continue
			}
			// The directory also has the certificates and cached tokens that the files refer to.
			if m.System.Within(path, dir) {
				path = dir
			}
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// missedLogins returns the hidden logins that explain an error of a command's.
func (m matcher) missedLogins() []hiddenLogin {
	return slices.DeleteFunc(slices.Clone(hiddenLogins), func(l hiddenLogin) bool {
		seen := slices.ContainsFunc(m.matches, func(c errorMatch) bool { return c.Kind == l.kind })
		return !seen || m.Tool != agent.ShellTool || (l.preset != "" && m.has(l.preset)) || len(m.toReveal(l)) == 0
	})
}

// triedDefault reports whether an error is the tool's attempt at its default server, for which a grant would mislead.
func (l hiddenLogin) triedDefault(c errorMatch) bool {
	return c.Kind == Network && c.Port == l.defaultPort && policy.IsLoopback(c.Host)
}

// loginHint says that a login is hidden, and what the user can do.
func (m matcher) loginHint(l hiddenLogin) string {
	needed := grant.Of(grant.Read, m.toReveal(l)...)
	if l.preset != "" {
		needed = grant.Of(grant.Preset, l.preset)
	}
	if err := m.Permits(m.Policy, needed...); err != nil {
		return fmt.Sprintf("nd7 hides %s, and %s.", l.name, ui.Escape(err.Error()))
	}
	if l.preset != "" {
		return fmt.Sprintf("nd7 hides %s. To use them, the session has to start again with `nd7 run --preset %s`, which exposes no private key.", l.name, l.preset)
	}
	flags := grant.Flags(needed...)
	how := "with:\n  " + ui.Escape(grant.AllowCommand(m.server.Session, flags...))
	if !m.server.Routed {
		how = "by starting the session again with:\n  " + ui.Escape(shellword.Join(flags...))
	}
	return fmt.Sprintf("nd7 hides %s, and does not say whether there are any. The user can run this command outside nd7, or let the agent read them all, and so send them on, %s", l.name, how)
}
