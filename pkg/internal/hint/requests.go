package hint

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Request returns what the user is asked about a refusal, if they are to be asked.
func (e Explainer) Request(r Refusal) (approval.Request, bool) {
	r.Remedy = e.withoutFailingPresets(r.Remedy)
	dotfile := r.Remedy.Touch && strings.HasPrefix(filepath.Base(r.Path), ".")
	// A preset may serve ssh, but an attempt to read a key is no reason to ask for it.
	prying := e.Hidden(r.Path) && r.Action != e.SSH().Action
	if len(r.Remedy.Grants) == 0 || dotfile || prying || e.Offerable(r.Remedy.Grants) != nil {
		return approval.Request{}, false
	}
	if r.Path != "" {
		r.Path = ui.Tilde(e.ShownPath(r.Path), e.Home)
	}
	r.Remedy.Refused = r.What() + " (" + strings.NewReplacer(e.Home+"/", "~/", e.Home+" ", "~ ").Replace(r.Reason) + ")"
	return r.Remedy, true
}

// withoutFailingPresets drops the presets that cannot be granted, such as git-ssh on a machine with no ssh agent or config.
// A yes would otherwise give none of the remedy's other grants.
func (e Explainer) withoutFailingPresets(r approval.Request) approval.Request {
	kept := slices.DeleteFunc(slices.Clone(r.Grants), func(g grant.Grant) bool {
		if g.Kind != grant.Preset {
			return false
		}
		_, _, err := compile.Grant(e.Machine, *e.Policy, compile.Layer{Source: policy.FromAllow, Grants: []grant.Grant{g}})
		return err != nil
	})
	if len(kept) < len(r.Grants) {
		r.Grants = kept
		r.Warning = "" // It described the preset.
	}
	return r
}

// request is Explainer.Request for the tool that was refused. The agent's own tools get most grants only by a restart.
func (m matcher) request(r Refusal) (approval.Request, bool) {
	own := m.profile == policy.Floor || !m.server.Routed
	if d := m.Decide(policy.Command, r.Action); own && d.Allowed {
		r.Remedy = approval.RequestFor(m.forOwnTools(r.Action, d.Rule))
	} else if own && r.Op == policy.OpWrite && m.Tool != agent.ShellTool {
		r.Remedy = m.forEditing(r)
	}
	request, ok := m.Explainer.Request(r)
	request.Restart = own && slices.ContainsFunc(request.Grants, m.commandsOnly)
	request.RestartLater = m.server.mayRestartFor(m.Explainer, request)
	request.ToEdit = m.toEdit(request)
	return request, ok && !m.inPassing(r) && (!request.Restart || m.server.Restartable)
}

// toEdit returns the request to write a directory that another asks to read, or nil.
// An agent reads a file before it edits it, and that must not cost two prompts.
func (m matcher) toEdit(read approval.Request) *approval.Request {
	dirs := grant.Values(read.Grants, grant.Read)
	if len(dirs) != 1 || len(read.Grants) != 1 || read.Warning != "" {
		return nil
	}
	edit := approval.Request{Refused: read.Refused, Grants: grant.Of(grant.Write, dirs...), Restart: read.Restart}
	if info, err := os.Stat(dirs[0]); err != nil || !info.IsDir() || m.Offerable(edit.Grants) != nil || m.RunsLater(dirs[0]) || !AccountCanWrite(dirs[0]) {
		return nil
	}
	edit.RestartLater = m.server.mayRestartFor(m.Explainer, edit)
	return &edit
}

// commandsOnly reports whether a live grant leaves the agent's own tools out.
func (e Explainer) commandsOnly(g grant.Grant) bool {
	rule, _ := g.Rule()
	return !e.Policy.SessionWide(rule)
}

// mayRestartFor reports whether the agent's own tools could need a restart for the paths of a request that has none.
// The box then asks for both, so that the user is asked once for a directory.
func (s *Server) mayRestartFor(e Explainer, r approval.Request) bool {
	return s.Restartable && !r.Restart && slices.ContainsFunc(r.Grants, func(g grant.Grant) bool {
		return (g.Kind == grant.Read || g.Kind == grant.Write) && e.commandsOnly(g)
	})
}

