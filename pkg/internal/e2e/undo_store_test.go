package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUndoBringsIgnoredWorkBack(t *testing.T) {
	w := harness.Repository(t)
	const state = "cksum dev.db data/notes/a; ls data | wc -l"
	w.Write(".gitignore", "*.db\ndata/**\n!data/notes/\n!data/notes/**\n")
	w.Write("data/notes/a", "a note")
	before := w.Sh("head -c 11534336 /dev/urandom > dev.db; (cd data; touch $(seq 1001)); " + state).OK().Out
	w.RunWithUndo("git clean -qfdx").OK().Lacks("does not cover")
	w.Absent("dev.db", "data")
	w.ND7("undo", "--yes").OK()
	w.Sh(state).Prints(before)
}

func TestUndoCoversWhatTheUserGrants(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range []string{"~/flag/a", "~/saved/a", "~/single", "~/.cache/tool/a"} {
		w.Write(name, "the user's")
	}
	w.Write("~/.nd7/config.yaml", "write: [~/saved]\n")
	w.RunWithUndo("rm ~/flag/a ~/saved/a ~/.cache/tool/a; echo other > ~/single", "--write", w.Path("~/flag"), "--write", w.Path("~/single"), "--write", w.Path("~/.cache/tool")).
		OK().Says("1 changed, 2 deleted")
	w.ND7("undo", "--yes").OK()
	for _, name := range []string{"~/flag/a", "~/saved/a", "~/single"} {
		w.Holds(name, "the user's")
	}
	w.Absent("~/.cache/tool/a")
}

func TestALiveGrantHasACheckpointBeforeItIsUsed(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/live/a", "the user's")
	w.Sh("dd of=$HOME/live/huge bs=1048576 seek=11000 </dev/null").OK()
	s := w.Start("--undo")
	s.Command("rm ~/live/a").Exits(1)
	s.Allow("--write", w.Path("~/live")).OK().Says("undo does not cover", "live/huge (11 GiB")
	s.Command("rm ~/live/a").OK()
	s.Revoke("--write", w.Path("~/live")).OK()
	s.End().OK().Says("1 deleted", "live/huge (11 GiB")
	w.ND7("undo", "--yes").OK()
	w.Holds("~/live/a", "the user's")
}

func TestAGrantOfTheHomeCopiesNoSecretAndTheProjectOnce(t *testing.T) {
	w := newWorkspace(t)
	for _, name := range []string{"~/.ssh/id_ed25519", "~/.aws/credentials", "~/.nd7/own", "~/.cache/tool/a", "~/private"} {
		w.Write(name, secret)
	}
	w.Write("~/.npmrc", "//registry.npmjs.org/:_authToken="+secret+"\n")
	w.Write("~/notes", "a note to look for")
	w.Write("file", "text")
	w.RunWithUndo("rm ~/notes file", "--write", w.Path("~"), "--hide", w.Path("~/private")).OK().Says("2 deleted")
	w.Sh("grep -rq 'a note to look for' ~/.nd7/checkpoints").OK()
	w.Sh("grep -r " + secret + " ~/.nd7/checkpoints").Exits(1)
	w.ND7("undo", "--yes").OK()
	w.Holds("~/notes", "a note to look for")
	w.Holds("file", "text")
}

func TestAStoreOfFormat1IsRestoredFrom(t *testing.T) {
	w := newWorkspace(t)
	project := w.Sh("pwd -P | tr -d '\n'").Out
	store := fmt.Sprintf("~/.nd7/checkpoints/%.12x", sha256.Sum256([]byte(project)))
	const written = "testdata/0b6728e/store"
	w.Must(fs.WalkDir(testdata, written, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := testdata.ReadFile(path)
		w.Write(store+path[len(written):], strings.ReplaceAll(string(data), "PROJECT", project))
		return err
	}))
	w.Sh(`chmod 700 ~/.nd7; chmod 755 .; echo '*.bin' > .gitignore; echo after > changed; echo added > added; chmod 644 .gitignore added; chmod 755 changed`).OK()
	w.ND7("checkpoints").OK().Says("large.bin (large and ignored)")
	w.ND7("undo", "--yes").OK()
	w.Sh("ls; cat link dir/deleted").Prints("changed\nchunked\ndir\nlink\nbefore\ndeleted\n")
	w.Holds("chunked", strings.Repeat("0123456789abcdef", 70000))
	w.Sh("cat "+store+"/store.json").Says(`"version":2`, "kuvo4k5w4kow")
}
