package hint

import (
	"bytes"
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
	"github.com/nd7-dev/nd7/pkg/policy"
)

// HookTool is a program that installs git's hooks, and can exit 0 without them.
type HookTool struct {
	// Problem says what is amiss without them, and Command is what the user runs outside.
	Problem, Command string
}

// The tools.
var (
	Husky    = HookTool{"husky's hooks are not installed, because git's config is read-only here; to install them, run outside nd7", "npx husky"}
	Lefthook = HookTool{"lefthook's hooks are not installed, because git's hooks are read-only here; to install them, run outside nd7", "npx lefthook install"}
	LFS      = HookTool{
		"`git push` does not upload Git LFS objects, because git's hooks are read-only here. `git lfs push --all REMOTE` uploads them. To install the hooks, run outside nd7",
		"git lfs update",
	}
)

// These match the commands that install the hooks of a package, and those that install or rely on the hooks of Git LFS.
var (
	installsHooks = lazy.Regexp(`\b(?:npm|pnpm|yarn|bun) +(?:install|i|ci|add|run +prepare)\b|\byarn *(?:$|[;&|])|\b(?:husky|lefthook)\b`)
	needsLFSHooks = lazy.Regexp(`\bgit\b[^;&|\n]* (?:push|lfs +(?:track|install|update))\b`)
)

// repository returns the project's repository, or the zero one if the policy does not guard its hooks.
func (e Explainer) repository() git.Repository {
	repo := git.At(e.Top(e.Policy.Project))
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

// MissingHooks returns the tools that the project uses, that lack their hooks, and that the session cannot give them.
// That is on macOS, which has no private copies, and where the hooks lie outside all that is writable.
func (e Explainer) MissingHooks() (tools []HookTool) {
	repo := e.repository()
	if repo.CommonDir == "" || e.Policy.Reduced {
		return nil
	}
	hooks := sync.OnceValue(func() string { return e.Real(e.Git().HooksDir(repo)) })
	readOnly := func(path string) bool {
		return e.Policy.Access(policy.Command, path) != policy.Writable && !slices.Contains(compile.CopiedGitConfigs(e.Policy), path) && !slices.Contains(compile.CopiedHookDirs(e.Policy), path)
	}
	installed := func(name string) bool { return safefile.Exists(filepath.Join(e.Policy.Project, "node_modules", name)) }
	if installed("husky") && readOnly(repo.CommonDir+"/config") && !slices.Contains([]string{"_", ".husky"}, filepath.Base(hooks())) && !hasHookOf(hooks(), "husky") {
		tools = append(tools, Husky)
	}
	if installed("lefthook") && readOnly(hooks()) && !hasHookOf(hooks(), "lefthook") {
		tools = append(tools, Lefthook)
	}
	if objects, _ := os.ReadDir(repo.CommonDir + "/lfs/objects"); len(objects) > 0 && readOnly(hooks()) {
		// A hook manager's own hook may run Git LFS, which cannot be seen from here.
		prePush := slices.Concat(readSmall(e.Real(hooks()+"/pre-push")), readSmall(e.Policy.Project+"/.husky/pre-push"))
		if !bytes.Contains(prePush, []byte("lfs")) && !bytes.Contains(prePush, []byte("lefthook")) {
			tools = append(tools, LFS)
		}
	}
	return tools
}

// hasHookOf reports whether any hook in a directory names a program.
func hasHookOf(dir, program string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return bytes.Contains(readSmall(filepath.Join(dir, e.Name())), []byte(program))
	})
}

// addGitHints adds the hooks that are missing to the response to a command that needs hooks.
func (m matcher) addGitHints(response agent.Response) agent.Response {
	installs, pushes := installsHooks().MatchString(m.Text), needsLFSHooks().MatchString(m.Text)
	if m.Tool != agent.ShellTool || (!installs && !pushes) {
		return response
	}
	for _, tool := range m.MissingHooks() {
		if (tool == LFS && pushes) || (tool != LFS && installs) {
			response.Model = strings.TrimSpace(response.Model + "\nTell the user: " + tool.Problem + ":\n  " + tool.Command)
			response.User = strings.TrimSpace(response.User + "\n" + tool.Problem + ":\n" + tool.Command)
		}
	}
	return response
}
