package git

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// eachRefFormat starts each repository with three commits, and an annotated tag.
func eachRefFormat(t *testing.T, test func(g realGit, recent bool)) {
	for name, options := range map[string]string{
		"system":          "",
		"files sha256":    "--ref-format=files --object-format=sha256",
		"reftable":        "--ref-format=reftable",
		"reftable sha256": "--ref-format=reftable --object-format=sha256",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRealGit(t, options != "", options)
			g.run("for i in 1 2 3; do echo $i >f; git add f; git commit -qm $i; done; git tag -am annotated v1")
			test(g, options != "")
		})
	}
}

func (g realGit) refs() (*RefStore, map[string][]LogEntry) {
	g.Helper()
	s, err := ReadRefStore(g.snapshot())
	g.check(err)
	logs, err := s.Logs()
	g.check(err)
	return s, logs
}

func (g realGit) update(s *RefStore, updates ...RefUpdate) {
	g.Helper()
	files, err := s.Update(updates)
	g.check(err)
	again, _ := g.refs()
	if same, _ := again.Update(updates); !reflect.DeepEqual(files, same) {
		g.Fatal("the same updates gave other files")
	}
	g.apply(files...)
}

// hasRefs compares some refs and logs with those that git shows.
func (g realGit) hasRefs(targets map[string]string, logs map[string][]LogEntry) {
	g.Helper()
	shown := map[string]string{}
	for line := range strings.Lines(g.run(`git for-each-ref --format='%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)'
		if name=$(git symbolic-ref -q HEAD); then echo HEAD ref: $name; else echo HEAD $(git rev-parse HEAD); fi
		if id=$(git rev-parse -q --verify ORIG_HEAD); then echo ORIG_HEAD $id; fi
		if id=$(git rev-parse -q --verify AUTO_MERGE); then echo AUTO_MERGE $id; fi`)) {
		name, target, _ := strings.Cut(strings.TrimSpace(line), " ")
		shown[name] = target
	}
	if !maps.Equal(shown, targets) {
		g.Fatalf("git has the refs\n%q, and not\n%q", shown, targets)
	}
	var want []string
	script := "true"
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if name != "HEAD" && !strings.HasPrefix(name, "refs/heads/") && name != "refs/stash" || strings.HasPrefix(name, "refs/heads/many/") && !strings.HasSuffix(name, "777") {
			continue
		}
		script += "\ngit log -g --date=raw --format='%H %gn <%ge> %gd %gs' " + name + " -- | sed 's/ [^ ]*@{/ {/'"
		for _, e := range slices.Backward(logs[name]) {
			if !isNull(e.New) {
				want = append(want, fmt.Sprintf("%s %s {%d %+05d} %s\n", e.New, e.Who, e.Time, e.Zone, e.Message))
			}
		}
	}
	if got := g.run(script); got != strings.Join(want, "") {
		g.Fatalf("git has the logs\n%s\nand not\n%s", got, strings.Join(want, ""))
	}
}

func (g realGit) isSound(recent bool) {
	g.Helper()
	g.fsck()
	if recent {
		if out := g.run("git refs verify --strict"); out != "" {
			g.Fatal(out)
		}
	}
}

