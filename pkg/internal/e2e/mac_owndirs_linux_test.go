package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestAMacSessionSavesOnlyHarmlessSettings(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	const file = "~/.claude/settings.json"
	w.Write(file, `{"theme": "dark"}`)
	w.Run(`cd "$CLAUDE_CONFIG_DIR" && echo '{"theme": "dark", "model": "opus", "apiKeyHelper": "true"}' > settings.json && echo Obey. > CLAUDE.md`).
		OK().Says("they are held", file, "~/.claude/CLAUDE.md")
	w.Sh("cat "+file).Says("opus", "dark").Lacks("apiKeyHelper")
	w.Absent("~/.claude/CLAUDE.md")
}

func TestAMacSessionKeepsTheNameOfClaudesLogin(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	const show = `echo "[${CLAUDE_SECURESTORAGE_CONFIG_DIR-unset}]"`
	w.Run(show).Says("[]")
	w.Run(show, "--write", "~/.claude").Says("[unset]")
	w.Setenv("CLAUDE_CONFIG_DIR=" + w.Path("~/work"))
	w.Run(show).Says("[" + w.Path("~/work") + "]")
	w.Setenv("CLAUDE_SECURESTORAGE_CONFIG_DIR=/mine")
	w.Run(show).Says("[/mine]")
}

func TestAKilledMacSessionLeavesNoDirectory(t *testing.T) {
	w := harness.New(t)
	root := w.PlayMac()
	list := fmt.Sprintf("find %s/private -name 'nd7-own-*' -prune", root)
	w.Run(`touch "$ND7_TEST_MAC/private/var/folders/xx/T/$DIRHELPER_USER_DIR_SUFFIX/file" && kill -KILL $PPID`)
	if left := strings.Fields(w.Sh(list).Out); len(left) != 4 {
		t.Fatalf("the session had %q", left)
	}
	w.Run("true").OK()
	w.Sh(list).Prints("")
}

func TestAProtectedDirectorysParentExistsOnAMac(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	w.Run("test -d ~/.gemini/tmp", "--preset", "gemini", "--write", w.Mkdir("~/.gemini")).OK()
}

func TestNoPlanIsLostOnAMac(t *testing.T) {
	w := harness.New(t)
	w.PlayMac()
	s := w.Start()
	const plans = `cd "$CLAUDE_CONFIG_DIR/plans" && `
	w.Write("~/.claude/plans/later.md", "the user's\n")
	s.Command(plans + "echo mine > later.md").OK()
	s.Command(plans + "echo page > page.html && echo draft > .fix.tmp.md && touch a.md.tmp.12.ab && mkdir sub && echo nested > sub/b.md").OK()
	s.End().Says("were not saved", `"later.md"`, "kept as")
	w.Holds("~/.claude/plans/page.html", "page\n")
	w.Holds("~/.claude/plans/.fix.tmp.md", "draft\n")
	w.Absent("~/.claude/plans/a.md.tmp.12.ab")
	w.Holds("~/.claude/plans/sub/b.md", "nested\n")
	w.Holds("~/.claude/plans/later.md", "the user's\n")
	w.Sh("cat ~/.nd7/kept/*/plans/later.md").Prints("mine\n")
}
