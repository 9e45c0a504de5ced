package tools

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// Each action leaves a mark such as U7x or S8x, in a line, a commit's subject, a ref's name or a row. U is the user's, and S the session's.
// In a script, MARK stands for that, FILE for a file, LINE for one of its lines, and BRANCH for a branch that exists.
const (
	editLine        = "sed -i 'LINEs/$/ MARK/' FILE"
	commitElsewhere = "cd ~/outside/tree && echo MARK >> far && git add far && git commit -qm MARK"
	insert          = `printf '.dbconfig no_ckpt_on_close on\ninsert into t values ("MARK", randomblob(9000));\n' | tr '"' "'" | sqlite3 app.db`
)

var (
	eithersActions = []string{
		editLine, editLine, editLine, "echo MARK > new-MARK", "mkdir -p dir/MARK && echo MARK > dir/MARK/file", "rm FILE",
		editLine + " && git add FILE", editLine + " && git commit -qm MARK FILE", editLine + " && git commit -qam MARK",
		"git commit -q --amend --allow-empty -m MARK", "git stash push -qm MARK", "git stash pop -q", "git stash drop -q",
		"git branch MARK", "git tag -a -m MARK MARK", "git switch -qc MARK", "git switch -q BRANCH", "git branch -qD BRANCH",
		"git rebase -q --autostash BRANCH || git rebase --abort", "git merge -q -m MARK BRANCH", "git merge --abort",
		"git worktree add -q -b MARK .worktrees/MARK", "git gc -q", "git pack-refs --all",
		"git reflog expire --expire=now HEAD refs/heads/main && git gc -q --prune=now",
		insert, insert + " && sqlite3 app.db 'pragma wal_checkpoint(truncate)'",
	}
	usersActions = slices.Concat(eithersActions, []string{
		"git status", "sqlite3 app.db 'select count(*) from t'",
		commitElsewhere,
		"cd .worktrees/* && echo MARK >> near && git add near && git commit -qm MARK",
	})
	sessionsActions = slices.Concat(eithersActions, []string{
		"git reset -q --hard", "git reset -q --hard HEAD~", "git clean -qfdx -e .worktrees -e 'server.db*' -e .claude", "rm -r dir", "git stash clear",
		"git branch -m MARK", "git branch -f BRANCH HEAD", "git tag -d $(git tag)", "git add -A", "git switch -q --detach HEAD~",
		"rm .git/index", "rm -f app.db*", "sqlite3 app.db 'delete from t'",
	})
)

const randomProject = `set -e
	git config --global maintenance.auto false; git config --global gc.auto 0
	git init -q --ref-format=FORMAT; printf '*.db*\n.worktrees\n' > .gitignore; mkdir dir
	for f in a b c dir/d dir/e; do seq -f "$f %g" 12 > $f; done; git add -A; git commit -qm first
	for b in one two; do git switch -qc $b; echo U${#b}0${b}x >> a; git commit -qam $b; done; git switch -q main; git tag -a -m U900x U900x
	echo U901x >> b; git commit -qam U901x; for n in 902 903; do echo U${n}x >> c; git stash push -qm U${n}x; done
	echo U904x >> c; git add c; echo U905x >> dir/d; echo U906x > untracked
	git worktree add -q -b far ~/outside/tree
	for db in app.db server.db; do sqlite3 $db "pragma journal_mode=wal; create table t(mark, filler); insert into t values ('U907x', 0)"; done`

// marksScript prints each place that has a mark, and the mark.
const marksScript = `marks() { grep -oE '[US][0-9]+x' | sed "s|^|$1 |"; }
	grep -rHoE '[US][0-9]+x' --exclude-dir=.git --exclude=.git --exclude='*.db*' . ~/outside/tree | sed -E 's|^\./||; s|:| |'
	git ls-files -s | cut -d' ' -f2 | git cat-file --batch | marks staged
	git stash list --format=%gs | sed 's/^[^:]*://' | marks stash
	git for-each-ref --format='%(refname)' refs/heads refs/tags | while read -r ref; do
		echo "${ref#refs/*/}" | marks "$ref"; git log --format=%s "$ref" | marks "$ref"
	done
	copy=$(mktemp -d); cp app.db* $copy; sqlite3 $copy/app.db 'select mark from t' | marks app.db; rm -r $copy`

