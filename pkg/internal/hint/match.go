package hint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// Kind is the error that was seen.
type Kind string

// The kinds. The first seven come with paths.
const (
	ReadOnly     Kind = "read-only"     // EROFS, or EBUSY for a protected file on Linux
	NotPermitted Kind = "not-permitted" // EPERM, which is Seatbelt's answer
	Denied       Kind = "denied"        // EACCES, which is Landlock's, and the file's own mode's
	Missing      Kind = "missing"       // ENOENT, which is how a hidden path looks on Linux
	Unfound      Kind = "unfound"       // a program says in its own words that a path is not there
	Unspecified  Kind = "unspecified"   // a call failed, and the error leaves out its errno, as OpenCode's do
	Socket       Kind = "socket"        // a unix socket could not be reached
	Network      Kind = "network"       // with a host and a port, if the line has them
	Bind         Kind = "bind"          // with a port, if the line has one
	SSH          Kind = "ssh"           // ssh lacks its agent or its known hosts
	Nested       Kind = "nested"        // a program could not apply a Seatbelt profile of its own
	GitLogin     Kind = "git-login"     // git has no credentials for an HTTPS remote
	GHLogin      Kind = "gh-login"      // the GitHub CLI has no login
	NPMLogin     Kind = "npm-login"     // a registry wants a login
	Signing      Kind = "signing"       // GnuPG could not sign
	AWSLogin     Kind = "aws-login"     // the AWS CLI or an SDK has no profile or credentials
	Keychain     Kind = "keychain"      // a program could not use the keychain, or verify a server
	KubeLogin    Kind = "kube-login"    // kubectl or Helm has no kubeconfig
)

// errorMatch is an error in a tool's output that may be the sandbox's. It is
// only a claim, which the policy has to confirm.
type errorMatch struct {
	Kind Kind
	// Paths are as printed, the likeliest first.
	Paths []string
	// Writes, Directory and Remove say what was being done to them.
	Writes, Directory, Remove bool
	Host                      string
	Port                      uint16
	// Profile is the AWS profile that the error names, if any.
	Profile string
	// AnyPort says that a server asked for any free port.
	AnyPort bool
}

// Limits on a search.
const (
	maxMatches = 16
	maxLine    = 2 << 10
)

// phrases are tried in order.
var phrases = []struct {
	kind  Kind
	texts []string
}{
	{Nested, []string{"sandbox_apply", "sandbox initialization failed"}},
	{SSH, []string{"permission denied (publickey", "host key verification failed", "authentication agent", "connecting to agent", "get agent socket"}},
	{GitLogin, []string{"could not read username for", "could not read password for"}},
	{GHLogin, []string{"gh auth login"}},
	{Keychain, keychainErrors},
	{NPMLogin, []string{"code e401", "code eneedauth", "err_pnpm_fetch_401"}},
	{Signing, []string{"gpg failed to sign", "gpg: signing failed", "gpg: no default secret key"}},
	{AWSLogin, []string{"the config profile (", "unable to locate credentials", `your region by running "aws configure"`}},
	{KubeLogin, []string{
		"the server localhost:8080 was refused", `openapi: get "http://localhost:8080/`, `unreachable: get "http://localhost:8080/`,
		"current-context is not set", "context was not found for specified context", "no context exists with the name", `error: context "`, `error: error loading config file "`,
	}},
	{Network, []string{
		"could not resolve", "name or service not known", "no such host", " enotfound", "eai_again", "name resolution", "nodename nor servname", "unknownhost", "bad address '",
		"connection refused", "econnrefused", "connection reset", "econnreset", "failed to connect", "couldn't connect", "unable to connect", "connect to host", "cannot connect",
		"tunnel failed", "bad gateway", "tunnel connection failed", "403 forbidden", "e403", ": forbidden", "status code 403", "nd7 refused", "fetch failed", "ssl_error_syscall",
		"dial tcp", "connect eperm", "connect eacces", "connection to server", "connect: permission", "connect: operation",
	}},
	{ReadOnly, []string{"read-only file system", "device or resource busy", "erofs", "ebusy"}},
	{NotPermitted, []string{"operation not permitted", "eperm"}},
	{Denied, []string{"permission denied", "eacces"}},
	{Unspecified, []string{"unknown: filesystem.", "busy: filesystem.", "permissiondenied: filesystem."}},
	{Missing, []string{"no such file or directory", "enoent", "failed to read file to update"}},
	{Unfound, []string{
		"does not exist", "not found", "no such file", "not a directory", "cannot find", "could not find", "can't cd to", "no matches found",
		"does not appear to be a git repository", "directory nonexistent", "unable to access jarfile",
	}},
}

