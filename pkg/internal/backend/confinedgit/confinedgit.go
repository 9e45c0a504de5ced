// Package confinedgit runs git in a sandbox, on objects that a session has written.
// Git gets a git directory of nd7's own, so it reads none of the project's config.
package confinedgit

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// Options describes a Git.
type Options struct {
	// Policy is a session's. Git sees what that lets it see, and can write only its own directory.
	Policy *policy.Policy
	// Private is a directory that no session can write. Git's own directory is made in Temp, which is "" for the usual place.
	Private, Temp string
	// SHA256 is true if that hash names the objects.
	SHA256 bool
}

// Git is an empty repository.
type Git struct {
	// Program is the path of git, and Dir that of the repository.
	Program, Dir string
	box          box.ReadOnly
	env          environ.Env
	// options come before the command.
	options []string
}

// New makes the repository. The caller closes it.
func New(in install.Installation, o Options) (*Git, error) {
	g := &Git{Program: secret.Find(in.TrustedEnv(o.Policy), "git")}
	// Without its cache a shim asks xcodebuild, which is slow and wants to write.
	if behind := in.BehindShim(g.Program); behind != nil {
		g.Program = behind[0]
	}
	if g.Program == "" || o.Policy.Access(policy.Command, in.Real(g.Program)) == policy.Writable {
		return nil, errors.New("PATH has no git that the session could not change")
	}
	dir, err := os.MkdirTemp(o.Temp, "nd7-git-")
	if err != nil {
		return nil, err
	}
	g.Dir = in.Real(dir)
	g.box = box.ReadOnly{Store: session.Store{Dir: o.Private + "/read-only", Render: in.Store.Render}, Policy: o.Policy, Self: in.Self}
	g.env = tool.Env([]string{"GIT_DIR=" + g.Dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "HOME=" + g.Dir})
	// A session can have made these two caches say anything about the objects.
	config := "[core]\nbare = true\ncommitGraph = false\nmultiPackIndex = false\n"
	if o.SHA256 {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	for _, name := range []string{"refs", "objects/info", "objects/pack"} {
		err = errors.Join(err, os.MkdirAll(g.Dir+"/"+name, 0o700))
	}
	if err := errors.Join(err, g.Write("HEAD", "ref: refs/heads/main\n"), g.Write("config", config)); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Close removes the repository.
func (g *Git) Close() { _ = safefile.RemoveAll(g.Dir) }

// Write gives a file of the repository some content.
func (g *Git) Write(name, content string) error {
	dir, err := safefile.OpenRealDir(g.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = dir.Remove(name) // There may be none.
	return dir.CreateWith(name, []byte(content))
}

// Rename moves a file within the repository.
func (g *Git) Rename(from, to string) error {
	root, err := safefile.OpenRoot(g.Dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // Nothing is written through it.
	return root.Rename(from, to)
}

// With returns a Git with the same repository, and further variables.
func (g Git) With(env ...string) *Git {
	g.env = g.env.WithAll(env)
	return &g
}

// Seeing returns a Git with the same repository, that can read further directories.
func (g Git) Seeing(dirs ...string) *Git {
	g.box.Shown = slices.Concat(g.box.Shown, dirs)
	return &g
}

// In returns a Git with the same repository, and a work tree that it can only read.
func (g *Git) In(root string) *Git {
	in := g.With("GIT_WORK_TREE=" + root)
	in.options = []string{"-C", root}
	return in
}

// Borrowing returns a Git with the same repository, that also has the objects in a directory.
func (g *Git) Borrowing(objects string) *Git {
	const name = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
	return g.Seeing(objects).With(name + "=" + strings.TrimPrefix(g.env.Get(name)+":"+Quote(objects), ":"))
}

// Quote returns a path as git reads one that may have any character.
func Quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// Run returns what git prints. Any exit status but 0 is a [box.ExitError].
func (g *Git) Run(ctx context.Context, input string, args ...string) (string, error) {
	return g.box.Output(ctx, box.Program{Path: g.Program, Dir: g.Dir, Args: slices.Concat([]string{"git"}, g.options, args), Env: g.env}, input)
}
