package hint

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// maxHints bounds what one tool call adds to the model's context.
const maxHints = 3

// Server answers a session's hooks.
type Server struct {
	*Recorder
	Session int
	// Temp is the session's temporary directory. TempIsOwn is true if that is removed with the session.
	Temp      string
	TempIsOwn bool
	// AgentDir is the path of the agent's directory, if that is not the usual one.
	AgentDir string
	// Requests asks the user for grants. Prompts is true if it can do so on the session's terminal.
	Requests *approval.Queue
	Prompts  bool
	// Routed is false if the agent's commands run under the floor. Restartable is as in the record.
	Routed, Restartable bool
	// LimitsMemory is true if each command must go through nd7-exec for that.
	LimitsMemory bool
	// Boundary describes the session.
	Boundary ui.Note
	// Warnings returns what the user must see although the agent's screen has covered nd7's own lines.
	Warnings func() string
	// NameOf returns the name that the session's DNS gave an address to, or else the address.
	NameOf func(host string) string
	// SaveTrackings adds upstreams to a repository's config.
	SaveTrackings func(git.Repository, []git.Tracking) error

	reportedUnrouted atomic.Bool
}

// Respond answers one request.
func (s *Server) Respond(request agent.Request) agent.Response {
	e, ok := s.Explainer()
	switch {
	case !ok, request.Event == agent.UserPrompt, request.Event == agent.AfterBatch, request.Event == agent.AfterTurn, request.Event == agent.BeforeCommand && request.Writes:
		return agent.Response{}
	case request.Event == agent.SessionStart:
		response := agent.Response{Model: s.describeSandbox(e.Policy)}
		if s.Warnings != nil {
			response.User = s.Warnings()
		}
		return response
	case request.Event == agent.BeforeCommand && request.Tool != agent.ShellTool:
		s.calling.Store(true)
		return agent.Response{}
	case request.Event == agent.BeforeCommand:
		s.CommandBegins()
		return agent.Response{Grants: s.LimitsMemory || grant.CommandsOnly(e.Policy, e.Policy.Grants)}
	}
	if len(request.Dir) > policy.MaxPathLen || !strings.HasPrefix(request.Dir, "/") {
		request.Dir = e.Policy.Project
	}
	if request.Event == agent.Allow {
		return s.allow(e, request)
	}
	usedEarlierDir := s.mendPaths(&request)
	m := matcher{Explainer: e, Request: request, matches: matchRequest(request), profile: policy.Command, server: s}
	if request.Tool != agent.ShellTool {
		m.profile = policy.Floor
	}
	if request.Event == agent.BeforeRead {
		return m.beforeRead()
	}
	s.calling.Store(false)
	response := m.addKeychainHint(m.addGitHints(m.hints()))
	if usedEarlierDir {
		response.Model = strings.TrimSpace(response.Model + "\n" + s.describeAgentDir())
	}
	if request.Unrouted && s.reportedUnrouted.CompareAndSwap(false, true) {
		response.ReportUnrouted = true
		s.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.Inside, Text: "a command ran without going through nd7-exec"})
	}
	return response
}

// Withheld names the variables that the session lacks.
func (s *Server) Withheld() []string {
	record, err := s.Record()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(record.Withheld), func(name string) bool {
		return slices.Contains(record.Released, name) || environ.Env(record.Env).Get(name) != ""
	})
}

// matchRequest returns the errors in a tool's result that may be the sandbox's.
func matchRequest(request agent.Request) []errorMatch {
	found := findErrors(request.Output)
	if request.FetchFailed {
		return append(found, errorMatch{Kind: Network})
	}
	absent := strings.Contains(request.Output, "does not exist") || strings.Contains(request.Output, "not found")
	if (request.Tool == agent.ReadTool || request.File != "") && absent {
		found = append(found, errorMatch{Kind: Missing})
	}
	// A file tool's error may name a temporary file, by way of a descriptor.
	if request.File != "" {
		for i := range found {
			found[i] = errorMatch{Kind: found[i].Kind, Paths: []string{request.File}}
		}
	}
	return found
}

// serversHint holds for every back end, since each command is confined apart from the others.
const serversHint = "When you start a server in the background, note its `$!`, and stop it with `kill`: `lsof -ti:PORT` does not find an earlier command's server."

// redactedHint explains a failed sign-in, of which the tool's own error names no cause.
const redactedHint = "The user's settings and addresses lack their secrets, some of which show as " + redact.Withheld +
	", so a private registry or remote may refuse you. If one does, tell the user."

