package redact

import "testing"

func TestSettingsKeepTheirMeaning(t *testing.T) {
	for in, want := range map[string]string{
		"@a:registry=https://npm.test/repo/@my.org/":          "@a:registry=https://npm.test/repo/@my.org/",
		"registry=https://u:SECRET@npm.test/feed@v1.2/npm/":   "registry=https://npm.test/feed@v1.2/npm/",
		"registry=https://u:SECRET@nexus/npm/":                "registry=https://nexus/npm/",
		"registry=\"https://u@a.test:SEC'RET@[::1]:80/@a.b\"": "registry=\"https://[::1]:80/@a.b\"",
		"https-proxy=http://u:SECRET@proxy":                   "https-proxy=http://proxy",
		"proxy=u:SECRET@proxy.test:8080":                      "proxy=proxy.test:8080",
		"mirrors=http://a/,http://u:SECRET@b/":                "mirrors=http://a/,http://b/",
		"@design-tokens:registry=https://npm.test/":           "@design-tokens:registry=https://npm.test/",
		"@a:_authToken=SECRET\nignore-scripts":                "ignore-scripts=true",
		`message="release #%s ; done" ; SECRET`:               `message="release #%s ; done"`,
	} {
		if got := string(redactor.Npmrc([]byte(in))); got != want+"\n" {
			t.Errorf("%q became %q, want %q", in, got, want)
		}
	}
}

func TestAYarnScopeCanHaveAnyName(t *testing.T) {
	const want = "npmScopes:\n    design-tokens:\n        npmRegistryServer: https://npm.test\n"
	if got := string(redactor.YAML([]byte(want + "        npmAuthToken: SECRET\n    token: SECRET\n"))); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
