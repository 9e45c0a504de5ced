package bench

import (
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/install"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/workspace"
	"github.com/nd7-dev/nd7/pkg/internal/workspace/replica"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// BenchmarkWorkspace compares making a workspace, and its copy alone, with cp -a, which clones where it can.
func BenchmarkWorkspace(b *testing.B) {
	large := largeProject(b, 4)
	b.Run("plain", func(b *testing.B) {
		w := benchWorkspace(b)
		w.Sh("cp -a " + large.Project + "/. .").OK()
		measureWorkspace(b, w)
	})
	b.Run("clones", func(b *testing.B) {
		harness.NeedRoot(b)
		w := benchWorkspace(b)
		w.Need("mkfs.xfs")
		w.Sh("truncate -s 8G ~/image && mkfs.xfs -q ~/image").OK()
		w.MountAt("~/volume", "-o loop ~/image")
		w = harness.NewIn(b, w.Path("~/volume"))
		w.Sh("cp -a " + large.Project + "/. .").OK()
		measureWorkspace(b, w)
	})
}

// measureWorkspace removes no copy between the rounds, since ext4 is slow to use an inode that has just been freed.
func measureWorkspace(b *testing.B, w *harness.Workspace) {
	store := workspace.Store{Installation: install.Installation{Machine: compile.Machine{System: policy.Linux, Home: w.Home, AccountHome: w.Home}}}
	making := func(do func(name string)) func() float64 {
		return func() float64 {
			w.Sh("sync -f .").OK()
			began := time.Now()
			do(rand.Text())
			return time.Since(began).Seconds() * 1e3
		}
	}
	var last string
	m := medians(3,
		making(func(name string) { w.Sh("cp -a . ~/" + name).OK() }),
		making(func(name string) {
			_, err := replica.Make(b.Context(), w.Project, w.Path("~/"+name), new(replica.Progress))
			w.Must(err)
		}),
		making(func(name string) {
			made, err := store.Enter(b.Context(), w.Project, name, workspace.MakeOptions{Quiet: true})
			w.Must(err)
			last = made.Dir
			made.Close()
		}))
	b.ReportMetric(m[0], "cp-ms")
	b.ReportMetric(m[1]/m[0], "copy/cp")
	b.ReportMetric(m[2]/m[0], "workspace/cp")
	status := timed(w.Sh, 1, os.DevNull, "git", "-C", last, "status")
	b.ReportMetric(status(), "first-status-ms")
	b.ReportMetric(status(), "second-status-ms")
}
