package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// The benchmarks measure side by side, taking turns, and report medians.
// `make bench` runs each once.

func benchWorkspace(b *testing.B) *harness.Workspace {
	return harness.NewIn(b, harness.Work(fmt.Sprint(os.Getuid())))
}

// medians calls each of the measurements in turn, for some rounds.
func medians(rounds int, measurements ...func() float64) []float64 {
	all := make([][]float64, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			all[i] = append(all[i], measure())
		}
	}
	var middle []float64
	for _, values := range all {
		slices.Sort(values)
		middle = append(middle, values[len(values)/2])
	}
	return middle
}

// field returns a number from a file of /proc.
func field(w *harness.Workspace, file, name string) float64 {
	_, rest, _ := strings.Cut(w.Read(file), "\n"+name+":")
	var n float64
	_, err := fmt.Sscan(rest, &n)
	w.Must(err)
	return n
}

// timed returns a measurement: the median milliseconds of some runs of a program, whose input is a file.
func timed(do func(string) harness.Result, runs int, input string, program ...string) func() float64 {
	return harness.Number(do, helper(append([]string{"times", strconv.Itoa(runs), input}, program...)...))
}

// usedProject is a repository in a home that has some logins, so that the presets have files to hide.
func usedProject(b *testing.B) *harness.Workspace {
	w := benchWorkspace(b)
	for _, name := range []string{".netrc", ".npmrc", ".gnupg/key", ".config/gh/hosts.yml", ".bash_history", ".claude/settings.json", ".claude.json"} {
		w.Write("~/"+name, "{}")
	}
	w.Sh("git init -q").OK()
	return w
}

// minimalBubblewrap runs bash with a read-only root, a /dev, no network and ten binds.
func minimalBubblewrap(w *harness.Workspace) []string {
	w.Need("bwrap")
	args := []string{"bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net"}
	for i := range 10 {
		dir := w.Mkdir(fmt.Sprint("~/binds/", i))
		args = append(args, "--bind", dir, dir)
	}
	return append(args, "bash", "-c", "true")
}

// BenchmarkStart times a command, the hook and a whole session.
func BenchmarkStart(b *testing.B) {
	w := usedProject(b)
	minimal := minimalBubblewrap(w)
	s := w.Start()
	event := w.Write("event", `{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"true"}}`)
	const runs = 40
	m := medians(15,
		timed(w.Sh, runs, os.DevNull, "bash", "-c", "true"),
		timed(w.Sh, runs, os.DevNull, minimal...),
		timed(s.Floor, runs, os.DevNull, "nd7-exec", "-c", "true"),
		timed(s.Floor, runs, event, "nd7", "hook", "--exit", w.Bin+"/nd7-exec"),
		timed(w.Sh, runs, os.DevNull, "nd7", "run", "--", "true"))
	for i, name := range []string{"bash", "bwrap", "command", "hook", "session"} {
		b.ReportMetric(m[i], name+"-ms")
	}
	b.ReportMetric(m[2]/m[1], "command/bwrap")
	b.ReportMetric(m[3]/m[0], "hook/bash")
	b.ReportMetric(m[4]/m[1], "session/bwrap")
}

// BenchmarkIdle counts how often any thread of nd7 run or its broker runs, in an agent's session
// on a terminal, with checkpoints and private copies, once that has had nothing to do for a while.
func BenchmarkIdle(b *testing.B) {
	w := usedProject(b)
	w.StartFakeAgent("")
	sessions, err := os.ReadDir(w.Path("~/.nd7/sessions"))
	w.Must(err)
	s := &harness.Session{Workspace: w, PID: sessions[0].Name()}
	pids := []string{s.PID, s.Broker()}
	switches := func() (n float64) {
		for _, pid := range pids {
			threads, err := filepath.Glob("/proc/" + pid + "/task/*/status")
			w.Must(err)
			for _, status := range threads {
				n += field(w, status, "voluntary_ctxt_switches")
			}
		}
		return n
	}
	const settle, period = 5 * time.Second, 30 * time.Second
	time.Sleep(settle)
	before := switches()
	time.Sleep(period)
	b.ReportMetric((switches()-before)/period.Seconds(), "wakes/s")
}

