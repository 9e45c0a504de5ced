package hint

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// In the closed home directory a read, a write and a typing error all fail alike.
// What is really at the path, and the words of the error and the command, tell them apart.

const (
	howToAsk     = "To ask for something there, read it by its full path; if you do not know the path, ask the user."
	closedHint   = "The user's home directory is closed, but for the project and its tools. The rest of it is missing from every listing and search, so do not conclude that a file does not exist. " + howToAsk
	shellWord    = `(?:"([^"]+)"|'([^']+)'|([^\s;&|()<>'"=]+))`
	maxWordsRead = 64
)

var (
	anyWord = lazy.Regexp(shellWord)
	// redirect matches the usual ways in which a command names its output.
	redirect = lazy.Regexp(`(?:>\|? *| -o +| --output[= ]| of=|\btar +-?c\w*f +)` + shellWord)
	// writingCall matches the usual ways in which a script writes a file, which show in its text or its stack.
	writingCall = lazy.Regexp(`writeFile|appendFile|write_text|write_bytes|File\.write|, *\\?['"][wax]b?\+?\\?['"]`)
	// looksQuietly matches a command that may miss a file without an error.
	looksQuietly = lazy.Regexp(`(?:^|[\s;&|(])(?:ls|find|fd|tree|du|rg|grep|test|\[\[?) |[2&]> */dev/null`)
)

// inClosed returns what an error at a closed path was an attempt at. A read of what does not exist is no refusal.
func (m matcher) inClosed(c errorMatch, change Attempt) []Attempt {
	path := change.Path
	ownEdit := m.Tool == agent.OtherTool && m.File != ""
	redirected := slices.ContainsFunc(m.named(redirect().FindAllStringSubmatch(m.Text, maxWordsRead)), func(name string) bool { return m.locate(name) == path })
	if m.Tool != agent.ReadTool && (ownEdit || redirected || c.Kind == ReadOnly || c.Writes || c.Directory || c.Remove) {
		return m.closedWrite(c, change)
	}
	if found := existing(path); found != "" {
		if m.HoldsMuch(found) || !m.Closed(m.profile, found) {
			return nil
		}
		return []Attempt{attempt(policy.OpRead, found)}
	}
	// Where names are not hidden, only an attempt to create a file gives another error than ENOENT.
	refused := errnos[c.Kind] != 0 && m.Policy.Decide(m.profile, policy.Action{Op: policy.OpExists, Path: path}).Allowed
	if m.Tool == agent.ShellTool && c.Kind != Unfound && (refused || writingCall().MatchString(m.Text+m.Output)) {
		return m.closedWrite(c, change)
	}
	return nil
}

// closedWrite returns the write that the session was refused, if it would have worked outside.
func (m matcher) closedWrite(c errorMatch, change Attempt) []Attempt {
	// To make a directory with its parents, a program stops at the first that it cannot see. The command may name the last.
	if c.Directory && safefile.IsDir(change.Path) {
		for _, name := range m.words() {
			if below := m.locate(name); strings.HasPrefix(below, change.Path+"/") {
				change.Path = below
				break
			}
		}
	}
	_, err := os.Lstat(change.Path)
	switch {
	case err == nil && c.Directory && m.Shared(change.Path):
		return nil
	case err != nil && (c.Remove || m.MustExist):
		return nil
	case err != nil && m.Tool == agent.ShellTool && c.Kind == Missing && !c.Directory && !safefile.IsDir(filepath.Dir(change.Path)):
		return nil
	}
	return []Attempt{change}
}

// existing returns what a path stands for if the user can read that, or "": itself, a Node module, or the directory of a pattern.
func existing(path string) string {
	names := []string{path, path + ".js"}
	if at := strings.IndexAny(path, "*?{"); at >= 0 {
		names = append(names, filepath.Dir(path[:at+1]))
	}
	for _, name := range names {
		if info, err := os.Lstat(name); err == nil && (info.IsDir() || info.Mode().IsRegular()) && accountCanRead(name) {
			return name
		}
	}
	return ""
}

// words returns the file that a tool was given, or those words of its command that may be paths.
func (m matcher) words() []string {
	if m.Tool != agent.ShellTool {
		return m.named([][]string{{"", m.File}})
	}
	text := strings.ReplaceAll(m.Text, " =~ ", " ") // That operator is no home directory.
	return m.named(anyWord().FindAllStringSubmatch(text, maxWordsRead))
}

// named returns the paths in some matches of shellWord.
func (m matcher) named(matches [][]string) (names []string) {
	for _, groups := range matches {
		name := strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(strings.Join(groups[1:], ""))
		if name != "" && len(name) <= policy.MaxPathLen && (strings.Contains(name, "/") || name == "~" || name == "..") {
			names = append(names, name)
		}
	}
	return names
}

