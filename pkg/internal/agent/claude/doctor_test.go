package claude

import "testing"

func TestKnownVersions(t *testing.T) {
	for output, known := range map[string]bool{"2.1.278 (Claude Code)": true, "2.1.1000": true, "2.1.277": false, "2.2.300": false, "what": false} {
		if supports(output) != known {
			t.Errorf("%s must be known: %v", output, known)
		}
	}
}
