package git

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func eachIndexFormat(t *testing.T, test func(g realGit)) {
	for name, c := range map[string]struct {
		recent          bool
		options, config string
	}{
		"plain":               {false, "", "true"},
		"version 4":           {false, "", "git config index.version 4; git config index.threads 2"},
		"split":               {false, "", "git config core.splitIndex true; git config splitIndex.maxPercentChange 100"},
		"split 4 sha256":      {true, "--object-format=sha256", "git config core.splitIndex true; git config index.version 4"},
		"no checksum":         {true, "", "git config feature.manyFiles true"},
		"no checksum, sha256": {true, "--object-format=sha256", "git config index.skipHash true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newRealGit(t, c.recent, c.options)
			g.run(c.config)
			test(g)
		})
	}
}

func (g realGit) index() *Index {
	g.Helper()
	x, err := ReadIndex(g.snapshot())
	g.check(err)
	return x
}

func (g realGit) stage(changes map[string]IndexEntry) {
	g.Helper()
	data, err := g.index().With(changes)
	g.check(err)
	g.apply(FileUpdate{"index", data})
}

// changesTo returns what leads from one index to another.
func changesTo(to, from *Index) map[string]IndexEntry {
	changes := map[string]IndexEntry{}
	to.Diff(from, func(name string, mine, _ IndexEntry) { changes[name] = mine })
	return changes
}

const listIndex = "git -c core.quotePath=false ls-files --sparse -s -t -v"

// listed is what listIndex prints.
func listed(x *Index) string {
	var out strings.Builder
	x.Diff(&Index{}, func(name string, e, _ IndexEntry) {
		for stage, s := range e {
			tag := "H"
			if stage > 0 {
				tag = "M"
			} else if s.extendedFlags&skipWorktree != 0 {
				tag = "S"
			}
			if s.flags != 0 {
				tag = strings.ToLower(tag)
			}
			if s.ID != "" {
				fmt.Fprintf(&out, "%s %06o %s %d\t%s\n", tag, s.Mode, s.ID, stage, name)
			}
		}
	})
	return out.String()
}

func (g realGit) hasIndex(x *Index) {
	g.Helper()
	if got, want := g.run(listIndex), listed(x); got != want {
		g.Fatalf("git lists\n%s\nand not\n%s", got, want)
	}
}

// Git and With take turns. Each rewrite returns to an earlier index, which git must then see as it did at the time.
func TestIndexAgreesWithGit(t *testing.T) {
	eachIndexFormat(t, func(g realGit) {
		r := rand.New(rand.NewPCG(2, uint64(len(g.Name()))))
		g.run("mkdir many; (cd many; touch $(seq 200)); git add .; git commit -qm 1")
		const describe = "git diff --cached --raw --no-abbrev --no-renames" // This leaves out what is only intended to be added.
		var indexes []*Index
		var descriptions []string
		for round := range 10 {
			for step := range 6 {
				name := pick(r, "a", "a/b", "a.b", "ü", "many/7", "many/150", "z/"+strings.Repeat("long", 50))
				_, _ = g.try(strings.NewReplacer("NAME", name, "WRITE", fmt.Sprintf("rm -rf %s; mkdir -p $(dirname %[1]s); echo %d.%d >%[1]s", name, round, step)).Replace(pick(r,
					"WRITE; git add NAME", "WRITE; git add NAME", "WRITE; chmod +x NAME; git add NAME", "WRITE; ln -sf x NAME; git add NAME", "WRITE; git add -N NAME",
					"git rm -rqf --cached NAME", "git rm -qf --cached 'many/1*'", "git update-index --skip-worktree NAME", "git update-index --assume-unchanged NAME",
					"git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),NAME", "touch many/*; git status", "git reset -q",
					`id=$(git rev-parse HEAD:many/2); git update-index --force-remove NAME; printf "100644 $id 1\tNAME\n100755 $id 3\tNAME\n" | git update-index --index-info`,
				))) // Git refuses some, which is as good a step as any.
			}
			now := g.index()
			g.hasIndex(now)
			var tracked string
			g.check(At(g.root).Tracked(func(name string) { tracked += name + "\x00" }))
			if want := g.run("git ls-files -z"); tracked != want {
				g.Fatalf("tracked are %q; want %q", tracked, want)
			}
			indexes, descriptions = append(indexes, now), append(descriptions, g.run(describe))
			then := r.IntN(len(indexes))
			g.stage(changesTo(indexes[then], now))
			g.hasIndex(indexes[then])
			if got := g.run(describe); got != descriptions[then] {
				g.Fatalf("staged is\n%s\nand was\n%s", got, descriptions[then])
			}
			g.fsck()
		}
	})
}