// inPassing reports whether a command has not asked for a closed path: a program has done without
// one of its settings, or a search of a wide directory has come across the path.
func (m matcher) inPassing(r Refusal) bool {
	if r.Op != policy.OpRead || m.Tool != agent.ShellTool || !m.Closed(m.profile, r.Path) {
		return false
	}
	passing := !m.Failed && m.InSettings(r.Path)
	for _, name := range m.words() {
		switch path := m.locate(name); {
		case m.System.Within(path, r.Path):
			return false
		case m.System.Within(r.Path, path) && m.HoldsMuch(path):
			passing = passing || looksQuietly().MatchString(m.Text)
		}
	}
	return passing
}

// closedArguments stands in for an error that nd7 cannot read: it takes each path that a failed command names or enters for one that was not found.
func (m matcher) closedArguments() (matches []errorMatch) {
	if m.Failed && m.Tool == agent.ShellTool && !looksQuietly().MatchString(m.Text) {
		for _, name := range append(m.words(), m.lastDir()) {
			matches = append(matches, errorMatch{Kind: Unfound, Paths: []string{name}})
		}
	}
	return matches
}

// closedNotes tells the model where a call may have seen less than there is, although it has led to none of some refusals.
func (m matcher) closedNotes(refusals []Refusal) (notes []string) {
	quiet := m.Tool != agent.ShellTool || looksQuietly().MatchString(m.Text)
	for _, name := range m.words() {
		path := m.locate(name)
		found := existing(path)
		explained := slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Path == found })
		var note string
		switch {
		case found != "" && m.throughClosedLink(name):
			note = ui.Escape(name) + " leads through a symlink that the session cannot see. Use " + ui.Escape(path) + " in its place."
		case found == "" || explained || !m.Closed(m.profile, found):
		case safefile.IsDir(found) && (quiet || (len(m.matches) > 0 && len(refusals) == 0)):
			note = ui.Escape(found) + " is closed, so a listing or a search can miss most or all of what is in it. " + howToAsk
		case quiet && m.Tool == agent.ShellTool:
			note = ui.Escape(found) + " exists, but is closed. " + howToAsk
		}
		if note != "" && !slices.Contains(notes, note) && len(notes) < maxHints {
			notes = append(notes, note)
		}
	}
	if note := m.unclearCreation(); note != "" && len(refusals) == 0 {
		notes = append(notes, note)
	}
	return notes
}

// unclearCreation tells the model how to ask where an error leaves open what a command wanted to create, or whether it did. It may return "".
func (m matcher) unclearCreation() string {
	for _, c := range m.matches {
		if c.Kind == Unfound || m.Tool != agent.ShellTool || len(c.Paths) == 0 || len(c.Paths[0]) > policy.MaxPathLen {
			continue
		}
		path := m.locate(c.Paths[0])
		switch dir := filepath.Dir(path); {
		case !m.Closed(m.profile, path):
		case c.Directory && safefile.IsDir(path):
			return ui.Escape(path) + " is closed. Run `mkdir -p` with the directory that the command needs in it, which asks for the grant."
		case existing(path) == "" && safefile.IsDir(dir) && !m.Policy.HoldsProject(dir) && !m.InSettings(path):
			return ui.Escape(path) + " does not exist, and its directory is closed. If the command was to create it, `touch` it first, which asks for the grant."
		}
	}
	return ""
}

// throughClosedLink reports whether a closed symlink is on the way to a path that is not hidden. No grant of that path shows the link.
func (m matcher) throughClosedLink(name string) bool {
	if !filepath.IsAbs(name) && !strings.HasPrefix(name, "~") {
		name = m.Dir + "/" + name
	}
	closed := func(link string) bool { return m.Closed(m.profile, link) }
	return !m.Hidden(m.locate(name)) && slices.ContainsFunc(m.Links(name), closed)
}

// beforeRead asks for a closed path that one of the agent's own tools is about to read, if a yes lets this very call succeed.
// It leaves the agent's own decision about the call alone, and what is still refused to the next event.
func (m matcher) beforeRead() agent.Response {
	m.matches = nil
	if path := m.locate(m.File); m.File != "" && len(m.File) <= policy.MaxPathLen && m.Closed(m.profile, path) {
		for _, a := range m.inClosed(errorMatch{Kind: Missing}, attempt(policy.OpRead, path)) {
			request, ok := m.request(m.refusal(a))
			if ok && !request.Restart && m.server.Requests.WouldWait(request) {
				m.server.Requests.Submit(request)
				m.Explainer = m.server.latest(m.Explainer)
			}
		}
	}
	return agent.Response{Model: strings.Join(m.closedNotes(nil), "\n")}
}

// latest returns the Explainer of this moment, or an earlier one if the policy cannot be read.
func (w *Recorder) latest(earlier Explainer) Explainer {
	if e, ok := w.Explainer(); ok {
		return e
	}
	return earlier
}

// FailedWith notes the closed paths among the arguments of a program that has failed, and that has no hook to say why.
func (s *Server) FailedWith(args []string) {
	e, ok := s.Explainer()
	if !ok {
		return
	}
	m := matcher{Explainer: e, Request: agent.Request{Dir: e.Dir, Text: strings.Join(args, " "), Failed: true}, profile: policy.Command, server: s}
	m.matches = m.closedArguments()
	m.refusals()
}
