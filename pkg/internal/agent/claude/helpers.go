package claude

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Limits on the search of one helper.
const (
	maxHelperSize  = 64 << 10
	maxHelperWords = 2000
	maxHelperHints = 3
)

// helpers are the settings whose value is a command that Claude Code runs to sign in.
type helpers struct {
	APIKeyHelper        string `json:"apiKeyHelper"`
	AWSAuthRefresh      string `json:"awsAuthRefresh"`
	AWSCredentialExport string `json:"awsCredentialExport"`
	GCPAuthRefresh      string `json:"gcpAuthRefresh"`
	OTelHeadersHelper   string `json:"otelHeadersHelper"`
	ProxyAuthHelper     string `json:"proxyAuthHelper"`
}

func (h helpers) byKey() map[string]string {
	return map[string]string{
		"apiKeyHelper": h.APIKeyHelper, "awsAuthRefresh": h.AWSAuthRefresh, "awsCredentialExport": h.AWSCredentialExport,
		"gcpAuthRefresh": h.GCPAuthRefresh, "otelHeadersHelper": h.OTelHeadersHelper, "proxyAuthHelper": h.ProxyAuthHelper,
	}
}

// logins lists the paths that some programs read without being told to.
var logins = map[string][]string{
	"aws":      {"~/.aws/config", "~/.aws/credentials"},
	"az":       {"~/.azure"},
	"gcloud":   {"~/.config/gcloud"},
	"gh":       {"~/.config/gh/hosts.yml"},
	"gpg":      {"~/.gnupg"},
	"op":       {"~/.config/op"},
	"pass":     {"~/.password-store", "~/.gnupg"},
	"security": {"~/Library/Keychains"},
	"vault":    {"~/.vault-token"},
}

var (
	commentLine = lazy.Regexp(`(?m)^\s*#.*$`)
	shellWord   = lazy.Regexp("(?:\"[^\"\\n]*\"|'[^'\\n]*'|[^\\s\"'`;|&<>()=,])+")
	plainWord   = lazy.Regexp("[^\\s\"'`;|&<>()=,]+")
)

// words returns what may be a path or a program in some shell code. A quoted
// text counts both whole and word by word, since it may hold a command.
func words(code string) []string {
	code = commentLine().ReplaceAllString(code, "")
	found := shellWord().FindAllString(code, maxHelperWords)
	for n, word := range found {
		found[n] = strings.NewReplacer(`"`, "", "'", "").Replace(word)
	}
	return append(found, plainWord().FindAllString(code, maxHelperWords)...)
}

// checkHelpers warns of each sign-in helper that uses a hidden path. It reads
// the helper's command and the scripts that it names, and runs nothing: a
// helper's output is a secret, and a hidden file may read as empty with no error.
func (i *invocation) checkHelpers(s agent.Session) (warnings []ui.Note) {
	for _, key := range slices.Sorted(maps.Keys(helpers{}.byKey())) {
		for _, from := range slices.Backward(i.sources) {
			command := from.byKey()[key]
			if command == "" {
				continue
			}
			search := helperSearch{invocation: i, session: s, name: key + " in " + ui.Tilde(from.From, i.host.Home)}
			search.read(command, !from.writable(), true)
			warnings = append(warnings, search.warnings...)
			break
		}
	}
	return warnings
}

// helperSearch looks for the hidden paths of one helper.
type helperSearch struct {
	*invocation
	session  agent.Session
	name     string
	seen     []string
	warnings []ui.Note
}

// read searches some code. It is trusted unless a session may have written it.
func (h *helperSearch) read(code string, trusted, followScripts bool) {
	variable := func(name string) string { return h.sources.trusted().getenv(name, h.session.Env.Get) }
	for _, word := range words(code) {
		word = os.Expand(word, variable)
		if word == "" || policy.CheckText(word) != nil {
			continue
		}
		for _, login := range logins[filepath.Base(word)] {
			h.check(login, trusted)
		}
		if program, err := exec.LookPath(word); followScripts && err == nil {
			word = program
		}
		if h.check(word, trusted) || !followScripts {
			continue
		}
		path := h.host.Resolve(word)
		access := h.session.Policy.Access(policy.Floor, path)
		if access == policy.Hidden || access == policy.Own {
			continue
		}
		if script, err := safefile.Read(path, maxHelperSize); err == nil && (bytes.HasPrefix(script, []byte("#!")) || agent.IsScript(path, 0)) {
			h.read(string(script), trusted && access != policy.Writable, false)
		}
	}
}

// check warns if a path is hidden, and reports whether it is. The session sees
// the warnings, so code that it may have written does not learn what exists there.
func (h *helperSearch) check(name string, trusted bool) bool {
	path := filepath.Clean(h.host.Abs(name))
	if trusted {
		path = h.host.Resolve(name)
	}
	if h.session.Policy.Access(policy.Floor, path) != policy.Hidden {
		return false
	}
	if _, err := os.Lstat(path); (trusted && err != nil) || slices.Contains(h.seen, path) || len(h.seen) == maxHelperHints {
		return true
	}
	h.seen = append(h.seen, path)
	warning := ui.Notef("%s uses %s, which is hidden, so signing in may fail", h.name, ui.Tilde(path, h.host.Home))
	switch preset := h.session.PresetFor(path); {
	case !trusted: // A session must not be able to choose a line for the user to paste.
		warning.Text += "; a session could have written that helper, so read it first, and only then start with --read for that path"
	case preset != "":
		warning.Text += "; to open that login to the whole session, start with"
		warning = warning.Hint(shellword.Join("--preset", preset))
	default:
		warning.Text += "; to open the path to the whole session, start with"
		warning = warning.Hint(shellword.Join("--read", path))
	}
	h.warnings = append(h.warnings, warning)
	return true
}