// The file racy changes with no trace in its stat data, which git knows only because it is no older than the index.
func TestRewrittenIndexHidesNoChange(t *testing.T) {
	eachIndexFormat(t, func(g realGit) {
		g.run(`git config core.trustctime false; for f in clean racy restaged returned; do echo old >$f; done
			touch -t 202001010000 clean restaged returned; touch -t 202101010000 racy; git add .; git commit -qm 1`)
		before := g.index()
		g.run(`echo new >restaged; touch -t 202001020000 restaged; git add restaged; git rm -q --cached returned
			echo new >racy; touch -t 202101010000 racy .git/index`)
		const stat = "git ls-files --debug clean racy | grep -v flags"
		statBefore := g.run(stat)
		g.stage(changesTo(before, g.index()))
		if got := g.run(stat); got != statBefore {
			g.Errorf("the stat data is\n%s\nand was\n%s", got, statBefore)
		}
		if got := g.run("git status --porcelain"); got != " M racy\n M restaged\n" {
			g.Errorf("the status is %q", got)
		}
	})
}

func TestRewrittenIndexKeepsAMergeGoing(t *testing.T) {
	eachIndexFormat(t, func(g realGit) {
		g.run(`echo base >f; echo base >other; git add .; git commit -qm base; git checkout -qb side; echo theirs >f; git commit -qam theirs
			git checkout -q main; echo ours >f; git commit -qam ours; git merge side || true`)
		conflicted := g.index()
		g.run("git add f")
		g.stage(changesTo(conflicted, g.index()))
		g.stage(map[string]IndexEntry{"other": {}})
		if got := g.run("git status --porcelain -uno; git show :1:f :2:f :3:f"); got != "UU f\nD  other\nbase\nours\ntheirs\n" {
			g.Errorf("got %q", got)
		}
		if staged, err := At(g.root).Staged([]string{"f", "other"}); err != nil || len(staged) != 1 || !staged["f"].Conflicted {
			g.Errorf("got %v, %v", staged, err)
		}
		if got := g.run("git checkout -q --theirs f; git add f; git commit -qm merged; git ls-tree --name-only HEAD; git show HEAD:f"); got != "f\ntheirs\n" {
			g.Errorf("the merge has %q", got)
		}
	})
}

func TestDeletedIndexReturns(t *testing.T) {
	eachIndexFormat(t, func(g realGit) {
		g.run("echo 1 >f; git add f; git commit -qm 1; echo 2 >f; git add f")
		before := g.index()
		g.run("rm .git/index")
		g.stage(changesTo(before, g.index()))
		if got := g.run("git status --porcelain"); got != "M  f\n" {
			g.Errorf("the status is %q", got)
		}
		g.stage(map[string]IndexEntry{"f": {}})
		g.hasIndex(g.index())
		g.fsck()
	})
}