// describeSandbox is what the model is told at the start.
func (s *Server) describeSandbox(p *policy.Policy) string {
	b := backend.For(p)
	lines := []string{"You run inside nd7, a sandbox that the kernel enforces."}
	for _, line := range s.Boundary.Hints {
		lines = append(lines, ui.Escape(line))
	}
	lines = append(lines, describeTemp(b, ui.Escape(s.Temp), s.TempIsOwn), serversHint)
	if s.AgentDir != "" {
		lines = append(lines, s.describeAgentDir())
	}
	if withheld := s.Withheld(); len(withheld) > 0 {
		remedy := "start again with `nd7 run --env NAME`"
		if s.Restartable {
			remedy = "run `nd7 allow --restart --env NAME`"
		}
		lines = append(lines, "These variables of the user's are withheld, and so unset unless they are addresses: "+ui.Escape(strings.Join(withheld, ", "))+
			". If you need one, ask the user to "+remedy+".")
	}
	if compile.Redacts(p) {
		lines = append(lines, redactedHint)
	}
	refusals := fmt.Sprintf("When nd7 refuses something, do not work round it, and do not run nd7 yourself. Ask the user, who can run `nd7 allow` with `--session %d` in another terminal.", s.Session)
	if s.Prompts {
		refusals = "When nd7 refuses something, it asks the user if it can, and tells you the answer. Do not work round a refusal, and do not run nd7 yourself."
	}
	rest := "All else can be read."
	if p.Closed(policy.Floor, s.Machine.Home) {
		rest = closedHint
	}
	return strings.Join(append(lines, b.HiddenPaths+" "+rest, refusals), "\n")
}

// describeTemp says where temporary files go, and what becomes of them.
func describeTemp(b backend.Backend, dir string, own bool) string {
	const removed = " It is removed when the session ends, so leave no work there."
	if b.Mounts {
		return dir + " is this session's own: the user's files there do not show, and the user cannot see yours." + removed
	}
	text := "/tmp is not writable. Put temporary files in $TMPDIR, which is " + dir + "."
	if !own {
		return text + " The system clears it in time, so leave no work there."
	}
	return text + removed
}

// refusals returns those that the matches point at and the policy confirms.
func (m matcher) refusals() (found []Refusal) {
	add := func(r Refusal) {
		same := func(o Refusal) bool { return o.Action == r.Action }
		if len(found) < maxHints && !slices.ContainsFunc(found, same) {
			found = append(found, r)
		}
	}
	for _, c := range m.matches {
		// Where a hidden file gives an error, gh stops at its settings before it looks for a login.
		if slices.ContainsFunc(c.Paths, func(path string) bool { return strings.HasSuffix(path, "/gh/config.yml") && m.Hidden(m.locate(path)) }) {
			c.Kind = GHLogin
		}
		if slices.Contains(secretLogins, c.Kind) {
			if r, ok := m.missingSecret(c); ok {
				m.server.Refused(auditlog.Inside, r)
				add(r)
			}
			continue
		}
		var seen []Refusal
		if c.Kind == Network {
			seen = m.server.Recent(m.Text+" "+c.Host, c.Host == "")
		}
		// A refused lookup does not know which port was meant.
		seen = slices.DeleteFunc(seen, func(r Refusal) bool { return r.Host == c.Host && r.Port != c.Port })
		for _, r := range seen {
			add(r)
		}
		for _, a := range m.attempts(c) {
			if len(seen) > 0 || len(found) == maxHints || m.Decide(m.profile, a.Action).Allowed || m.Harmless(a.Action) {
				continue
			}
			r := m.refusal(a)
			if !slices.ContainsFunc(found, func(o Refusal) bool { return o.Action == r.Action }) {
				m.server.Refused(auditlog.Inside, r)
			}
			add(r)
			break
		}
	}
	return found
}

// refusal explains an attempt that the tool's profile refuses. It has no remedy if commands are allowed it.
func (m matcher) refusal(a Attempt) Refusal {
	r := Refusal{Action: a.Action, Reason: m.Decide(m.profile, a.Action).Reason}
	if !m.Decide(policy.Command, a.Action).Allowed {
		r.Remedy = m.Suggest(a)
	}
	return r
}

