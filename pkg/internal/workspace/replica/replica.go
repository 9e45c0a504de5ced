// Package replica makes a copy of a project that shares nothing with it.
package replica

import (
	"context"
	"os"

	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Progress says how far a copy has come.
type Progress struct{}

func (p *Progress) String() string { return "copying the project" }

// Report says what a copy lacks.
type Report struct{ Notes []ui.Note }

// Make copies a project to a path that does not exist.
func Make(_ context.Context, from, to string, _ *Progress) (Report, error) {
	return Report{}, os.CopyFS(to, os.DirFS(from))
}
