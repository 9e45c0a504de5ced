package backupfile

import (
	"slices"
	"strings"
	"testing"
)

var copies = map[string]string{
	".netrc~": ".netrc", ".netrc.~2~": ".netrc", ".netrc.swp": ".netrc", ".config.json.swo": "config.json", "#.netrc#": ".netrc",
	".netrc.bak": ".netrc", ".netrc.save.1": ".netrc", ".netrc.tmp.Ab3x": ".netrc", ".netrc.tmp": ".netrc", ".netrc.1234": ".netrc",
	".git-credentials.lock": ".git-credentials", ".ssh.old": ".ssh", ".ssh_backup-2026-01": ".ssh",
}

func TestOriginals(t *testing.T) {
	for name, original := range copies {
		if !slices.Contains(Originals(name), original) {
			t.Errorf("%s: got %q, want %s", name, Originals(name), original)
		}
	}
	for _, name := range []string{".env.example", ".env.template", ".yarnrc.yml", ".envrc", "#"} {
		if got := Originals(name); got != nil {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func FuzzOriginals(f *testing.F) {
	for name := range copies {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, original := range Originals(name) {
			if original == name || !strings.Contains(name, original) {
				t.Errorf("%q gave %q", name, original)
			}
		}
	})
}
