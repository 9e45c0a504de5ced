// Package harness runs the end-to-end tests: real binaries against the real
// kernel, in scratch homes. Started as root, it runs them all twice, as root and
// as another user.
package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
)

const (
	workVar  = "ND7_HARNESS_WORK"
	phaseVar = "ND7_HARNESS_PHASE"
	repoVar  = "ND7_HARNESS_REPO"
	otherUID = 4242
)

// Work returns a path in the directory that holds the binaries and the scratch homes.
func Work(elem ...string) string {
	return filepath.Join(append([]string{os.Getenv(workVar)}, elem...)...)
}

// Repo returns the root of the checkout.
func Repo() string { return os.Getenv(repoVar) }

func inCI() bool { return os.Getenv("CI") != "" }

// runsTwice reports whether this is root, and another user runs the tests as well.
func runsTwice() bool { return os.Getuid() == 0 && os.Getenv("ND7_HARNESS_ONCE") == "" }

// Skip skips a test and names what is missing, or fails it in CI. scripts/runtests
// lists the lines that start with SKIPPED at the end of its run.
func Skip(t testing.TB, missing string) {
	t.Helper()
	if inCI() {
		t.Fatalf("CI must have %s", missing)
	}
	fmt.Printf("SKIPPED %s: it needs %s\n", t.Name(), missing)
	t.SkipNow()
}

// Main is the tests' TestMain.
func Main(m *testing.M) int {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		return report(helpers[os.Args[1]](os.Args[2:]))
	}
	switch os.Getenv(phaseVar) {
	case "test":
		// Under nohup these are ignored, and every program that the tests start would inherit that.
		for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
			if signal.Ignored(s) {
				signal.Notify(make(chan os.Signal, 1), s)
			}
		}
		return m.Run()
	case "isolate":
		return report(isolate())
	}
	missing := missingKernel()
	if nd7exec.Inside() {
		missing = errors.New("they cannot run inside an nd7 session")
	}
	if missing != nil && !inCI() {
		fmt.Println("SKIPPED every end-to-end test:", missing)
		return 0
	} else if missing != nil {
		return report(missing)
	}
	return report(buildAndRun())
}

func report(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// buildAndRun builds what the tests need and runs them as each user. The directory is
// not under /tmp, of which a Linux session has its own.
func buildAndRun() error {
	work, err := os.MkdirTemp("/var/tmp", "nd7-")
	if err != nil {
		return err
	}
	defer func() { report(safefile.RemoveAll(work)) }()
	actual, err1 := filepath.EvalSymlinks(work)
	goMod, err2 := exec.Command("go", "env", "GOMOD").Output()
	if err := errors.Join(err1, err2, os.Chmod(work, 0o755), os.Setenv(workVar, actual), os.Setenv(repoVar, filepath.Dir(string(goMod)))); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := errors.Join(build("bin", "testseams"), shell(`cp "$1" "$2" && chmod 755 "$2"`, self, Work("tests"))); err != nil {
		return err
	}
	installer, err := serveInstalls()
	if err != nil {
		return err
	}
	defer installer.Close()
	uids := []int{os.Getuid()}
	if runsTwice() {
		uids = append(uids, otherUID)
	}
	var wg sync.WaitGroup
	errs := make([]error, len(uids))
	for i, uid := range uids {
		wg.Go(func() { errs[i] = runAs(uid) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func build(dir, tags string) error {
	// The umask is the worst case for the start-up check, which these builds must pass.
	return shell(`umask 0; make build BIN="$1" TAGS="$2"`, Work(dir), tags)
}

func runAs(uid int) error {
	own := Work(fmt.Sprint(uid))
	if err := errors.Join(os.Mkdir(own, 0o755), os.Chown(own, uid, -1)); err != nil {
		return err
	}
	// Most tests spend much of their time waiting. A later -parallel replaces this one.
	args := []string{fmt.Sprint("-test.parallel=", 2*runtime.GOMAXPROCS(0))}
	for _, arg := range os.Args[1:] {
		if !strings.HasPrefix(arg, "-test.testlogfile") { // only the first process may write it
			args = append(args, arg)
		}
	}
	var out bytes.Buffer
	cmd := exec.Command(Work("tests"), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = own, &out, &out
	confine(cmd, uid)
	err := cmd.Run()
	fmt.Printf("=== as uid %d\n%s", uid, &out)
	if err != nil {
		return fmt.Errorf("as uid %d: %w", uid, err)
	}
	return nil
}

// OnePass skips a test in root's pass, if another user's runs it too.
// It is for a test of load, of the terminal or of a message, and not for one of what the kernel refuses.
func OnePass(t testing.TB) {
	t.Helper()
	if runsTwice() {
		t.Skip("the other user's pass runs it")
	}
}

// asRoot holds the names of the tests that have called AlsoAsRoot.
var asRoot sync.Map

// AlsoAsRoot makes a test of a real agent run in root's pass too. Otherwise only the other user's pass
// runs it, since agents are slow to start and the kernel's part is tested as both users without them.
func AlsoAsRoot(t testing.TB) { asRoot.Store(topName(t), true) }

func onePassByDefault(t testing.TB) {
	t.Helper()
	if _, ok := asRoot.Load(topName(t)); !ok {
		OnePass(t)
	}
}

func topName(t testing.TB) string {
	name, _, _ := strings.Cut(t.Name(), "/")
	return name
}

// NeedRoot skips a test that only root can set up. Where root started the
// tests, its own pass runs it, so nothing is missed.
func NeedRoot(t testing.TB) {
	t.Helper()
	AlsoAsRoot(t)
	if os.Getuid() == otherUID {
		t.Skip("root's pass runs it")
	} else if os.Getuid() != 0 {
		Skip(t, "root")
	}
}
