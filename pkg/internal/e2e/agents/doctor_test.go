package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestDoctorKnowsRealClaudeCode(t *testing.T) {
	w := newWorkspace(t)
	w.UseClaude(harness.ClaudeVersions[0])
	w.DoctorCheck("Claude Code", doctor.OK)
	w.DoctorCheck("sign-in", doctor.OK)
}
