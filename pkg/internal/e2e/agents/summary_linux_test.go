package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"
)

// Gemini CLI reads single keys in a headless run too.
func TestAHeadlessGeminiOffersNoResume(t *testing.T) {
	w := newWorkspace(t)
	api, _ := w.UseGemini()
	c := agentScreen{w, w.OnWindow(130, 40), api}
	c.Enter("nd7 run gemini --skip-trust -p go")
	c.turn()
	c.bash("true")
	c.turn()
	api.Calls <- mockapi.Call{}
	c.ExpectPrompt()
	c.ExpectNo("under nd7")
}