const hostPattern = `([\w.-]+|\[?[0-9a-fA-F]*:[0-9a-fA-F:]+\]?)`

var (
	quotedText = lazy.Regexp("(?:^|[ (=$])(?:'([^']+)'|\"([^\"]+)\"|‘([^’]+)’|`([^`']+)[`'])")
	socketPath = lazy.Regexp(`(?:unix://|dial unix |socket "|(?:Redis|Valkey) at |E[A-Z]+ )(/[^\s":]+[^\s":.])`)
	pathWord   = lazy.Regexp(`(?:^|[\s(=])((?:~|\.\.?)?/[^\s:,;()'"]*[^\s:,;()'".])`)
	httpsHost  = lazy.Regexp(`https://(?:[^/@\s]*@)?([^/'\s]+)`)
	colour     = lazy.Regexp(`\x1b\[[0-9;]*m`)
	// causeLabel is what stands before each cause in a chain of errors, as Rust's programs print them.
	causeLabel = lazy.Regexp(`^(?:\d+:|Caused by:|(?:\S+ )?ERROR)\s+`)
	withPort   = []func() *regexp.Regexp{
		lazy.Regexp(`server at "` + hostPattern + `".*? port (\d+)`),
		lazy.Regexp(`(?:connect to(?: host| \w+ at)?|connecti(?:on|ng) to) ` + hostPattern + `(?: port |:)(\d+)`),
		lazy.Regexp(`(?:dial tcp|E[A-Z]+|nd7 refused) ` + hostPattern + `:(\d+)`),
		lazy.Regexp(`host='` + hostPattern + `', port=(\d+)`),
		lazy.Regexp(`/dev/tcp/` + hostPattern + `/(\d+)`),
	}
	withoutPort = lazy.Regexp(`(?:resolve host(?:name)?:?|ENOTFOUND|EAI_AGAIN|lookup|UnknownHostException:) ([\w.-]+)`)
)

// findErrors returns the distinct matches in some output. Missing files are common, and come last.
func findErrors(output string) (matches []errorMatch) {
	output = colour().ReplaceAllString(agent.ClipOutput(output), "")
	var missing []errorMatch
	earlier := ""
	var lines []string
	for line := range strings.Lines(output + "\n\n") { // Each line of the output has a next one.
		lines = append(lines, strings.TrimSpace(line[:min(len(line), maxLine)]))
	}
	for i, line := range lines[:len(lines)-1] {
		list := &matches
		c, ok := matchBind(earlier, line, lines[i+1])
		if !ok {
			c, ok = matchLine(line, earlier)
		}
		if c.Kind == Missing || c.Kind == Unfound {
			list = &missing
		}
		if ok && len(*list) < maxMatches && !slices.ContainsFunc(*list, c.same) {
			*list = append(*list, c)
		}
		// A cause that names no path leaves the path of an earlier line in force.
		bareCause := causeLabel().MatchString(line) && !hasPath(line) && hasPath(earlier)
		if strings.Trim(line, "~^") != "" && line != "Caused by:" && (ok || !bareCause) {
			earlier = line
		}
	}
	matches = append(matches, missing...)
	return matches[:min(len(matches), maxMatches)]
}

func hasPath(line string) bool { return strings.Count(line, "/") > strings.Count(line, "I/O") }

func (c errorMatch) same(other errorMatch) bool {
	return c.Kind == other.Kind && c.Host == other.Host && c.Port == other.Port && c.AnyPort == other.AnyPort && slices.Equal(c.Paths, other.Paths)
}

func matchLine(line, earlier string) (errorMatch, bool) {
	low := ascii.Lower(line)
	for _, p := range phrases {
		for _, text := range p.texts {
			if at := strings.Index(low, text); at >= 0 {
				c := describe(p.kind, line, line[:at], line[at+len(text):], earlier)
				return c, c.Kind != Unfound || len(c.Paths) > 0
			}
		}
	}
	return errorMatch{}, false
}

