// Command demo plays a real session in a scratch home. It needs no account: it
// plays the user at a terminal, and starts itself again as the agent. Its
// argument is a directory with a testseams build, which can be told to use that home.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("demo: ")
	var err error
	switch {
	case len(os.Args) != 2:
		err = errors.New("usage: demo BIN")
	case os.Args[1] == "agent":
		err = playAgent()
	default:
		err = playUser(os.Args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func playUser(bin string) error {
	scratch, err := os.MkdirTemp("/var/tmp", "nd7-demo.")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	home, err1 := filepath.EvalSymlinks(scratch)
	bin, err2 := filepath.Abs(bin)
	self, err3 := os.Executable()
	err = errors.Join(err1, err2, err3,
		os.Mkdir(home+"/.ssh", 0o700), os.Mkdir(home+"/app", 0o700), os.Mkdir(home+"/data", 0o700),
		os.WriteFile(home+"/.ssh/id_ed25519", []byte("a made-up key\n"), 0o600), os.WriteFile(home+"/app/draft.txt", []byte("a day's work\n"), 0o600))
	if err != nil {
		return err
	}
	nd7 := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, "nd7"), args...)
		cmd.Dir = home + "/app"
		cmd.Env = []string{"HOME=" + home, "ND7_TEST_HOME=" + home, "PATH=" + bin + ":/usr/bin:/bin", "SHELL=/bin/bash"}
		return cmd
	}
	fmt.Println("you$   nd7 run agent")
	if err := onTerminal(nd7("run", "--ask", "--undo", self, "agent"), home); err != nil {
		return err
	}
	fmt.Println("you$   nd7 undo --yes draft.txt")
	if err := onTerminal(nd7("undo", "--yes", "draft.txt"), home); err != nil {
		return err
	}
	if _, err := os.Stat(home + "/app/draft.txt"); err != nil {
		return err
	}
	return playWorkspace(nd7, home)
}

// playWorkspace has a program and the user change one file at the same time, and merges the two.
func playWorkspace(nd7 func(args ...string) *exec.Cmd, home string) error {
	const list, users, want = "list.txt", "BREAD\nmilk\neggs\n", "BREAD\nmilk\neggs\ntea\n"
	const script = "echo tea >> " + list
	if err := os.WriteFile(home+"/app/"+list, []byte(strings.ToLower(users)), 0o600); err != nil {
		return err
	}
	play := func(args ...string) error {
		fmt.Println("you$   nd7", strings.Replace(strings.Join(args, " "), script, "'"+script+"'", 1))
		return onTerminal(nd7(args...), home)
	}
	if err := play("run", "--workspace", "tea", "sh", "-c", script); err != nil {
		return err
	}
	fmt.Println("you:   change the first line of", list)
	err := errors.Join(os.WriteFile(home+"/app/"+list, []byte(users), 0o600),
		play("workspace", "diff", "tea", "--patch"), play("workspace", "apply", "tea", "--yes"), play("workspace", "discard", "tea"))
	got, _ := os.ReadFile(home + "/app/" + list) // It is compared.
	fmt.Print("you$   cat ", list, "\n", string(got))
	if err == nil && string(got) != want {
		return errors.New("the two changes have not been merged")
	}
	return err
}

var (
	// wholeBox is a box from its last drawing, which shows the keys, to its end.
	wholeBox = regexp.MustCompile(`╭[^╭]*\[y\][^╭]*╯`)
	// boxSession is all from nd7's move to the alternate screen until its return.
	boxSession = regexp.MustCompile(`(?s)\x1b\[\?1049h.*?\x1b\[\?1049l`)
)

// onTerminal prints what a command shows, and presses y in each box.
func onTerminal(cmd *exec.Cmd, home string) error {
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		return err
	}
	defer tty.Close()
	var output string
	var boxes []string
	for buffer, answered := make([]byte, 4096), 0; err == nil; {
		var n int
		n, err = tty.Read(buffer)
		output += string(buffer[:n])
		if box := wholeBox.FindString(output[answered:]); box != "" {
			answered = len(output)
			boxes = append(boxes, strings.NewReplacer("╮", "╮\n", "││", "│\n│", "╰", "\n╰").Replace(ansi.Strip(box)))
			_, err = tty.WriteString("y")
		}
	}
	for i, text := range boxSession.Split(output, -1) {
		fmt.Print(strings.NewReplacer(home, "~", "\r", "", "\x18", "").Replace(ansi.Strip(text)))
		if i < len(boxes) {
			fmt.Println(boxes[i] + "\nyou:   y")
		}
	}
	return cmd.Wait()
}
