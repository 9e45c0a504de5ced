package hint

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// On macOS a session has no copy of git's config, so git cannot save a branch's upstream. A command and its output
// say only where to look. What can be saved follows from the repository alone: see git.Config.Trackings.

// maxUpstreams bounds the branches that one command has looked at.
const maxUpstreams = 20

var (
	// Git prints this line even if it has saved nothing.
	setUpToTrack = lazy.Regexp(`(?m)^branch '(\S+)' set up to track '(\S+)'`)
	configError  = lazy.Regexp(`(?m)^error: could not write config file (.*config): Operation not permitted`)
	// pushSetsUpstream finds the arguments of a push that would have printed that line without --quiet.
	pushSetsUpstream = lazy.Regexp(`\bgit\b[^;&|\n]* push((?: [^;&|\n]*)? (?:-[a-z]*u[a-z]*|--set-upstream)\b[^;&|)\n]*)`)
	gitDirOption     = lazy.Regexp(`\bgit +-C +(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))[^;&|\n]* (?:push|switch|checkout|branch|worktree)\b`)
)

// upstreamWish is what git seems to have tried to set. The upstream has the form REMOTE/BRANCH, and is "" if it is not known.
type upstreamWish struct{ branch, upstream string }

// choose returns the tracking that was meant, if it is the only one.
func (w upstreamWish) choose(possible []git.Tracking) (git.Tracking, bool) {
	possible = slices.DeleteFunc(possible, func(t git.Tracking) bool { return w.upstream != "" && w.upstream != t.Remote+"/"+t.Branch })
	if len(possible) != 1 {
		return git.Tracking{}, false
	}
	return possible[0], true
}

// upstreamWishes goes by git's own lines, and without those by the arguments of a push.
func (m matcher) upstreamWishes(refs git.Refs) (wishes []upstreamWish) {
	for _, groups := range setUpToTrack().FindAllStringSubmatch(m.Output, maxUpstreams) {
		wishes = slices.DeleteFunc(wishes, func(earlier upstreamWish) bool { return earlier.branch == groups[1] })
		wishes = append(wishes, upstreamWish{groups[1], groups[2]})
	}
	if groups := pushSetsUpstream().FindStringSubmatch(m.Text); groups != nil && len(wishes) == 0 {
		wishes = append(wishes, pushWish(groups[1], refs.Branch))
	}
	return slices.DeleteFunc(wishes, func(w upstreamWish) bool { return !refs.HasBranch(w.branch) })
}

// pushWish reads arguments of the form [REMOTE [BRANCH[:NAME]]].
func pushWish(arguments, current string) upstreamWish {
	words := slices.DeleteFunc(strings.Fields(arguments), func(word string) bool { return word[0] == '-' || strings.Contains(word, ">") })
	if len(words) == 0 {
		return upstreamWish{branch: current}
	}
	words = append(words, "HEAD")
	branch, name, _ := strings.Cut(strings.Trim(words[1], `"'`), ":")
	if branch == "HEAD" || strings.HasPrefix(branch, "$") {
		branch = current
	}
	return upstreamWish{branch, words[0] + "/" + cmp.Or(name, branch)}
}

// readOnlyConfig returns the repository in which the command ran, if the session can change its refs and not its config.
func (m matcher) readOnlyConfig() (git.Repository, bool) {
	m.Dir = m.lastDir()
	if groups := gitDirOption().FindStringSubmatch(m.Text); groups != nil {
		m.Dir = m.locate(strings.Join(groups[1:], ""))
	}
	root := m.RepositoryRoot(m.locate("."))
	if root == "" {
		root = m.Policy.Project
	}
	repo := git.At(root)
	// git names the config of a submodule by its whole path.
	if groups := configError().FindStringSubmatch(m.Output); groups != nil && filepath.IsAbs(groups[1]) && m.locate(groups[1]) != repo.CommonDir+"/config" {
		return repo, false
	}
	access := func(name string) policy.Access {
		return m.Policy.Access(policy.Command, filepath.Join(repo.CommonDir, name))
	}
	// A config that has a secret is hidden, and git reads a copy.
	return repo, slices.Contains(compile.GitDirs(m.Policy), repo.CommonDir) && access("config") < policy.Writable && access("refs") == policy.Writable
}

// saveUpstreams returns what the model is told, and whether the config now has all that git failed to write.
func (m matcher) saveUpstreams() (told string, settled bool) {
	tried := setUpToTrack().MatchString(m.Output) || configError().MatchString(m.Output)
	if !tried || m.Tool != agent.ShellTool || backend.For(m.Policy).Kind != backend.Seatbelt {
		return "", false
	}
	repo, ok := m.readOnlyConfig()
	if !ok {
		return "", false
	}
	refs, before := repo.Refs(), m.Git().Config(repo)
	wishes := m.upstreamWishes(refs)
	var missing []git.Tracking
	chosen := make([]git.Tracking, len(wishes))
	for i, w := range wishes {
		chosen[i], ok = w.choose(before.Trackings(refs, w.branch))
		if ok && !before.HasUpstream(w.branch) {
			missing = append(missing, chosen[i])
		}
	}
	var lines []string
	if len(missing) > 0 {
		if err := m.server.SaveTrackings(repo, missing); err != nil {
			lines = append(lines, fmt.Sprintf("nd7 could not save the upstream in git's config: %v.", err))
		}
	}
	after := m.Git().Config(repo)
	// Git fails once for each of the two keys. Any further error is about another setting.
	settled = len(configError().FindAllString(m.Output, -1)) <= 2*max(len(wishes), len(setUpToTrack().FindAllString(m.Output, -1)))
	for i, t := range chosen {
		tracks := fmt.Sprintf("the branch %s tracks %s/%[1]s", t.Branch, t.Remote)
		switch {
		case !after.Has(t):
			settled = false
			lines = append(lines, "The upstream of the branch "+wishes[i].branch+" was not saved, whatever git printed. "+
				"nd7 saves one only for a branch that has none, and that has a remote branch of its name. If it changes where the user's pushes go, it waits for their yes. Name the remote and the branch when you push or pull.")
		case slices.Contains(missing, t):
			m.server.Log.Add(auditlog.Entry{Event: auditlog.Note, Source: auditlog.Inside, Text: "saved in " + repo.CommonDir + "/config that " + tracks})
			lines = append(lines, "git cannot write its config here, so nd7 has saved that "+tracks+", and nothing else. There is no need to try again.")
		default:
			lines = append(lines, "git cannot write its config here, but "+tracks+" already.")
		}
	}
	for i, line := range lines {
		lines[i] = ui.Escape(line)
	}
	return strings.Join(lines, "\n"), settled
}
