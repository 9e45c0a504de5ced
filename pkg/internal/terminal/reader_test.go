package terminal

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestInputFromDevTTYIsReadUnderThatName(t *testing.T) {
	const inChild = "ND7_TEST_PRINT_INPUT_NAME"
	if os.Getenv(inChild) != "" {
		fmt.Println(named(os.Stdin).Name())
		return
	}
	for redirection, want := range map[string]string{"</dev/tty": "/dev/tty", "": "/dev/stdin"} {
		var out strings.Builder
		child := exec.Command("sh", "-c", `exec "$0" -test.run "$1" `+redirection, os.Args[0], t.Name())
		child.Env, child.Stdout = append(os.Environ(), inChild+"=1"), &out
		screen, err := pty.Start(child)
		if err != nil {
			t.Fatal(err)
		}
		if err := child.Wait(); err != nil || !strings.HasPrefix(out.String(), want+"\n") {
			t.Errorf("with %q the child printed %q: %v", redirection, &out, err)
		}
		_ = screen.Close()
	}
}
