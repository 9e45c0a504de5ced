package claude

// sandbox is the settings of Claude Code's own sandbox.
type sandbox struct {
	Enabled   *bool `json:"enabled"`
	AutoAllow *bool `json:"autoAllowBashIfSandboxed"`
}