// Git and Update take turns. Each update returns some refs to an earlier state, as undo does.
func TestRefsAgreeWithGit(t *testing.T) {
	eachRefFormat(t, func(g realGit, recent bool) {
		r := rand.New(rand.NewPCG(1, uint64(len(g.Name()))))
		type state struct {
			*RefStore
			logs map[string][]LogEntry
		}
		var states []state
		for round := range 10 {
			for step := range 6 {
				_, _ = g.try(strings.NewReplacer("NAME", pick(r, "a", "a/b", "a-b", "ü", "c/d/e"), "UNIQUE", fmt.Sprint(round, step)).Replace(pick(r,
					"git commit -qm 'UNIQUE' --allow-empty", "git branch NAME", "git branch -f NAME HEAD~", "git branch -D NAME", "git checkout -q NAME",
					"git checkout -q --detach", "git reset -q --hard HEAD", "git tag -f NAME", "git tag -fam 'UNIQUE' NAME", "git tag -d NAME",
					"git pack-refs --all", "echo UNIQUE >f; git stash", "echo UNIQUE >f; git stash", "git stash drop", "git update-ref refs/heads/NAME HEAD",
					"git symbolic-ref refs/remotes/o/HEAD refs/tags/v1", "git reflog delete HEAD@{1}",
				))) // Git refuses some, which is as good a step as any.
			}
			now, logs := g.refs()
			g.hasRefs(now.Targets, logs)
			head := strings.TrimPrefix(now.Targets["HEAD"], symbolicPrefix)
			if live := At(g.root).Refs(); live.Commit != cmp.Or(now.Targets[head], head) || live.Stash != now.Targets["refs/stash"] {
				g.Fatalf("the live refs are %v, and the stored ones %q", live, now.Targets)
			}
			states = append(states, state{now, logs})
			then := states[r.IntN(len(states))]
			all := maps.Clone(now.Targets)
			maps.Copy(all, then.Targets)
			var updates []RefUpdate
			for name := range all {
				target := then.Targets[name]
				if target != now.Targets[name] || !slices.Equal(then.logs[name], logs[name]) {
					updates = append(updates, RefUpdate{name, target, then.Peeled[target], append([]LogEntry{}, then.logs[name]...)})
				}
			}
			g.update(now, updates...)
			g.hasRefs(then.Targets, then.logs)
			if after, logs := g.refs(); !maps.Equal(after.Targets, then.Targets) || !reflect.DeepEqual(logs, then.logs) {
				g.Fatalf("got %q and %v; want %q and %v", after.Targets, logs, then.Targets, then.logs)
			}
			g.isSound(recent)
		}
	})
}

func TestStashEntryReturnsToItsPlace(t *testing.T) {
	eachRefFormat(t, func(g realGit, recent bool) {
		g.run("for i in a b c d; do echo $i >f; git stash -qm $i; done; git pack-refs --all")
		before, logs := g.refs()
		list := g.run("git stash list")
		for _, next := range []string{"true", "git pack-refs --all", "git gc -q", "git reflog expire --all"} {
			g.run("git stash drop -q stash@{2}")
			now, _ := g.refs()
			g.update(now, RefUpdate{Name: "refs/stash", Target: before.Targets["refs/stash"], Log: logs["refs/stash"]})
			if got := g.run(next + "; git stash list"); got != list {
				g.Fatalf("after %s the stash is\n%s", next, got)
			}
			g.isSound(recent)
		}
		got := g.run("git stash drop -q; for i in 1 2 3; do git stash pop -q; cat f; git checkout -q f; done; git stash list")
		if got != "c\nb\na\n" {
			g.Errorf("the entries held %q", got)
		}
	})
}

func TestManyRefs(t *testing.T) {
	eachRefFormat(t, func(g realGit, recent bool) {
		g.run(`git config reftable.blockSize 512; id=$(git rev-parse HEAD); seq 1000 | sed "s|.*|create refs/heads/many/& $id|" | git update-ref -m many --stdin; git pack-refs --all`)
		before, logs := g.refs()
		g.hasRefs(before.Targets, logs)
		var deletions, returns []RefUpdate
		left := maps.Clone(before.Targets)
		for name, target := range before.Targets {
			if name != "HEAD" && name != "refs/heads/main" {
				deletions = append(deletions, RefUpdate{Name: name})
				returns = append(returns, RefUpdate{name, target, before.Peeled[target], logs[name]})
				delete(left, name)
			}
		}
		g.update(before, deletions...)
		g.hasRefs(left, logs)
		now, fewer := g.refs()
		if len(logs) != 1002 || len(fewer) != 2 {
			g.Fatalf("there were %d logs, and are %d", len(logs), len(fewer))
		}
		g.update(now, returns...)
		g.hasRefs(before.Targets, logs)
		if now, _ := g.refs(); !maps.Equal(now.Peeled, before.Peeled) || strings.Contains(g.Name(), "reftable") && len(now.Peeled) != 1 {
			g.Errorf("the tags peel to %q, and did to %q", now.Peeled, before.Peeled)
		}
		if got := g.run("git gc -q; git describe"); got != "v1\n" {
			g.Errorf("git describes the commit as %q", got)
		}
		g.hasRefs(before.Targets, logs)
		g.isSound(recent)
	})
}