// stateScript prints all that an undo of the undo has to return.
const stateScript = `git for-each-ref; git stash list --format='%H %gs'; git worktree list --porcelain; git ls-files -s; git rev-parse -q --verify MERGE_HEAD
	find . -name .git -prune -o ! -name 'server.db*' -printf '%p %m %l\n' | sort; find . -name .git -prune -o -type f ! -name 'server.db*' -exec sha256sum {} + | sort`

// soundScript fails if git or a database is broken.
const soundScript = `set -e; git fsck --full --no-dangling; git refs verify; git stash list; git reflog --all >/dev/null
	for tree in . ~/outside/tree .worktrees/*/; do test ! -d $tree || git -C $tree --no-optional-locks status; done
	for db in app.db server.db; do
		copy=$(mktemp -d); cp $db* $copy || true; test "$(sqlite3 $copy/$db 'pragma integrity_check')" = ok; rm -r $copy
	done`

// mark is one mark in one place.
type mark struct{ place, text string }

// randomWork is a session and its user, who take turns.
type randomWork struct {
	*harness.Scripted
	random *rand.Rand
	turns  []string
	// present has the marks that are there now. users and sessions have those that each has made, and that the user has not removed.
	present, users, sessions map[mark]bool
	// displaced are those that the session has removed at some time, and adopted those that the user has put somewhere.
	displaced, adopted map[mark]bool
	// sums has a hash of each file, and shared the files that both have changed.
	sums            map[string]string
	touched, shared map[string]bool
}

func (w *randomWork) marks() map[mark]bool {
	marks := map[mark]bool{}
	for line := range strings.Lines(w.Sh(marksScript).Out) {
		place, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		marks[mark{place, text}] = true
	}
	return marks
}

// turn has one of the two take an action, which may fail, and notes what has come of it.
func (w *randomWork) turn(byUser bool) {
	pick := func(choices ...string) string { return choices[w.random.IntN(len(choices))] }
	who, script, own := "S", pick(sessionsActions...), w.sessions
	if byUser {
		who, script, own = "U", pick(usersActions...), w.users
	}
	script = strings.NewReplacer(
		"MARK", fmt.Sprint(who, len(w.turns), "x"), "FILE", pick("a", "b", "c", "dir/d", "dir/e"), "LINE", strconv.Itoa(1+w.random.IntN(12)),
		"BRANCH", pick("main", "one", "two"),
	).Replace(script)
	w.turns = append(w.turns, who+": "+script)
	meanwhile := fmt.Sprint("U", len(w.turns), "000x")
	switch how := w.random.IntN(8); {
	case byUser:
		w.Sh(script)
	case how == 0:
		w.turns[len(w.turns)-1] += " # while the user commits in another worktree"
		w.BashWhile("", script, strings.ReplaceAll(commitElsewhere, "MARK", meanwhile))
	case how == 1:
		w.turns[len(w.turns)-1] += " # after an edit of b"
		w.Edit("b", w.Sh("cat b").Out+fmt.Sprint("S", len(w.turns), "000x\n"))
		fallthrough
	default:
		w.Bash("", script)
	}
	now := w.marks()
	for m := range now {
		if !w.present[m] && strings.HasPrefix(m.text, who) && (byUser || !w.adopted[m]) {
			own[m] = true
		}
		if m.text == meanwhile && strings.HasSuffix(m.place, "/far") {
			w.users[m] = true
		}
		if !w.present[m] && byUser {
			delete(w.sessions, m)
			w.displaced[m], w.adopted[m] = false, true
		}
	}
	for m := range w.present {
		w.displaced[m] = w.displaced[m] || !now[m]
		if !now[m] && byUser {
			delete(w.users, m)
			delete(w.sessions, m)
		}
	}
	w.present = now
	w.noteFiles(byUser)
}

func (w *randomWork) noteFiles(byUser bool) {
	sums := map[string]string{}
	for line := range strings.Lines(w.Sh("find * -type f ! -name '*-shm' -exec sha256sum {} +").Out) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		sums[strings.TrimSuffix(name, "-wal")] += sum
	}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(sums)), maps.Keys(w.sums)) {
		if w.sums != nil && sums[name] != w.sums[name] {
			w.shared[name] = w.shared[name] || (byUser && w.touched[name])
			w.touched[name] = w.touched[name] || !byUser
		}
	}
	w.sums = sums
}