func describe(kind Kind, line, before, after, earlier string) errorMatch {
	c := errorMatch{Kind: kind}
	has := func(text string, words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(ascii.Lower(text), w) })
	}
	switch m := socketPath().FindStringSubmatch(line); {
	case kind == GitLogin:
		if m := httpsHost().FindStringSubmatch(after); m != nil {
			c.Host = m[1]
		}
	case kind == AWSLogin:
		if profile, _, named := strings.Cut(after, ") could not be found"); named {
			c.Profile = profile
		}
	case slices.Contains([]Kind{SSH, Nested, GHLogin, NPMLogin, Signing, KubeLogin, Keychain}, kind):
	case kind == Unspecified:
		call, path, _ := strings.Cut(after, " (")
		c.Paths = []string{strings.TrimSuffix(path, ")")}
		c.Directory = call == "makeDirectory"
		c.Remove = call == "remove"
	case m != nil && has(line, "connect", "dial"):
		c.Kind, c.Paths = Socket, m[1:]
	case kind == Network:
		c.Host, c.Port = address(line)
	default:
		if causeLabel().ReplaceAllString(before, "") == "" && !strings.ContainsAny(after, "/:") { // the cause is on a line of its own
			before = earlier
		}
		c.Paths = paths(before, after)
		if kind == Unfound {
			c.Paths = pathWords(line)
		}
		c.Writes = has(before+after, " create ", "touch:", "tee:", "for writing", "cannot move", "open output", "open temporary", "could not lock")
		c.Directory = has(before+after, "mkdir", "create_dir", "create directory", "make directory", "work tree dir", "leading directories")
		c.Remove = has(before+after, "cannot remove", "unlink", "rmdir", "failed to remove") || strings.HasPrefix(line, "rm: ")
	}
	return c
}

func number(text string) uint16 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

func address(line string) (string, uint16) {
	for _, pattern := range withPort {
		if m := pattern().FindStringSubmatch(line); m != nil {
			return strings.Trim(m[1], "[]"), number(m[2])
		}
	}
	switch m := withoutPort().FindStringSubmatch(line); {
	case m == nil:
		return "", 0
	case strings.HasPrefix(line, "ssh:"):
		return m[1], 22
	default:
		return m[1], 443
	}
}

// pathWords returns what a line has in quotes, or else its words that begin as a path does. The last comes first.
func pathWords(line string) (found []string) {
	matches := quotedText().FindAllStringSubmatch(line, maxMatches)
	if matches == nil {
		matches = pathWord().FindAllStringSubmatch(line, maxMatches)
	}
	for _, m := range slices.Backward(matches) {
		found = append(found, strings.Join(m[1:], ""))
	}
	return found
}

// paths looks next to the error's own words, since a line often begins with the path of the shell.
func paths(before, after string) (found []string) {
	text := strings.TrimRight(before, ": (,")
	if rest, ok := strings.CutSuffix(text, ": bad interpreter"); ok { // the script, then its interpreter
		fields := strings.Split(rest, ": ")
		return fields[max(0, len(fields)-2):]
	}
	if at := strings.LastIndex(text, ": Cannot "); at >= 0 && !strings.ContainsAny(text[at:], "/'\"‘") { // tar names the path first
		text = text[:at]
	}
	if rest, ok := strings.CutPrefix(after, ": "); ok || strings.ContainsAny(after, "/'\"") {
		text, _, _ = strings.Cut(rest, " (Errno::")
	}
	for _, m := range quotedText().FindAllStringSubmatch(text, 2) {
		found = slices.Insert(found, 0, strings.Join(m[1:], ""))
	}
	if len(found) > 0 {
		return found
	}
	if at := strings.LastIndex(text, ": "); at >= 0 {
		text = text[at+2:]
	}
	// It begins at the first word that has a slash, or else is the last word.
	text = strings.TrimPrefix(text, "fork/exec ")
	head, _, _ := strings.Cut(text, "/")
	text = text[strings.LastIndexByte(head, ' ')+1:]
	if text == "" {
		return nil
	}
	return []string{text}
}
