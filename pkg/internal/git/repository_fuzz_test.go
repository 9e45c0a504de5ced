package git

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Whatever a project's own files say, they win no git directory outside it.
func FuzzFind(f *testing.F) {
	f.Add("gitdir: ../other/.git\n", "../../other/.git", "[core]\n\tworktree = \"..\"\n\thooksPath = ~/x\n")
	f.Add("gitdir: own", "../../other/.git\n", "[include]\npath = ../more\n")
	top, err := filepath.EvalSymlinks(f.TempDir())
	for _, dir := range []string{"/other/.git", "/project/own"} {
		err = errors.Join(err, os.MkdirAll(top+dir+"/objects", 0o700), os.WriteFile(top+dir+"/HEAD", nil, 0o600))
	}
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, dotGit, commondir, config string) {
		for name, text := range map[string]string{".git": dotGit, "own/commondir": commondir, "own/config": config, "own/gitdir": top + "/project/.git"} {
			if err := os.WriteFile(top+"/project/"+name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		r := At(top + "/project")
		_, _ = r.Files()
		_, _ = userAt(top).Named(r, nil)
		if r.Verified() && r.CommonDir != top+"/project/own" {
			t.Errorf("got %s", r.CommonDir)
		}
	})
}
