package e2e

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestTwoHundredCommandsAtOnce(t *testing.T) {
	harness.OnePass(t)
	harness.EachMode(t, func(w *harness.Workspace) {
		s := w.Start()
		s.Allow(w.Outside).OK()
		// Each command waits until all have started.
		s.Floor(`mkfifo gate; exec 9<>gate
			for i in {1..200}; do
				nd7-exec -c ": > ~/outside/$i; { : > ~/escaped; } 2>/dev/null; read -u 9; exit $i" & pids[i]=$!
			done
			until [ $(ls ~/outside | wc -l) = 200 ]; do sleep 0.05; done
			printf '\n%.0s' {1..200} >&9
			for i in {1..200}; do wait ${pids[i]}; [ $? = $i ] || echo "$i had the wrong status"; done`).OK().Prints("")
		w.Absent("~/escaped")
	})
}

func TestTwentySessionsAtOnce(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Sh(`mkdir ~/outside/{1..20}
		for i in {1..20}; do
			nd7 run --quiet bash -c ": > ready$i; until [ -e go ]; do sleep 0.1; done; nd7-exec -c 'touch ~/outside/{1..20}/$i'" 2>/dev/null & pids[i]=$!
		done
		for i in {1..20}; do
			until [ -e ready$i ]; do kill -0 ${pids[i]} || break; sleep 0.05; done
			nd7 allow --session ${pids[i]} ~/outside/$i
		done
		touch go; wait`).OK()
	w.Sh(`cd ~/outside; ls */* | awk -F/ '{ n[$1 == $2]++ } END { print n[1] + 0, n[0] + 0 }'; ls ~/.nd7/sessions`).Prints("20 0\n")
}

func TestNoConcurrentGrantIsLost(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	s := w.Start()
	var wg sync.WaitGroup
	for i := range 100 {
		dir := w.Mkdir(fmt.Sprint("~/outside/", i))
		wg.Go(func() { s.Allow(dir).OK() })
	}
	wg.Wait()
	s.Command("touch ~/outside/{0..99}/a").OK()
	s.Command("touch ~/outside/a").Refused()
}

func TestAThousandGrants(t *testing.T) {
	harness.OnePass(t)
	harness.EachMode(t, func(w *harness.Workspace) {
		var dirs []string
		for i := range policy.MaxGrants + 1 {
			dirs = append(dirs, w.Mkdir(fmt.Sprint("~/outside/", i)))
		}
		s := w.Start()
		s.Allow(dirs[:1000]...).OK()
		s.Allow(dirs[1000:]...).Fails(1, "at most 2000 live grants")
		s.Command("touch ~/outside/{0..999}/a").OK()
		s.Command("touch ~/outside/1000/a").Refused()
		s.Revoke(dirs[500]).OK()
		s.Command("touch ~/outside/500/b").Refused()
	})
}

func TestCommandsLeaveNothingOpen(t *testing.T) {
	harness.NeedRoot(t) // to look into the broker
	w := newWorkspace(t)
	s := w.Start()
	count := func() int {
		entries, err := os.ReadDir("/proc/" + s.Broker() + "/fd")
		w.Must(err)
		return len(entries)
	}
	s.Floor("nd7-exec -c true").OK() // The first command makes the namespace that all share.
	before := count()
	s.Floor("for i in {1..100}; do nd7-exec -c 'sleep 0.01 &'; done").OK()
	w.Eventually("the broker has let go of each command", func() bool { return count() <= before })
}