// named reports whether a plan says that it leaves a place. A file may stay only if the user has changed it after the session did, or it goes with the branch.
func (w *randomWork) named(plan, place string) bool {
	name := strings.NewReplacer("refs/heads/", "branch ", "refs/tags/", "tag ").Replace(place)
	says := func(before, after string) bool {
		return regexp.MustCompile(`(?m)^  ` + before + regexp.QuoteMeta(name) + after).MatchString(plan)
	}
	tree := regexp.MustCompile(`^\.worktrees/[^/]*`).FindString(place)
	mayStay := tree != "" || name != place || name == "staged" || name == "stash" || w.shared[place]
	name = cmp.Or(tree, name)
	return (mayStay && says(`leave    (what is )?`, `\b`)) || says(`\w+ +`, `[:,] .* goes with the branch`)
}

func TestUndoAfterRandomWorkOfTheSessionAndItsUser(t *testing.T) {
	harness.OnePass(t)
	harness.EachSeed(t, []uint64{1, 2, 3, 4, 5, 6, 7, 8}, checkRandomWork)
}

func checkRandomWork(t *testing.T, seed uint64) {
	space := withRecentGit(t)
	space.Need("sqlite3")
	space.Sh("rm -rf .git sub; " + strings.ReplaceAll(randomProject, "FORMAT", []string{"files", "reftable"}[seed%2])).OK()
	w := &randomWork{Scripted: &harness.Scripted{Session: &harness.Session{Workspace: space}}, random: rand.New(rand.NewPCG(seed, 27))}
	w.present = w.marks()
	w.users, w.sessions, w.touched, w.shared = maps.Clone(w.present), map[mark]bool{}, map[string]bool{}, map[string]bool{}
	w.displaced, w.adopted = map[mark]bool{}, map[mark]bool{}
	w.noteFiles(true)
	plan := ""
	defer func() {
		if t.Failed() {
			t.Logf("the turns were:\n%s\nthe plan was:\n%s", strings.Join(w.turns, "\n"), plan)
		}
	}()

	// The user's server writes its database all through the session.
	server := w.Cmd("sh", "-c", `until test -e ~/stop; do echo "insert into t values (0, randomblob(3000));"; sleep 0.02; done | sqlite3 server.db`)
	w.Must(server.Start())
	w.Scripted = space.StartScripted()
	for range 16 {
		w.turn(w.random.IntN(5) < 2)
		w.Look("a") // A model takes longer to choose its next call than nd7 takes for a checkpoint.
		w.Settle()
	}
	w.End().OK()
	w.Write("~/stop", "")
	w.Must(server.Wait())
	for range w.random.IntN(4) {
		w.turn(true)
	}
	const rows = "sqlite3 server.db 'select count(*) from t'"
	written, state := w.Sh(rows).OK().Out, w.Sh(stateScript).Out

	plan = w.ND7("undo", "--dry-run").OK().Out
	said := w.ND7("undo", "--yes").OK().Err
	after := w.marks()
	for m := range w.users {
		if !after[m] && (!w.displaced[m] || !w.named(plan, m.place)) {
			t.Errorf("the user's %s is not in %s; before the undo: %v", m.text, m.place, w.present[m])
		}
	}
	for m := range w.sessions {
		if after[m] && !w.named(plan, m.place) {
			t.Errorf("the session's %s is in %s; before the undo: %v", m.text, m.place, w.present[m])
		}
	}
	w.Sh(soundScript).OK().Lacks("missing", "error", "broken")
	w.Sh(rows).Prints(written)
	w.ND7("undo", "--yes").OK().Says("nothing to restore")

	if back := regexp.MustCompile(`--to (\d+). takes this back`).FindStringSubmatch(said); back != nil {
		plan += w.ND7("undo", "--yes", "--to", back[1]).OK().Out
	}
	w.Sh(stateScript).Prints(state)
	w.Sh(soundScript).OK().Lacks("missing", "error", "broken")
}