// BenchmarkFrontEnd times one command as an agent starts it: through the front end, and without nd7.
func BenchmarkFrontEnd(b *testing.B) {
	w := usedProject(b)
	s, frontEnd := w.StartWithFrontEnd()
	s.Allow(w.Outside).OK()
	s.Floor(frontEnd + " -c 'touch ~/outside/routed'").OK()
	const runs = 40
	m := medians(15,
		timed(w.Sh, runs, os.DevNull, "bash", "-c", "true"),
		timed(s.Floor, runs, os.DevNull, "nd7-exec", "-c", "true"),
		timed(s.Floor, runs, os.DevNull, frontEnd, "-c", "true"))
	for i, name := range []string{"bash", "exec", "front-end"} {
		b.ReportMetric(m[i], name+"-ms")
	}
}

// BenchmarkCommand compares a command in a plain session with one in sessions that guard much more.
func BenchmarkCommand(b *testing.B) {
	const runs = 40
	command := func(s *harness.Session) func() float64 {
		return timed(s.Floor, runs, os.DevNull, "nd7-exec", "-c", "true")
	}
	plain := usedProject(b)

	worktrees := usedProject(b)
	worktrees.Sh("git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first && for i in $(seq 300); do git worktree add -q trees/$i; done").OK()

	granted := usedProject(b).Start()
	var dirs []string
	for i := range 200 {
		dirs = append(dirs, granted.Mkdir(fmt.Sprint("~/grants/", i)))
	}
	granted.Allow(dirs...).OK()

	// One command is timed after each save, and compared with one command after no save.
	busy := usedProject(b).Start()
	busy.Floor("for i in $(seq 100); do nd7-exec -c 'sleep 3000 >/dev/null 2>&1 &'; done").OK()
	single := func(s *harness.Session, before string) func() float64 {
		return func() float64 {
			return medians(runs/4, func() float64 {
				s.Sh(before).OK()
				return timed(s.Floor, 1, os.DevNull, "nd7-exec", "-c", "true")()
			})[0]
		}
	}
	s := plain.Start()
	m := medians(15, command(s), command(worktrees.Start()), command(granted),
		single(s, "true"), single(busy, "git config a.b $RANDOM; echo x > ~/new; mv ~/new ~/.netrc"))
	b.ReportMetric(m[0], "plain-ms")
	b.ReportMetric(m[1]/m[0], "worktrees/plain")
	b.ReportMetric(m[2]/m[0], "grants/plain")
	b.ReportMetric(m[4]/m[3], "saved/plain")
}

// largeProject is a repository with some copies of Go's source tree.
func largeProject(b *testing.B, copies int) *harness.Workspace {
	w := usedProject(b)
	w.Need("go")
	for i := range copies {
		w.Sh(fmt.Sprintf(`cp -rL --no-preserve=mode "$(go env GOROOT)/src" copy%d && git add -A`, i)).OK()
	}
	w.Sh(`git -c user.name=n -c user.email=n@example.com -c gc.auto=0 commit -qm all && sleep 1 && git status && sync`).OK()
	b.ReportMetric(harness.Number(w.Sh, "git ls-files | wc -l")(), "files")
	return w
}

// BenchmarkLargeTree works on four copies of Go's own source.
func BenchmarkLargeTree(b *testing.B) {
	w, small := largeProject(b, 4), usedProject(b)
	s := w.Start()
	side := func(name string, rounds, runs int, program ...string) {
		m := medians(rounds, timed(w.Sh, runs, os.DevNull, program...), timed(s.Command, runs, os.DevNull, program...))
		b.ReportMetric(m[0], name+"-ms")
		b.ReportMetric(100*(m[1]/m[0]-1), name+"-added-%")
	}
	side("status", 31, 5, "git", "status")
	side("build", 9, 1, "go", "build", "-a", "encoding/json")
	m := medians(15, timed(small.Sh, 20, os.DevNull, "nd7", "run", "true"), timed(w.Sh, 20, os.DevNull, "nd7", "run", "true"))
	b.ReportMetric(m[1]/m[0], "start-large/empty")
}

