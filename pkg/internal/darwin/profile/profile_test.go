package profile

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox"
)

// noisyKernel rejects the word "unknown", and writes to standard error as libSystem does.
type noisyKernel struct{ libsandbox.Kernel }

func (*noisyKernel) Init(profile string) error {
	fmt.Fprintln(os.Stderr, "sandbox initialization failed: noise")
	if strings.Contains(profile, "unknown") {
		return errors.New("unbound variable: unknown")
	}
	return nil
}

func TestMain(m *testing.M) {
	if os.Args[0] == CompileName {
		os.Exit(CompileMain(new(noisyKernel), os.Stdin, os.Stdout))
	}
	os.Exit(m.Run())
}

func TestTheCompilerRunsInAChild(t *testing.T) {
	self, err := os.Executable()
	if err := errors.Join(err, SystemCompiler(self)("(version 1)")); err != nil {
		t.Fatal(err)
	}
	if err := SystemCompiler(self)("(unknown)"); err == nil || err.Error() != "unbound variable: unknown" {
		t.Errorf("got %v", err)
	}
}