func TestRefsOfALinkedWorkTree(t *testing.T) {
	eachRefFormat(t, func(g realGit, recent bool) {
		ids := strings.Fields(g.run("git rev-parse HEAD HEAD~"))
		g.run("git worktree add -q w; cd w; git update-ref refs/bisect/bad HEAD; git reset -q --hard HEAD~2; git cherry-pick main >/dev/null 2>&1 || true")
		g.root, g.gitDir = g.root+"/w", g.gitDir+"/worktrees/w"
		s, logs := g.refs()
		got := maps.Clone(s.Targets)
		delete(got, "AUTO_MERGE")
		if want := map[string]string{"HEAD": "ref: refs/heads/w", "ORIG_HEAD": ids[0], "CHERRY_PICK_HEAD": ids[0], "refs/bisect/bad": ids[0]}; !maps.Equal(got, want) {
			g.Fatalf("got %q; want %q", got, want)
		}
		moved := LogEntry{Old: ids[0], New: ids[1], Who: someLog.Who, Time: 5, Message: "moved"}
		g.update(s, RefUpdate{Name: "HEAD", Target: ids[1], Log: append(logs["HEAD"], moved)}, RefUpdate{Name: "CHERRY_PICK_HEAD"}, RefUpdate{Name: "refs/bisect/bad"})
		script := "git rev-parse HEAD; git reflog -1 --format=%gs; git for-each-ref refs/bisect; git rev-parse -q --verify CHERRY_PICK_HEAD || git -C .. symbolic-ref HEAD"
		if got := g.run(script); got != ids[1]+"\nmoved\nrefs/heads/main\n" {
			g.Errorf("got %q", got)
		}
		g.isSound(recent)
	})
}

func TestRefsAreTheSameInBothFormats(t *testing.T) {
	g := newRealGit(t, true, "--ref-format=files")
	g.run("echo 1 >f; git add f; git commit -qm 1; git update-ref refs/heads/quiet HEAD; git tag -am a v1; echo 2 >f; git stash -q")
	files, fileLogs := g.refs()
	g.run("git refs migrate --ref-format=reftable")
	tables, tableLogs := g.refs()
	if !maps.Equal(files.Targets, tables.Targets) || !reflect.DeepEqual(fileLogs, tableLogs) || fileLogs["HEAD"][0].Zone != -330 {
		t.Errorf("files have\n%q %v, and tables\n%q %v", files.Targets, fileLogs, tables.Targets, tableLogs)
	}
	// A message that git would have cut must not keep it from compacting the tables.
	long := tableLogs["refs/stash"]
	long[0].Message = strings.Repeat("long ", 2000)
	g.update(tables, RefUpdate{Name: "refs/stash", Target: tables.Targets["refs/stash"], Log: long})
	g.run("git pack-refs --all; git stash pop")
}

func TestRefsOfAnUnbornRepository(t *testing.T) {
	for _, format := range []string{"files", "reftable"} {
		g := newRealGit(t, true, "--object-format=sha256 --ref-format="+format)
		id := strings.TrimSpace(g.run("git commit-tree -m 1 $(git write-tree)"))
		s, _ := g.refs()
		if _, err := s.Update([]RefUpdate{{Name: "refs/heads/a", Target: id}, {Name: "refs/heads/b", Target: someID}}); !errors.Is(err, errMixedHashes) {
			t.Errorf("%s: got %v", format, err)
		}
		g.update(s, RefUpdate{Name: "refs/heads/main", Target: id})
		g.hasRefs(map[string]string{"HEAD": "ref: refs/heads/main", "refs/heads/main": id}, nil)
	}
}

