package hint

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Tools that install git hooks often fail in silence. So these hints go by the
// command and the state of the repository, and not by an error.
var (
	installsPackages = lazy.Regexp(`\b(?:npm|pnpm|yarn|bun) +(?:install|i|ci|add|run +prepare)\b|\byarn *(?:$|[;&|])`)
	runsHusky        = lazy.Regexp(`(?:^|[\s/])husky(?:\s|$|;)`)
	runsLefthook     = lazy.Regexp(`\blefthook +install\b`)
	pushesOrTracks   = lazy.Regexp(`\bgit\b[^;&|\n]* (?:push|lfs +(?:track|install|update))\b`)
	pushesLFS        = lazy.Regexp(`\bgit[ -]lfs +push\b`)
)

// gitHint is a step that did not take effect, because a path is protected.
type gitHint struct {
	// problem says what happened, and next what to do once the path is granted.
	problem, path, next string
}

// repository returns the project's repository, or the zero one if the policy does not guard its hooks.
func (e Explainer) repository() git.Repository {
	repo := git.At(cmp.Or(e.RepositoryRoot(e.Policy.Project), e.Policy.Project))
	if !slices.Contains(compile.GitDirs(e.Policy), repo.CommonDir) {
		return git.Repository{}
	}
	return repo
}

// isWorktreeConfig reports whether an action writes a protected config.worktree. A grant
// would let git sparse-checkout succeed, while the key that makes git obey the file is never saved.
func (e Explainer) isWorktreeConfig(a policy.Action) bool {
	return filepath.Base(a.Path) == "config.worktree" && e.Policy.Decide(policy.Command, a).Rule.Kind == policy.Protect
}

// readSmall returns nothing for a file that cannot be read.
func readSmall(path string) []byte {
	data, _ := safefile.Read(path, git.MaxConfigSize)
	return data
}

// LFSLacksHook reports whether the project has Git LFS objects, and no hook that would upload them.
func (e Explainer) LFSLacksHook() bool {
	repo := e.repository()
	if repo.CommonDir == "" || !hasEntries(filepath.Join(repo.CommonDir, "lfs", "objects")) {
		return false
	}
	hooks := e.Git().HooksDir(repo)
	// A hook manager's own hook may run Git LFS, which cannot be seen from here.
	hook := readSmall(e.Real(filepath.Join(hooks, "pre-push")))
	return !slices.ContainsFunc([]string{"lfs", "lefthook"}, func(word string) bool { return bytes.Contains(hook, []byte(word)) }) &&
		!bytes.Contains(readSmall(filepath.Join(e.Policy.Project, ".husky", "pre-push")), []byte("lfs"))
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

func (m matcher) inProject(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(m.Policy.Project, name))
		return err == nil
	})
}

// hasHookOf reports whether any hook in a directory names a program.
func hasHookOf(dir, program string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return bytes.Contains(readSmall(filepath.Join(dir, e.Name())), []byte(program))
	})
}

// missingHooks returns the hooks that the command would have installed outside nd7.
func (m matcher) missingHooks(repo git.Repository) (hints []gitHint) {
	hooks := sync.OnceValue(func() string { return m.Real(m.Git().HooksDir(repo)) })
	installs := installsPackages().MatchString(m.Text)
	husky := runsHusky().MatchString(m.Text) || (installs && runsHusky().MatchString(m.Output))
	if husky && m.inProject(".husky", "node_modules/husky") && filepath.Base(hooks()) != "_" && filepath.Base(hooks()) != ".husky" {
		hints = append(hints, gitHint{"husky's hooks are not installed for the user, because nd7 does not save core.hooksPath", filepath.Join(repo.CommonDir, "config"), "run husky again"})
	}
	lefthook := runsLefthook().MatchString(m.Text) || (installs && m.inProject("node_modules/lefthook"))
	if lefthook && !hasHookOf(hooks(), "lefthook") {
		hints = append(hints, gitHint{"lefthook's hooks are not installed, because nd7 protects git's hooks", hooks(), "run `lefthook install` again"})
	}
	if pushesOrTracks().MatchString(m.Text) && !pushesLFS().MatchString(m.Text) && m.LFSLacksHook() {
		hints = append(hints, gitHint{
			"`git push` does not upload Git LFS objects here, because nd7 keeps LFS from installing its pre-push hook. `git lfs push --all REMOTE` uploads them with no grant",
			hooks(), "run `git lfs update`, and `git lfs push --all REMOTE` for what has been pushed already",
		})
	}
	return hints
}

// addGitHints adds the hints about git to a response.
func (m matcher) addGitHints(response agent.Response) agent.Response {
	repo := m.repository()
	if m.Tool != agent.ShellTool || repo.CommonDir == "" {
		return response
	}
	add := func(to *string, line string) { *to = strings.TrimSpace(*to + "\n" + line) }
	for _, hint := range m.missingHooks(repo) {
		a := attempt(policy.OpWrite, hint.path)
		a.Directory = filepath.Base(hint.path) != "config"
		if m.Decide(policy.Command, a.Action).Allowed {
			continue
		}
		remedy := m.Suggest(a)
		command := ui.Escape(remedy.Command(m.server.Session))
		if command == "" {
			add(&response.Model, hint.problem+". Tell the user.")
			continue
		}
		add(&response.Model, hint.problem+". If the hooks are needed, ask the user to run this in another terminal, and then "+hint.next+":\n  "+command)
		add(&response.User, hint.problem+". To allow the hooks, run:\n"+command+warningComment(remedy))
	}
	return response
}
