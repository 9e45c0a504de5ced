package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// extract writes what a checkpoint holds into a new fixture's project, and reports whether that is everything.
func (f *fixture) extract(c *Checkpoint) (to *fixture, whole bool) {
	s := f.open()
	defer s.Close()
	to, whole = newFixture(f.t), true
	var write func(e *Entry, path string)
	write = func(e *Entry, path string) {
		whole = whole && !e.skipped()
		if e.holds(File) {
			data, err := s.objects.Read(e.content())
			must(f.t, errors.Join(err, os.WriteFile(path, data, 0o600)))
		}
		if e.holds(Directory) {
			t, err := s.readTree(e)
			must(f.t, errors.Join(err, os.MkdirAll(path, 0o700)))
			for i := range t {
				write(&t[i], filepath.Join(path, t[i].Name))
			}
		}
	}
	write(c.Roots[0].entry(), to.project)
	return to, whole
}

// during takes checkpoints while a script runs, from when it has printed a line.
func (f *fixture) during(script string, count int) (taken []*Checkpoint) {
	cmd := f.shellCommand(script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := cmd.StdoutPipe()
	must(f.t, errors.Join(err, cmd.Start()))
	defer func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It may have ended, which the next line finds.
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			f.t.Errorf("the script has ended early: %v", err)
		}
	}()
	_, err = bufio.NewReader(out).ReadString('\n')
	must(f.t, err)
	for range count {
		taken = append(taken, f.take("s", Command, nil))
		time.Sleep(5 * time.Millisecond)
	}
	return taken
}

// sqliteWriter moves amounts between rows all over a database, so that their sum stays 0.
const sqliteWriter = `exec python3 -c '
import random, sqlite3, time
db = sqlite3.connect("app.db", isolation_level=None)
db.executescript("""pragma journal_mode=%s; pragma synchronous=off; pragma wal_autocheckpoint=100; pragma cache_size=5;
create table t(id integer primary key, amount, pad); create index padding on t(pad);
with recursive n(i) as (select 1 union all select i+1 from n where i<4000) insert into t select i, 0, randomblob(200) from n""")
print(flush=True)
while True:
    db.execute("begin")
    for amount in [1, -1] * 10:
        db.execute("update t set amount=amount+?, pad=randomblob(200) where id=?", (amount, random.randint(1, 4000)))
    db.execute("commit")
    time.sleep(%g)
'`

const sqliteCheck = `import sqlite3, sys
for dir in sys.argv[1:]:
    db = sqlite3.connect(dir + "/app.db")
    print(*db.execute("pragma integrity_check").fetchone(), *db.execute("select sum(amount), count(*) from t").fetchone())`

func TestACopyOfABusyDatabaseIsSoundOrTorn(t *testing.T) {
	if exec.Command("python3", "-c", "import sqlite3").Run() != nil {
		t.Skip("python3 with its sqlite3 module is missing")
	}
	const count = 6
	for _, mode := range []string{"wal", "delete"} {
		for _, pause := range []float64{0.001, 0.05} {
			t.Run(fmt.Sprint(mode, pause), func(t *testing.T) {
				f := newFixture(t)
				var copies []string
				for _, c := range f.during(fmt.Sprintf(sqliteWriter, mode, pause), count) {
					if to, whole := f.extract(c); whole {
						copies = append(copies, to.project)
					} else if to.shell("ls") != "" || c.Skips[0].Reason != Torn.String() {
						t.Errorf("it holds %s, and lacks %v", to.shell("ls"), c.Skips)
					}
				}
				t.Logf("%d of %d are held", len(copies), count)
				out, err := exec.Command("python3", append([]string{"-c", sqliteCheck}, copies...)...).CombinedOutput()
				if string(out) != strings.Repeat("ok 0 4000\n", len(copies)) || err != nil || (pause > 0.01 && len(copies) <= count/2) {
					t.Errorf("of %d copies: %v\n%s", len(copies), err, out)
				}
			})
		}
	}
}