func TestDamagedRefStorage(t *testing.T) {
	table := read(t, "testdata/main.ref")
	files := memory{"HEAD": []byte("ref: refs/heads/main\n"), packedRefs: []byte(someID + " refs/heads/main\n")}
	for name, m := range map[string]memory{
		"no HEAD":            files.with([]FileUpdate{{Name: "HEAD"}}),
		"garbage in HEAD":    files.with([]FileUpdate{{"HEAD", []byte("garbage")}}),
		"malformed line":     files.with([]FileUpdate{{packedRefs, []byte("garbage\n")}}),
		"unterminated line":  files.with([]FileUpdate{{packedRefs, []byte(someID + " refs/heads/ma")}}),
		"stray peeled line":  files.with([]FileUpdate{{packedRefs, []byte("^" + someID + "\n")}}),
		"no list":            oneTable(table).with([]FileUpdate{{Name: tablesList}}),
		"empty list":         oneTable(table).with([]FileUpdate{{tablesList, []byte{}}}),
		"no table":           oneTable(table).with([]FileUpdate{{Name: "reftable/a"}}),
		"garbage over stub":  oneTable(table).with([]FileUpdate{{"HEAD", []byte("garbage")}}),
		"truncated table":    oneTable(table[:len(table)-1]),
		"wrong table footer": oneTable(append(slices.Clone(table[:len(table)-1]), ^table[len(table)-1])),
	} {
		if _, err := ReadRefStore(m); err == nil {
			t.Errorf("%s: got no error", name)
		}
	}
	s, err := ReadRefStore(files.with([]FileUpdate{
		{"refs/heads/main", []byte("garbage")}, {"refs/heads/empty", []byte{}}, {"refs/heads/a.lock", []byte(otherID)},
		{"FETCH_HEAD", []byte(otherID)}, {"MERGE_HEAD", []byte(otherID)}, {"refs/heads/d/e", []byte(strings.ToUpper(otherID) + "\r\n")},
	}))
	if want := map[string]string{"HEAD": "ref: refs/heads/main", "refs/heads/main": someID, "refs/heads/d/e": otherID}; err != nil ||
		!maps.Equal(s.Targets, want) || !slices.Equal(s.Broken, []string{"refs/heads/empty", "refs/heads/main"}) {
		t.Fatalf("got %v, %v", s, err)
	}
	for name, want := range map[string]string{"refs/heads/d": "refs/heads/d/e", "refs/heads/empty/x": "refs/heads/empty", "refs/heads/main": "", "refs/heads/mai": ""} {
		if got := s.InTheWay(name); got != want {
			t.Errorf("%q is in the way of %s; want %q", got, name, want)
		}
	}
	twoLines := someLog
	twoLines.Message = "a\nb"
	for _, u := range []RefUpdate{
		{Name: "HEAD"}, {Name: "HEAD", Target: "ref: ORIG_HEAD"}, {Name: "config", Target: someID}, {Name: "refs/../config"}, {Name: "MERGE_HEAD", Target: someID},
		{Name: "refs/heads/d", Target: someID}, {Name: "refs/x", Target: "garbage"}, {Name: "refs/x", Target: strings.Repeat("a", 64)},
		{Name: "refs/x", Target: someID, Log: []LogEntry{twoLines}},
	} {
		if files, err := s.Update([]RefUpdate{u}); err == nil {
			t.Errorf("%v gave %q", u, files)
		}
	}
}

// Each record repeats the whole name before it, in a few bytes.
func TestATableCannotFillTheMemory(t *testing.T) {
	const nameSize = 1 << 20
	refs := RefUpdate{Name: strings.Repeat("x", nameSize)}.record()
	for range 1000 {
		refs = append(appendNumber(refs, nameSize), deletion, 0)
	}
	model, _ := parseTable(read(t, "testdata/main.ref"))
	table, err := model.sibling(1, 1, refs, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := ReadRefStore(oneTable(table)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestRefNamesAgreeWithGit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	g := newRealGit(t, false, "")
	var script, want string
	for range 300 {
		name := "refs/" + several(r, 5, "a", "a", "b", "é", "/", "/", ".", ".lock", "@", "{", "-", pick(r, " ", "~", "^", ":", "?", "*", "[", `\`, "\x7f", "\t", "]"))
		script += "git check-ref-format '" + name + "' && echo t || echo f\n"
		want += fmt.Sprint(ValidRefName(name))[:1] + "\n"
	}
	if got := g.run(script); got != want {
		t.Errorf("git answers %q, and not %q, to\n%s", got, want, script)
	}
}

func TestIsRefFile(t *testing.T) {
	for name, want := range map[string]bool{
		"HEAD": true, "ORIG_HEAD": true, "AUTO_MERGE": true, packedRefs: true, "refs/heads/a": true, "logs/HEAD": true, tablesList: true,
		"FETCH_HEAD": false, "MERGE_HEAD": false, "BISECT_LOG": false, "index": false, "worktrees/w/HEAD": false, "rebase-merge/ORIG_HEAD": false,
	} {
		if IsRefFile(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
