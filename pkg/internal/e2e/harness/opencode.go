package harness

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockchat"
)

// UseOpenCode puts OpenCode on the workspace's PATH, and writes a user's config that points it at a scripted API.
func (w *Workspace) UseOpenCode() *mockapi.API {
	w.T.Helper()
	// The package's install script, which the tests do not run, would link this binary into .bin.
	native := "opencode-" + runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	bin := filepath.Join(w.UseAgent("opencode"), native, "bin")
	api := mockapi.New()
	url := w.ServeAPI(mockchat.Server{API: api, Tools: map[string]mockchat.Tool{
		"Bash":  {Name: "bash"},
		"Read":  {Name: "read", Path: "filePath"},
		"Write": {Name: "write", Path: "filePath", Content: "content"},
	}})
	w.Setenv("PATH="+bin+":"+w.Bin+":"+toolPath(), "OPENCODE_DISABLE_MODELS_FETCH=true", "MOCK_API_KEY=made-up")
	w.Setenv("npm_config_offline=true") // It would try for a minute to install packages in a config directory that it can write.
	w.Write("~/.config/opencode/opencode.jsonc", fmt.Sprintf(`{
  // The model is the test.
  "model": "mock/m",
  "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q, "apiKey": "{env:MOCK_API_KEY}"}, "models": {"m": {}}}},
}
`, url))
	return api
}
