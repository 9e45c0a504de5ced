package terminal

import (
	"bufio"
	"os"
	"os/exec"
	"testing"

	"github.com/creack/pty"
)

// A relay that does not end makes this test time out.
func TestTheRelayEndsBeforeAProcessThatKeepsItsTerminal(t *testing.T) {
	for _, script := range []string{"echo begun; exec sleep 1000", "exec yes begun"} {
		t.Run(script, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			screen, users, err := pty.Open()
			must(err)
			defer screen.Close()
			defer users.Close()
			relay, err := Open(users, users)
			must(err)
			survivor := exec.Command("sh", "-c", script)
			survivor.Stdout = relay.PTY
			must(survivor.Start())
			t.Cleanup(func() {
				_ = survivor.Process.Signal(os.Kill)
				_ = survivor.Wait()
			})
			shown := bufio.NewScanner(screen)
			if !shown.Scan() {
				t.Fatalf("nothing was shown: %v", shown.Err())
			}
			go func() {
				for shown.Scan() {
				}
			}()
			relay.Close()
		})
	}
}

// The terminal here answers no query, so a box that has been dismissed waits for the replies before it goes.
func TestBarringBoxesWaitsUntilTheBoxHasGone(t *testing.T) {
	master, user, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer master.Close()
	defer user.Close()
	r, err := Open(user, user)
	if err != nil {
		t.Fatal(err)
	}
	r.raw = &rawMode{} // This stands for Resume, which needs a controlling terminal.
	go r.Ask(t.Context(), Question{Title: "title"})
	if _, err := bufio.NewReader(master).ReadString('\a'); err != nil {
		t.Fatal(err)
	}
	r.barBoxes()
	r.output.mu.Lock()
	defer r.output.mu.Unlock()
	if r.output.held {
		t.Error("the box still has the screen")
	}
}