// forOwnTools returns the grant that takes an action from commands, which a rule allows it, to the agent's own tools.
func (m matcher) forOwnTools(a policy.Action, rule policy.Rule) policy.Rule {
	if a.Op != policy.OpRead || rule.Kind != "" {
		return rule
	}
	// A grant to write has opened a closed path.
	rule = m.Decide(policy.Command, policy.Action{Op: policy.OpWrite, Path: a.Path}).Rule
	if read := (policy.Rule{Kind: policy.Read, Path: rule.Path}); rule.Kind == policy.Write && m.Policy.SessionWide(read) {
		return read
	}
	return rule
}

// forEditing widens a remedy to the file's repository or directory, since each further file would take another restart.
func (m matcher) forEditing(r Refusal) approval.Request {
	existing, _ := approval.Nearest(filepath.Dir(r.Path))
	for _, dir := range []string{m.RepositoryRoot(existing), filepath.Dir(r.Path)} {
		if _, err := os.Stat(dir); err != nil {
			continue
		}
		if remedy, err := m.try(pathCandidate(policy.Write, dir), r.Action); err == nil && m.Offerable(remedy.Grants) == nil {
			return remedy
		}
	}
	return r.Remedy
}

// variableRequest asks for the withheld variables that a failed command names, in its output or as an expansion.
func (m matcher) variableRequest() (approval.Request, bool) {
	if !m.Failed || m.Tool != agent.ShellTool || !m.server.Restartable {
		return approval.Request{}, false
	}
	words := func(text string) []string {
		return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	output, command := words(m.Output), words(strings.ReplaceAll(m.Text, "${", "$"))
	names := slices.DeleteFunc(m.server.Withheld(), func(name string) bool {
		named := slices.Contains(output, name) || slices.Contains(output, "$"+name) || slices.Contains(command, "$"+name)
		return !named || secret.ServiceOf(name) != "" || m.Offerable(grant.Of(grant.Env, name)) != nil
	})
	if len(names) == 0 {
		return approval.Request{}, false
	}
	names = names[:min(len(names), maxHints)]
	request := m.requestOf(grant.Of(grant.Env, names...))
	request.Refused = "read " + strings.Join(names, ", ") + " (variables that look secret are withheld)"
	request.Restart = true
	return request, true
}

// GrantFor returns the grant that provides a withheld variable. For a known service's token that is the secret, which keeps the value outside.
func GrantFor(variable string) grant.Grant {
	if service := secret.ServiceOf(variable); service != "" {
		return grant.Grant{Kind: grant.Secret, Value: service}
	}
	return grant.Grant{Kind: grant.Env, Value: variable}
}

// WantedRequest asks for a variable that a part of the agent needs.
func (s *Server) WantedRequest(wanted agent.WantedVariable) (approval.Request, bool) {
	e, ok := s.Explainer()
	g := GrantFor(wanted.Name)
	request := approval.Request{
		Refused: "read " + wanted.Name + " (" + wanted.By + " refers to it, and it is withheld)",
		Grants:  []grant.Grant{g}, Warning: e.WarnOf(g), Restart: true,
	}
	return request, ok && s.Restartable && e.Offerable(request.Grants) == nil
}

// submit asks for several grants at once, so that their waits overlap.
func (s *Server) submit(requests []approval.Request) []approval.Answer {
	answers := make([]approval.Answer, len(requests))
	var asking sync.WaitGroup
	for i, r := range requests {
		answers[i] = approval.None
		if len(r.Grants) > 0 {
			asking.Go(func() { answers[i] = s.Requests.Submit(r) })
		}
	}
	asking.Wait()
	return answers
}

// answerHint is what the model is told of an answer. It is "" if there was none.
func answerHint(r approval.Request, answer approval.Answer) string {
	flags := ui.Escape(shellword.Join(grant.Flags(r.Grants...)...))
	switch {
	case answer.Granted():
		return "nd7 refused this at first, and the user has now granted " + flags + ". Try again."
	case answer == approval.No:
		return "nd7 refused this, and the user has said no to " + flags + ". Do not work round it, and do not ask for it again."
	}
	return ""
}

// allow answers `nd7 allow` from inside the session.
func (s *Server) allow(e Explainer, asked agent.Request) agent.Response {
	request, err := s.allowRequest(e, asked)
	if _, forbidden := errors.AsType[compile.Forbidden](err); forbidden {
		return agent.Response{User: err.Error()}
	}
	if err != nil {
		return agent.Response{User: fmt.Sprintf("nd7 does not ask for this at its prompt: %v; the user can run `nd7 allow` in another terminal", err)}
	}
	flags := shellword.Join(grant.Flags(request.Grants...)...)
	if e.Meets(request) && len(grant.Values(request.Grants, grant.Env)) == 0 {
		return agent.Response{Granted: true, User: "the session has " + flags + " already"}
	}
	switch answer := s.Requests.Submit(request); {
	case answer.Granted() && request.Restart:
		return agent.Response{Granted: true, User: "the user has granted " + flags + ", and the agent restarts"}
	case answer.Granted():
		return agent.Response{Granted: true, User: "the user has granted " + flags + "; a path applies to the commands that go through nd7-exec from now on"}
	case answer == approval.No:
		return agent.Response{User: "the user has said no to " + flags + ", so nd7 does not ask again; the user can run `nd7 allow` in another terminal"}
	}
	return agent.Response{User: fmt.Sprintf("the request for %s is pending; the user can answer it with `nd7 approve --session %d` in another terminal", flags, s.Session)}
}

func (s *Server) allowRequest(e Explainer, asked agent.Request) (approval.Request, error) {
	const most = 8
	if len(asked.Grants) == 0 || len(asked.Grants) > most {
		return approval.Request{}, fmt.Errorf("it takes from 1 to %d grants", most)
	}
	r := approval.Request{Restart: asked.Restart}
	var warnings []string
	for _, g := range asked.Grants {
		resolved, warning, err := s.resolve(e, g, asked)
		if err != nil {
			return r, err
		}
		rule, _ := resolved.Rule()
		_, missing := approval.Nearest("/" + rule.Path)
		r.Create = r.Create || missing != ""
		r.Restart = r.Restart || g.Kind == grant.Env
		r.Grants = append(r.Grants, resolved)
		if warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	r.Warning = approval.JoinWarnings(warnings...)
	r.RestartLater = s.mayRestartFor(e, r)
	if r.Restart && !s.Restartable {
		return r, errors.New("it takes a restart, and this session's program cannot be resumed")
	}
	return r, nil
}

// resolve returns a grant in the form in which the record would hold it.
func (s *Server) resolve(e Explainer, g grant.Grant, asked agent.Request) (_ grant.Grant, warning string, err error) {
	rule, err := g.Rule()
	if err = errors.Join(err, policy.CheckText(g.Value)); err != nil {
		return g, "", err
	}
	if rule.Path != "" {
		rule.Path = e.Seen(e.Policy, matcher{Explainer: e, Request: asked}.locate(rule.Path))
	}
	if rule.Target() != "" {
		g.Value = rule.Target()
	}
	// This comes first, so that no error below says anything of a hidden path.
	if err := e.Offerable([]grant.Grant{g}); err != nil {
		return g, "", err
	}
	switch {
	case g.Kind == grant.Env && !slices.Contains(s.Withheld(), g.Value):
		return g, "", fmt.Errorf("%s is not among the withheld variables", g.Value)
	case g.Kind == grant.Env:
		return g, e.WarnOf(g), nil
	case g.Kind == grant.Secret:
		spec, _ := secret.Parse(g.Value) // Offerable has parsed it.
		return grant.Grant{Kind: grant.Secret, Value: spec.Name}, e.WarnOf(g), nil
	}
	result, _, err := compile.Grant(e.Machine, *e.Policy, compile.Layer{Source: policy.FromAllow, Grants: []grant.Grant{g}})
	if missing, ok := errors.AsType[compile.MissingError](err); ok && missing.Write && asked.Create {
		result, err = new(compile.Result), nil
	}
	if err != nil {
		return g, "", err
	}
	if notes := slices.Concat(result.Warnings, result.Notes); len(notes) > 0 {
		warning = notes[0].Text
	}
	return g, cmp.Or(e.WarnOf(g), warning), nil
}
