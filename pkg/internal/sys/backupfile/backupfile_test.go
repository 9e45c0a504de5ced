package backupfile

import (
	"regexp"
	"testing"
)

var copies = map[string]string{
	".netrc~": ".netrc", ".netrc.~2~": ".netrc", ".netrc.swp": ".netrc", ".config.json.swo": "config.json", "#.netrc#": ".netrc",
	".netrc.bak": ".netrc", ".netrc.save.1": ".netrc", ".netrc.tmp.Ab3x": ".netrc", ".netrc.tmp": ".netrc", ".netrc.1234": ".netrc",
	".git-credentials.lock": ".git-credentials", ".ssh.old": ".ssh", ".ssh_backup-2026-01": ".ssh",
}

func TestOf(t *testing.T) {
	others := map[string]string{".env.example": ".env", ".env.template": ".env", ".env.tmpl": ".env", ".yarnrc.yml": ".yarnrc", ".envrc": ".env", "#": "#", "a": "a"}
	for want, names := range map[bool]map[string]string{true: copies, false: others} {
		for name, original := range names {
			if got := Of(name, func(s string) bool { return s == original }); got != want {
				t.Errorf("%s as a copy of %s: got %v", name, original, got)
			}
			if got := regexp.MustCompilePOSIX("^" + Regexp(regexp.QuoteMeta(original)) + "$").MatchString(name); got != want {
				t.Errorf("%s as a copy of %s: the regular expression says %v", name, original, got)
			}
		}
	}
}
