package harness

import "github.com/nd7-dev/nd7/pkg/internal/e2e/harness/mockapi"

// UseGemini puts Gemini CLI on the workspace's PATH and points it at a scripted API. It returns the settings that it has written for that.
func (w *Workspace) UseGemini() (api *mockapi.API, settings string) {
	w.T.Helper()
	w.UseAgent("gemini")
	api = mockapi.New()
	settings = `{"security":{"auth":{"selectedType":"gemini-api-key"}},"model":{"name":"gemini-2.5-flash"},` +
		`"privacy":{"usageStatisticsEnabled":false},"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`
	w.Write("~/.gemini/settings.json", settings)
	w.Setenv("GEMINI_API_KEY=made-up", "GOOGLE_GEMINI_BASE_URL="+w.ServeAPI(mockapi.Gemini{API: api}))
	return api, settings
}
