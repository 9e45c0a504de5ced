package preset

import (
	"slices"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
)

func TestEachFileOfSettingsHasASyntaxAndOneVariableAtMost(t *testing.T) {
	for _, p := range All() {
		for _, file := range slices.Concat(p.Settings, p.Linux.Settings, p.Darwin.Settings) {
			if !slices.Contains([]redact.Syntax{redact.Data, redact.Shell, redact.Code}, file.Syntax) || (file.Variable != "" && file.DirectoryVariable != "") {
				t.Errorf("the preset %s cannot redact %+v", p.Name, file)
			}
		}
	}
}
