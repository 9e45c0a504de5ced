package sandbox

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
	"github.com/nd7-dev/nd7/pkg/nd7exec"
)

const secret = "made-up-secret"

// unavailable is why this machine cannot start a sandbox, or "".
var unavailable string

func TestMain(m *testing.M) {
	// The processes that Command starts come through here too, and must use the scratch home.
	if os.Args[0] == supervisorName {
		seam.Set(seam.Overrides{AccountHome: os.Getenv("HOME")})
	}
	Init()
	os.Exit(runInScratchHome(m))
}

func runInScratchHome(m *testing.M) int {
	flag.Parse()
	if nd7exec.Inside() {
		unavailable = "they cannot run inside an nd7 session"
		_ = flag.Set("test.skip", "^Example")
		return m.Run()
	}
	home, err := os.MkdirTemp("/var/tmp", "nd7-")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer func() { _ = safefile.RemoveAll(home) }()
	os.Clearenv()
	_ = os.Setenv("HOME", home)
	_ = os.Setenv("PATH", "/usr/bin:/bin")
	_ = os.Mkdir(home+"/.ssh", 0o700)
	_ = os.WriteFile(home+"/.ssh/id_ed25519", []byte(secret), 0o600)
	if out, _ := Command(context.Background(), Options{}, "true").CombinedOutput(); strings.Contains(string(out), "namespaces are not available") || strings.Contains(string(out), "no Landlock") {
		unavailable = string(out)
		_ = flag.Set("test.skip", "^Example")
	}
	return m.Run()
}

// runInside runs a script in a new project, and returns its output and exit code.
func runInside(t *testing.T, o Options, script string) (string, int) {
	t.Helper()
	if unavailable != "" {
		t.Skip(unavailable)
	}
	cmd := Command(t.Context(), o, "sh", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "MY_TOKEN="+secret)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func TestTheDefaultsHoldUntilAnOptionOpensThem(t *testing.T) {
	for script, opening := range map[string]Options{
		"cat ~/.ssh/id_ed25519": {Read: []string{"~/.ssh"}},
		"echo $MY_TOKEN":        {Env: []string{"MY_TOKEN"}},
	} {
		if out, _ := runInside(t, Options{}, script); strings.Contains(out, secret) {
			t.Errorf("by default, %s printed the secret", script)
		}
		if out, _ := runInside(t, opening, script); !strings.Contains(out, secret) {
			t.Errorf("with %+v, %s printed %q", opening, script, out)
		}
	}
}

func TestExitCodes(t *testing.T) {
	if _, code := runInside(t, Options{}, "exit 7"); code != 7 {
		t.Errorf("the program's status became %d", code)
	}
	marker := filepath.Join(os.Getenv("HOME"), "ran")
	out, code := runInside(t, Options{Write: []string{"~", "~/missing"}}, "touch "+marker)
	if _, err := os.Stat(marker); err == nil || code != 125 || !strings.Contains(out, "missing does not exist") {
		t.Errorf("a bad option gave status %d and %q", code, out)
	}
	if err := Command(t.Context(), Options{Hide: []string{"/a\xff"}}, "true").Run(); err == nil || !strings.Contains(err.Error(), "UTF-8") {
		t.Errorf("a path that is not UTF-8 gave %v", err)
	}
}

func TestCancellingEndsTheProgram(t *testing.T) {
	runInside(t, Options{}, "true")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := Command(ctx, Options{}, "sh", "-c", "echo started; exec sleep 600")
	cmd.Dir = t.TempDir()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil || !bufio.NewScanner(out).Scan() {
		t.Fatal(err)
	}
	cancel()
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code != 143 {
		t.Errorf("got status %d, want that of SIGTERM", code)
	}
}
