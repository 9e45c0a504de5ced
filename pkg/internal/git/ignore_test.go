package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

var ignoreLists = map[string]bool{
	".env\n": true, ".env*\r\n": true, "**/.env": true, "/app/.env": true, "app/": true, "*\n!.env": true,
	"": false, "/.env": false, ".env/": false, "# .env": false, ".env*\n!.env": false, ".env\n!app/**/.env": false,
}

// askGit returns nd7's verdict on app/.env, and git's.
func askGit(t *testing.T, list string) (ours, gits bool) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, ".gitignore"), []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	git := exec.Command("sh", "-c", "git init -q --template= && mkdir app && touch app/.env && git status --porcelain -uall app")
	git.Dir = root
	git.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	return Ignored(root, "app/.env"), len(out) == 0
}

func TestIgnored(t *testing.T) {
	for list, want := range ignoreLists {
		if ours, gits := askGit(t, list); ours != want || gits != want {
			t.Errorf("%q: got %v, and %v from git; want %v", list, ours, gits, want)
		}
	}
}

func FuzzIgnored(f *testing.F) {
	f.Add(".env*\n!/app/.env.example")
	f.Fuzz(func(t *testing.T, list string) {
		if ours, gits := askGit(t, list); ours && !gits {
			t.Errorf("%q does not make git ignore the file", list)
		}
	})
}

func TestTheGitDirectoryCountsAsIgnored(t *testing.T) {
	if root := t.TempDir(); !Ignored(root, ".git/config") || Ignored(root, ".github/config") {
		t.Error("only what is in .git is ignored without a .gitignore")
	}
}
