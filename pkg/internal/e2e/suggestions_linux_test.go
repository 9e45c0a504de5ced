package e2e

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTheGrantForANewTreeIsEnough(t *testing.T) {
	harness.OnePass(t)
	w := harness.Repository(t)
	s := w.Start()
	s.RetryAfterSuggestion("git worktree add ../x", "--create --write "+w.Path("~/x"))
	s.RetryAfterSuggestion("git worktree add ../trees/y", "--create --write "+w.Path("~/trees"))
	s.RetryAfterSuggestion("git clone -q . ../clone", "--create --write "+w.Path("~/clone"))
	w.Holds("~/x/sub/file", "text")
}
