package mirror

import (
	"strings"
	"testing"
)

var samples = map[string]struct{ text, want string }{
	"npm": {
		"\ufeff# registry=https://old.example\r\n; registry=https://older.example\r\nregistry=https://me:p,w@npm.example:8443/npm-proxy/\r\n" +
			"//npm.example/:_authToken=abc\r\n@a:registry = \"http://10.0.0.1/\" # https://note.example\r\n" +
			"https-proxy=http://proxy.example:3128\r\nproxy=http://proxy.example\r\ninit-author-url=https://github.com/me\r\n",
		"https://npm.example:8443 http://10.0.0.1",
	},
	"pip": {
		"[global]\nproxy = http://proxy.example\nindex-url = https://a.example/simple\nextra-index-url =\n  https://b.example\n  https://[fd00::1]:8443/simple\n",
		"https://a.example https://b.example https://[fd00::1]:8443",
	},
	"go":    {"GOPROXY=https://a.example,https://u@b.example|direct\nGOSUMDB=sum.golang.org https://c.example\n", "https://a.example https://b.example https://c.example"},
	"cargo": {"[source.my-proxy]\nregistry = 'sparse+https://a.example/index/'\n[http]\nproxy = \"http://proxy.example\"\n", "https://a.example"},
	"yarn":  {"httpsProxy: \"http://proxy.example\"\nnpmScopes:\n  a:\n    npmRegistryServer: \"https://bücher.example\"\n", "https://bücher.example"},
	"conda": {"proxy_servers:\n  http: http://proxy.example\n  https: http://proxy.example\nchannels:\n  - https://a.example/c\n", "https://a.example"},
	"maven": {
		`<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0" xsi:schemaLocation="http://maven.apache.org/SETTINGS/1.0.0
		  https://maven.apache.org/xsd/settings-1.0.0.xsd"><!-- <url>
		  https://old.example</url> --><mirror><url>
		  http://nexus:8081</url></mirror></settings>`,
		"http://nexus:8081",
	},
	"gradle": {
		"/* see\nhttps://docs.example */\nrepositories { maven(\"https://a.example\") } // https://note.example\nmirror=https\\://b.example\\:8443/m2\n! https://old.example\n",
		"https://a.example https://b.example:8443",
	},
	"bundler":                   {"---\nBUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: \"https://a.example\"\n", "https://a.example"},
	"composer":                  {`{"repositories": [{"url": "https:\/\/a.example\/p"}]}`, "https://a.example"},
	"a host that is cut":        {"registry=https://npm.${DOMAIN}/\nindex=https://me:pass/word@a.example\n", ""},
	"a comment that has no end": {"<!-- <url>https://a.example</url>", ""},
}

func TestURLs(t *testing.T) {
	for name, c := range samples {
		if got := strings.Join(URLs(c.text), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzURLs(f *testing.F) {
	for _, c := range samples {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, url := range URLs(text) {
			if _, host, _ := strings.Cut(url, "://"); host == "" || strings.ContainsAny(host, "@/\\ \n") {
				t.Errorf("%q is more than a scheme, a host and a port", url)
			}
		}
	})
}
