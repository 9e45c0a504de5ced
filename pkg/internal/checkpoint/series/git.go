package series

import (
	"context"
	"errors"
	"os"

	"github.com/nd7-dev/nd7/pkg/internal/backend/box"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ConfinedGit runs git in a sandbox, because the session wrote the objects that it parses. It
// gives git an empty git directory of nd7's own, so that it reads none of the project's config.
func ConfinedGit(s *control.Session) checkpoint.AskGit {
	return func(ctx context.Context, q checkpoint.GitQuery) (string, error) { return askGit(ctx, s, q) }
}

func askGit(ctx context.Context, c *control.Session, q checkpoint.GitQuery) (string, error) {
	record, err := c.Record()
	if err != nil {
		return "", err
	}
	git := secret.Find(c.TrustedEnv(&record.Policy), "git")
	// Without its cache a shim asks xcodebuild, which is slow and wants to write.
	if behind := c.BehindShim(git); behind != nil {
		git = behind[0]
	}
	if git == "" || record.Policy.Access(policy.Command, c.Real(git)) == policy.Writable {
		return "", errors.New("PATH has no git that the session could not change")
	}
	dir, err := os.MkdirTemp("", "nd7-git-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	dir = c.Real(dir)
	config := ""
	if q.SHA256 {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	err = errors.Join(os.Mkdir(dir+"/refs", 0o700), safefile.Create(dir+"/HEAD", "ref: refs/heads/main\n"), safefile.Create(dir+"/config", config))
	if err != nil {
		return "", err
	}
	return box.ReadOnly{Store: c.Store, Session: record, Self: c.Self}.Output(ctx, box.Program{
		Path: git, Dir: dir, Args: append([]string{"git"}, q.Args...),
		Env: tool.Env([]string{"GIT_DIR=" + dir, "GIT_OBJECT_DIRECTORY=" + q.Objects, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "HOME=" + dir}),
	}, q.Input)
}