// footprint is what nd7 run and its broker hold. Pss counts the pages that they share once.
func footprint(s *harness.Session) (mib, descriptors, mountPoints float64) {
	for _, pid := range []string{s.PID, s.Broker()} {
		entries, err := os.ReadDir("/proc/" + pid + "/fd")
		s.Must(err)
		descriptors += float64(len(entries))
		mib += field(s.Workspace, "/proc/"+pid+"/smaps_rollup", "Pss") / 1024
	}
	return mib, descriptors, float64(strings.Count(s.Read("/proc/"+s.Broker()+"/mountinfo")+s.Floor("cat /proc/self/mountinfo").Out, "\n"))
}

func BenchmarkFootprint(b *testing.B) {
	w := usedProject(b)
	w.OwnBinaries("~/bin")
	s := w.Start()
	for _, step := range []struct {
		name     string
		commands int
	}{{"idle", 0}, {"1k", 1000}, {"11k", 10_000}} {
		s.Floor(fmt.Sprintf("for ((i = 0; i < %d; i++)); do nd7-exec -c true || exit; done; sleep 1", step.commands)).OK()
		mib, descriptors, mountPoints := footprint(s)
		b.ReportMetric(mib, step.name+"-MiB")
		b.ReportMetric(descriptors, step.name+"-fds")
		b.ReportMetric(mountPoints, step.name+"-mounts")
	}
}

// BenchmarkLargeHome compares a session in a small home with one in a home of 20,000 entries and 20,000 nested ones, and times a live grant to read.
func BenchmarkLargeHome(b *testing.B) {
	small, large := usedProject(b), usedProject(b)
	large.Sh(`cd; seq 10000 | xargs mkdir; seq -f %g.txt 10000 | xargs touch; seq -f %g/file 10000 | xargs touch
		cd .config; seq 10000 | xargs touch; sync`).OK()
	start := func(w *harness.Workspace, flags ...string) func() float64 {
		return timed(w.Sh, 10, os.DevNull, slices.Concat([]string{"nd7", "run", "--quiet"}, flags, []string{"true"})...)
	}
	m := medians(15, start(small), start(large), start(small, "--without=claude"), start(large, "--without=claude"), start(small, "--without=home"))
	b.ReportMetric(m[0], "small-ms")
	b.ReportMetric(m[1]/m[0], "large/small")
	b.ReportMetric(m[3]/m[2], "large/small-without-claude")
	b.ReportMetric(m[0]/m[4], "closed/open")

	s := large.Start()
	b.ReportMetric(medians(15, func() float64 {
		defer s.Revoke("--read", "~/1")
		return timed(s.Sh, 1, os.DevNull, "nd7", "allow", "--read", large.Path("~/1"))()
	})[0], "grant-ms")
}

// BenchmarkRepositories times a start, and the hook after a command, beside a large node_modules and beside many repositories.
func BenchmarkRepositories(b *testing.B) {
	const clones = "git init -q first; mkdir all; for i in $(seq %d); do cp -R first all/$i; done; rm -rf first"
	for name, script := range map[string]string{
		"plain":        "true",
		"20000-dirs":   "mkdir node_modules; cd node_modules; mkdir -p first/{a/{d,e,f},b/{g,h/i},c}; find first -type d -exec touch {}/{1..5}.js ';'; seq 1999 | xargs -n1 cp -Rl first",
		"32-protected": fmt.Sprintf(clones, 32),
		"300-compared": "echo all > .gitignore; " + fmt.Sprintf(clones, 300),
	} {
		w := usedProject(b)
		w.Sh(script + "; sync").OK()
		event := w.Write("event.json", `{"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "true"}}`)
		b.ReportMetric(medians(5, timed(w.Sh, 5, os.DevNull, "nd7", "run", "--quiet", "true"))[0], name+"-session-ms")
		s, _ := w.StartWithFrontEnd()
		b.ReportMetric(medians(5, timed(s.Floor, 10, event, "nd7", "hook"))[0], name+"-hook-ms")
		s.End()
	}
}