// whileWriting takes checkpoints while a function is called over and over.
func (f *fixture) whileWriting(count int, write func(i int)) (taken []*Checkpoint) {
	ctx, stop := context.WithCancel(f.t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	write(0)
	writer.Go(func() {
		for i := 1; ctx.Err() == nil; i++ {
			write(i)
		}
	})
	for range count {
		taken = append(taken, f.take("s", Command, nil))
	}
	return taken
}

func TestADatabasesDirectoryIsReadAsOne(t *testing.T) {
	f := newFixture(t)
	f.write("pg/PG_VERSION", "16")
	f.write("other", "text")
	var files []*os.File
	for _, name := range []string{"pg/base/table", "pg/wal/log"} {
		f.write(name, "")
		file, err := os.OpenFile(f.project+"/"+name, os.O_WRONLY, 0)
		must(t, err)
		defer file.Close()
		files = append(files, file)
	}
	taken := f.whileWriting(30, func(i int) {
		for _, file := range files {
			_, _ = file.WriteAt(fmt.Appendf(nil, "%12d", i), 0) // A failure shows below.
		}
		time.Sleep(time.Duration(i%8) * 30 * time.Microsecond)
	})
	quiet := f.take("s", End, nil)
	f.reasons(quiet, Held, "pg/base/table")
	for _, c := range append(taken, quiet) {
		f.reasons(c, Held, "other")
		to, whole := f.extract(c)
		if !whole {
			f.reasons(c, Torn, "pg")
		} else if ahead := to.shell("echo $(($(<pg/base/table) - $(<pg/wal/log)))"); ahead != "0\n" && ahead != "1\n" {
			t.Errorf("the table is ahead of the log by %s", ahead)
		}
	}
}

func TestALogThatOnlyGrowsIsHeld(t *testing.T) {
	f := newFixture(t)
	f.write("log", noise(3<<20))
	log, err := os.OpenFile(f.project+"/log", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	for _, c := range f.whileWriting(5, func(i int) { fmt.Fprintln(log, i) }) {
		f.reasons(c, Held, "log")
	}
}

func TestADatabaseThatHasGrownIsReadAgain(t *testing.T) {
	for content, want := range map[string]bool{"a line\n": true, sqliteHeader: false} {
		f := newFixture(t)
		f.write("file", content)
		c := f.take("s", Command, nil)
		store := f.open()
		entries, err := store.readTree(c.Roots[0].entry())
		store.Close()
		must(t, err)
		f.write("file", content+"more")
		d, err := safefile.OpenDir(f.project)
		must(t, err)
		if got := (&scanner{ctx: t.Context()}).isLog(d, entries.find("file")); got != want {
			t.Errorf("the earlier reading of %q stands: %v", content, got)
		}
		d.Close()
	}
}

func TestGitsWorkAtAnyMomentOfAScanLosesNoRefOrObject(t *testing.T) {
	flagsOf := fileflags.Of
	defer func() { fileflags.Of = flagsOf }()
	for _, format := range []string{"", "--ref-format=reftable"} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t)
			if f.shellCommand("git init -q --template= "+format).Run() != nil {
				t.Skip("a git with this format is missing")
			}
			const commit = "echo $RANDOM$RANDOM > file; git add file; git commit -qm more; "
			for moment, reached := 0, true; reached; moment += 3 + moment/4 {
				name := fmt.Sprint("b", moment)
				f.shell("git config core.logAllRefUpdates false; " + commit + "git branch " + name)
				left := moment
				fileflags.Of = func(st *unix.Stat_t) uint32 { // The scan calls this for each entry that it looks at.
					if left--; left == -1 {
						f.shell(commit + "git pack-refs --all; git repack -qad; " + commit)
					}
					return flagsOf(st)
				}
				c := f.takeWith(func(o *ScanOptions) { o.Background = true })
				fileflags.Of, reached = flagsOf, left < 0
				to, _ := f.extract(c)
				to.shell("git fsck --full --no-dangling; git rev-parse HEAD " + name)
			}
		})
	}
}