func TestSparseIndex(t *testing.T) {
	g := newRealGit(t, false, "")
	g.run("mkdir in out; echo 1 | tee in/f out/f; git add .; git commit -qm 1")
	full := g.index()
	g.run("git sparse-checkout set --cone --sparse-index in")
	sparse := g.index()
	g.run("echo 2 >in/f; git add in/f")
	g.stage(changesTo(sparse, g.index()))
	g.hasIndex(sparse)
	if got := g.run("git status --porcelain; git ls-files"); got != " M in/f\nin/f\nout/f\n" || sparse.Entry("out/")[0].Mode != 0o40000 {
		t.Errorf("got %q from\n%s", got, listed(sparse))
	}
	for _, name := range []string{"out/f", "out"} {
		if _, err := sparse.With(map[string]IndexEntry{name: full.Entry("out/f")}); err == nil || !strings.Contains(err.Error(), "directory") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	g.fsck()
}

func smallIndex(t testing.TB, version uint64, names ...string) []byte {
	changes := map[string]IndexEntry{}
	for _, name := range names {
		changes[name] = IndexEntry{{Mode: 0o100644, ID: someID}}
	}
	data, err := (&Index{version: version}).With(changes)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// withExtension leaves the checksum out, as index.skipHash does.
func withExtension(index []byte, signature, content string) []byte {
	size := crypto.SHA1.Size()
	return slices.Concat(index[:len(index)-size], appendFixed([]byte(signature), 4, uint64(len(content))), []byte(content), make([]byte, size))
}

func TestIndexRefusals(t *testing.T) {
	data := smallIndex(t, 2, "a", "a.b", "d/e")
	for name, damaged := range map[string][]byte{
		"empty":           {},
		"truncated":       data[:len(data)-1],
		"wrong checksum":  bytes.Replace(data, []byte("a.b"), []byte("a.c"), 1),
		"wrong order":     withExtension(bytes.Replace(data, []byte("a.b"), []byte("z.b"), 1), "NONE", ""),
		"merged and not":  withExtension(bytes.Replace(smallIndex(t, 2, "a", "b"), []byte("\x00\x01b"), []byte("\x10\x01a"), 1), "NONE", ""),
		"no shared index": withExtension(data, "link", strings.Repeat("x", 20)),
	} {
		if _, err := ReadIndex(memory{"index": damaged}); err == nil {
			t.Errorf("%s: got no error", name)
		}
	}
	x, err := ReadIndex(memory{"index": withExtension(data, "NONE", "optional")})
	if same, _ := x.With(nil); err != nil || !bytes.Equal(same, data) {
		t.Fatalf("got %q, %v", same, err)
	}
	for _, name := range []string{"a/b", "d", "d/e/f", "../x", ".GIT/config", "x/", "", "x\x00"} {
		if _, err := x.With(map[string]IndexEntry{name: x.Entry("a")}); err == nil {
			t.Errorf("%q was added", name)
		}
	}
	if _, err := x.With(map[string]IndexEntry{"x": {{Mode: 0o100644, ID: strings.Repeat("a", 64)}}}); !errors.Is(err, errMixedHashes) {
		t.Errorf("got %v", err)
	}
	if x, err = ReadIndex(memory{"index": withExtension(data, "must", "")}); err != nil {
		t.Fatal(err)
	}
	if _, err := x.With(nil); err == nil || !strings.Contains(err.Error(), `"must"`) {
		t.Errorf("got %v", err)
	}
}

func FuzzIndex(f *testing.F) {
	sharedID := strings.Repeat("x", 20)
	firstBit := "\x00\x00\x00\x01\x00\x00\x00\x02" + "\x00\x00\x00\x02\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00"
	for _, version := range []uint64{2, 4} {
		shared := withExtension(smallIndex(f, version, "a", "ab", "c/d"), "TREE", "")
		f.Add(shared, []byte{})
		f.Add(withExtension(smallIndex(f, version, "b"), "link", sharedID+firstBit), shared)
	}
	f.Fuzz(func(t *testing.T, index, shared []byte) {
		m := memory{"index": index, fmt.Sprintf("sharedindex.%x", sharedID): shared}
		_, _ = indexReader{hash: crypto.SHA1, read: m.Read}.merged(index)
		before, err := ReadIndex(m)
		if err != nil {
			return
		}
		changes := map[string]IndexEntry{"a": {}, "new": before.Entry("a")}
		data, err := before.With(changes)
		if err != nil {
			return
		}
		after, err := ReadIndex(memory{"index": data})
		if err != nil {
			t.Fatal(err)
		}
		maps.DeleteFunc(changes, func(name string, e IndexEntry) bool { return before.Entry(name) == e })
		if got := changesTo(after, before); !maps.Equal(got, changes) {
			t.Errorf("the changes are %v; want %v", got, changes)
		}
	})
}

func BenchmarkLargeIndex(b *testing.B) {
	names := make([]string, 500_000)
	for i := range names {
		names[i] = fmt.Sprintf("packages/number-%d/source/file-%d.go", i/100, i)
	}
	m := memory{"index": smallIndex(b, 2, names...)}
	x, _ := ReadIndex(m)
	other, _ := ReadIndex(memory{"index": smallIndex(b, 2, names[1:]...)})
	for name, step := range map[string]func(){
		"read": func() { _, _ = ReadIndex(m) },
		"diff": func() { changesTo(x, other) },
		"with": func() { _, _ = x.With(map[string]IndexEntry{names[7]: {}}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}
