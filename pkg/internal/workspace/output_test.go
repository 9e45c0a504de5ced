package workspace

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/git"
)

func FuzzGitsOutput(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add(":100644 000000 " + id + " " + strings.Repeat("0", 40) + " D\x00a b\x00")
	f.Add(id + "\x00100644 " + id + " 2\ta\tb\x00")
	f.Add(id + " blob 2\na\n\n" + id + " missing\n")
	f.Fuzz(func(t *testing.T, out string) {
		for id, content := range parseBatch(out) {
			if content == nil || !strings.Contains(out, "\n"+string(content)) {
				t.Errorf("%s has the content %q", id, content)
			}
		}
		var stages []git.IndexStage
		for _, d := range parseDiff(out) {
			stages = append(stages, d.from, d.to)
		}
		_, conflicts := parseMerge(out)
		for name, entry := range conflicts {
			if stages = append(stages, entry[:]...); entry[0] != (git.IndexStage{}) {
				t.Errorf("the conflict in %q has stage 0", name)
			}
		}
		for _, s := range stages {
			if s != (git.IndexStage{}) && (s.Mode == 0 || !git.IsObjectID(s.ID)) {
				t.Errorf("%+v is no stage", s)
			}
		}
	})
}
