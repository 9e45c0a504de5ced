package harness

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// ClaudeVersions are the releases of Claude Code that the tests run, the newest first.
var ClaudeVersions = []string{"2.1.358", "2.1.278"}

// installAgent puts each release of Claude Code in the work directory, from a cache that npm fills.
func installAgent() error {
	if _, err := exec.LookPath("npm"); err != nil {
		return nil // the tests that need it say so
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	native := "@anthropic-ai/claude-code-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for _, version := range ClaudeVersions {
		prefix := filepath.Join(cache, "nd7", "claude-"+version)
		binary := filepath.Join(prefix, "node_modules", native, "claude")
		if _, err := os.Stat(binary); err != nil {
			if out, err := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", prefix, "@anthropic-ai/claude-code@"+version).CombinedOutput(); err != nil {
				return fmt.Errorf("npm install: %w\n%s", err, out)
			}
		}
		copied := Work(version, "claude")
		if err := os.Mkdir(filepath.Dir(copied), 0o755); err != nil {
			return err
		}
		if os.Link(binary, copied) != nil {
			err = exec.Command("cp", binary, copied).Run()
		}
		if err := errors.Join(err, os.Chmod(copied, 0o755)); err != nil {
			return err
		}
	}
	return nil
}

// Claude is the real Claude Code under nd7.
type Claude = Agent

// UseClaude puts a release on the workspace's PATH and points it at a scripted API.
func (w *Workspace) UseClaude(version string) *mockapi.API {
	w.T.Helper()
	if !w.Exists(Work(version, "claude")) {
		Skip(w.T, "npm, to install Claude Code")
	}
	api := mockapi.New()
	server := httptest.NewServer(api)
	w.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	w.Setenv("PATH="+Work(version)+":"+w.Bin+":"+toolPath(), "ANTHROPIC_API_KEY=sk-ant-made-up", "ANTHROPIC_BASE_URL="+server.URL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	return api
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
