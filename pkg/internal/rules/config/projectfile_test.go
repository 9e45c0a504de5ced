package config

import (
	"slices"
	"strings"
	"testing"
)

// A project's file yields only a project entry's keys, paths that no longer depend on the directory, and no host for a secret.
func FuzzProjectFile(f *testing.F) {
	for _, seed := range []string{"hide: [.env, ../x, ~/y]\nconnect: [./sock, 5432]\nsecret: github\n", "\ufeffWRITE: &a data\r\nread: *a\r\n", "secret: A@b.example"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, err := parseProjectFile([]byte(text), "/project")
		if err != nil {
			return
		}
		for _, v := range values {
			isPath := slices.Contains([]string{"write", "read", "hide", "exec"}, v.Key) && v != Value{Key: "exec", Text: EmptyList}
			relative := isPath && !strings.HasPrefix(v.Text, "/") && !strings.HasPrefix(v.Text, "~")
			if scopeKeys()[v.Key] == nil || relative || (v.Key == "secret" && strings.Contains(v.Text, "@")) {
				t.Errorf("got %s: %q", v.Key, v.Text)
			}
		}
	})
}
