package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nd7-dev/nd7/pkg/sandbox"
)

// The program's main function must begin with sandbox.Init().
func Example() {
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(project) }()

	cmd := sandbox.Command(context.Background(), sandbox.Options{}, "sh", "-c", `
		echo hello > notes.txt && cat notes.txt
		cat ~/.ssh/id_ed25519 2>/dev/null || echo "the key is hidden"
		touch ~/new 2>/dev/null || echo "the home directory is read-only"`)
	cmd.Dir = project
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Println(err)
	}
	// Output:
	// hello
	// the key is hidden
	// the home directory is read-only
}
