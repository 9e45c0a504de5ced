package redact

import (
	"strings"
	"testing"
)

func TestCommandLine(t *testing.T) {
	const secret = "hunter2hunter2"
	for _, line := range []string{
		"mysql -u root -pSECRET shop", "psql postgres://me:SECRET@db/shop", "PGPASSWORD=SECRET psql", "export API_TOKEN='SECRET'; make", "tool --password SECRET",
		`tool --api-key="SECRET"`, `curl -H "Authorization: Bearer SECRET" x`, "curl -H 'X-Api-Key: SECRET' x", "curl -u me:SECRET x", "docker login -u me -p SECRET",
		"redis-cli -a SECRET ping", "cat > .env <<EOF\nDB_PASSWORD=SECRET\nEOF", `curl -d '{"password": "SECRET"}' x`, "curl 'https://x.test/?token=SECRET'",
		"npm config set //r.test/:_authToken SECRET", "curl 'https://x.test/a?sig=SECRET'", "curl https://hooks.slack.com/services/T1/B2/SECRET",
		`curl -H "Cookie: a=b;session=SECRET" x`, `curl -H "Cookie: a=b; id=SECRET" x`, "curl -H 'X-Api-Key: ab&SECRET' x", "tool --password 'a$(SECRET'", "npm config set _auth SECRET",
	} {
		if got := CommandLine(strings.ReplaceAll(line, "SECRET", secret)); strings.Contains(got, secret) || !strings.Contains(got, Withheld) {
			t.Errorf("%s became %s", line, got)
		}
	}
	for _, line := range []string{"x --token SECRET;./next", "x --token=SECRET&&./next", "TOKEN=SECRET;./next", "x --password SECRET|./next", `x --token "a$(./next)"`, "x --token a`./next`", "x -H 'Cookie: SECRET';./next 'a'"} {
		if got := CommandLine(strings.ReplaceAll(line, "SECRET", secret)); strings.Contains(got, secret) || !strings.Contains(got, "./next") {
			t.Errorf("%s became %s", line, got)
		}
	}
	for _, line := range []string{
		"mkdir -p build && go test ./...", `curl -H "Authorization: Bearer $GH_TOKEN" x`, "docker login --password-stdin", "git push -u origin work", "grep -rn token src",
		"mysql -u root -p", `tool --token "$TOKEN"`, "docker run -p 80:80 image",
		"rm -rf old_auth src", "grep -rn require_authentication src/", `curl -H "Authorization: Bearer $(gh auth token)" x`,
	} {
		if got := CommandLine(line); got != line {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("mysql -px --token 'y' -u a:b")
	f.Fuzz(func(t *testing.T, line string) {
		const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345"
		if got := CommandLine(line + "\n " + token + "\n"); strings.Count(got, token) > strings.Count(line, token) {
			t.Errorf("the token stays in %q", got)
		}
	})
}