const nestedHint = "A program tried to apply a sandbox of its own, which macOS refuses inside nd7's. No grant would help. " +
	"Turn that program's sandbox off, as with `swift build --disable-sandbox`, `swiftc -disable-sandbox` or Chromium's `--no-sandbox`; nd7 still confines it. " +
	"The preset swift does that for swift and xcodebuild only where they are started by name, and its directory is first on PATH."

// copyForGit matches the name of a file to which GIT_CONFIG_GLOBAL leads, in the session's shared directory.
var copyForGit = lazy.Regexp(`/shared/git/\d+-[^/]+$`)

func (m matcher) hints() agent.Response {
	var model, user []string
	if backend.For(m.Policy).Kind == backend.Seatbelt && slices.ContainsFunc(m.matches, func(c errorMatch) bool { return c.Kind == Nested }) {
		model = append(model, nestedHint)
	}
	if told, settled := m.saveUpstreams(); told != "" {
		model = append(model, told)
		if settled {
			m.Output = configError().ReplaceAllString(m.Output, "")
			m.matches = matchRequest(m.Request)
		}
	}
	for _, login := range m.missedLogins() {
		hint := m.loginHint(login)
		model = append(model, hint+"\nDo not work round this: tell the user.")
		user = append(user, hint)
		m.matches = slices.DeleteFunc(slices.Clone(m.matches), login.triedDefault)
	}
	refusals := m.refusals()
	if named := m; len(refusals) == 0 && len(model) == 0 {
		named.matches = m.closedArguments()
		refusals = named.refusals()
	}
	if m.needsJavaHint(refusals) {
		model = append(model, javaHint)
	}
	requests := make([]approval.Request, len(refusals))
	for i, r := range refusals {
		if request, ok := m.request(r); ok {
			requests[i] = request
		}
	}
	if request, ok := m.variableRequest(); ok {
		requests = append(requests, request)
	}
	answers := m.server.submit(requests)
	for i, request := range requests {
		if hint := answerHint(request, answers[i]); hint != "" && !slices.Contains(model, hint) {
			model = append(model, hint)
		}
	}
	for i, r := range refusals {
		if answers[i] != approval.None {
			continue
		}
		what := "nd7 refused to " + ui.Escape(r.What())
		said := what + ": " + ui.Escape(r.Reason) + "."
		command := ui.Escape(r.Remedy.Command(m.server.Session))
		if requests[i].Restart && !requests[i].Touch {
			command = ui.Escape(requests[i].Command(m.server.Session))
		}
		atOnce := len(r.Remedy.Grants) > 0 && !slices.ContainsFunc(r.Remedy.Grants, m.commandsOnly)
		switch onlyBash := m.profile == policy.Floor && r.Path != "" && !atOnce && !strings.Contains(command, " --restart "); {
		case onlyBash && m.Decide(policy.Command, r.Action).Allowed:
			said = what + " for this tool. The user has granted it live, which reaches only Bash. Use Bash for it, or ask the user to end the session and resume it with the command that nd7 then prints."
		case command != "" && slices.ContainsFunc(user, func(line string) bool { return strings.Contains(line, command) }):
			continue
		case command != "":
			said += " Do not work round this. If you need it, ask the user to run this in another terminal:\n  " + command
			if onlyBash {
				said += "\nThat reaches only Bash, so use Bash for it afterwards."
			}
			user = append(user, what+". To allow it, run:\n"+command+warningComment(r.Remedy))
		case copyForGit().MatchString(r.Path):
			said = "git has a read-only copy of the user's config without the secrets, so it cannot change that. Let the user do this step."
		case m.HasCopy(m.Policy, r.Path):
			said += " Do not work round this: go on without it, or let the user do this step."
		case m.Hidden(r.Path):
			said += " nd7 does not say whether it exists. Do not work round this, and do not ask for it to be revealed: go on without it, or let the user do this step."
		default:
			said += strings.TrimSuffix(" No grant would help: "+ui.Escape(r.Remedy.Warning), ": ") + ". Do not work round this: tell the user."
		}
		model = append(model, said)
	}
	if m.Tool != agent.ReadTool { // Its notes came before the call.
		model = append(model, m.closedNotes(refusals)...)
	}
	return agent.Response{Model: strings.Join(model, "\n"), User: strings.Join(user, "\n")}
}

func warningComment(r approval.Request) string {
	if r.Warning == "" {
		return ""
	}
	return "  # " + ui.Escape(r.Warning)
}
