package keychain

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
)

// FrontEnd is security as a session sees it. It runs inside the sandbox, and decides nothing.
type FrontEnd struct {
	// Socket is the server's. Program gets each use that the server does not serve, and runs confined.
	Socket, Program string
	In              io.Reader
	Out, Err        io.Writer
}

// Run does what security would with some arguments, and returns its exit status.
func (f FrontEnd) Run(args []string) (int, error) {
	request, ok := parseArgs(args)
	if slices.Equal(args, []string{"-i"}) {
		request, ok = f.readRequest()
	}
	if !ok {
		return f.pass(args)
	}
	response, err := channel.CallWithin[Response](timeout+channel.Timeout, f.Socket, request)
	if err != nil { // The confined program would say that the item does not exist, and so sign the agent out.
		return codeFailed, fmt.Errorf("the session does not answer for the keychain (%w); to do without it, start again with --preset %s", err, Preset)
	}
	if !response.Served {
		return f.pass(args)
	}
	fmt.Fprint(f.Out, response.Stdout)
	fmt.Fprint(f.Err, response.Stderr)
	return response.Code, nil
}

// readRequest returns the request on the input, if that is all the input. What it reads can be read again.
func (f *FrontEnd) readRequest() (Request, bool) {
	rest := bufio.NewReader(f.In)
	line, _ := rest.ReadString('\n') // A line that an error has cut short does not parse.
	f.In = io.MultiReader(strings.NewReader(line), rest)
	request, ok := parseLine(line)
	if ok {
		_, err := rest.Peek(1)
		ok = err == io.EOF
	}
	return request, ok
}

func (f FrontEnd) pass(args []string) (int, error) {
	cmd := exec.Command(f.Program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = f.In, f.Out, f.Err
	if err := cmd.Run(); cmd.ProcessState.ExitCode() < 0 {
		return codeFailed, err
	}
	return cmd.ProcessState.ExitCode(), nil
}
