package harness

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// ClaudeVersions are the releases of Claude Code that the tests run, the newest first.
var ClaudeVersions = []string{"2.1.358", "2.1.278"}

func installClaude(version string) error {
	native := "@anthropic-ai/claude-code-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return linkFromNPM("claude", "@anthropic-ai/claude-code@"+version, native+"/claude", version)
}

// Claude is the real Claude Code under nd7.
type Claude = Agent

// UseClaude puts a release on the workspace's PATH and points it at a scripted API.
func (w *Workspace) UseClaude(version string) *mockapi.API {
	w.T.Helper()
	onePassByDefault(w.T)
	api := mockapi.New()
	w.Setenv("PATH="+w.fromNPM(version)+":"+w.Bin+":"+toolPath(), "ANTHROPIC_API_KEY=sk-ant-made-up", "ANTHROPIC_BASE_URL="+w.ServeAPI(api),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	return api
}

// EachClaude makes a test parallel, and runs it with each of ClaudeVersions in a workspace of its own.
func EachClaude(t *testing.T, test func(w *Workspace, api *mockapi.API)) {
	t.Parallel()
	for _, version := range ClaudeVersions {
		t.Run(version, func(t *testing.T) {
			w := New(t)
			test(w, w.UseClaude(version))
		})
	}
}

// StartClaude is StartHeadless with the Bash tool allowed, since nd7 approves nothing in a headless run.
func (w *Workspace) StartClaude(api *mockapi.API, flags []string, args ...string) *Claude {
	w.T.Helper()
	return w.StartHeadless(api, flags, slices.Concat(args, []string{"--allowedTools", "Bash"})...)
}

// StartHeadless runs `nd7 run FLAGS claude ARGS -p go` until it asks for its first tool call.
func (w *Workspace) StartHeadless(api *mockapi.API, flags []string, args ...string) *Claude {
	w.T.Helper()
	return w.StartAgent(api, slices.Concat(flags, []string{"claude"}, args, []string{"-p", "go"})...)
}
