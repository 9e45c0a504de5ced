package series

import (
	"context"

	"github.com/nd7-dev/nd7/pkg/internal/backend/confinedgit"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/internal/control"
)

// ConfinedGit answers queries in a sandbox that sees what the session sees.
func ConfinedGit(s *control.Session) checkpoint.AskGit {
	return func(ctx context.Context, q checkpoint.GitQuery) (string, error) {
		p, err := s.Policy()
		if err != nil {
			return "", err
		}
		git, err := confinedgit.New(s.Installation, confinedgit.Options{Policy: p, Private: s.SessionDir, SHA256: q.SHA256})
		if err != nil {
			return "", err
		}
		defer git.Close()
		return git.With("GIT_OBJECT_DIRECTORY="+q.Objects).Run(ctx, q.Input, q.Args...)
	}
}
