package keychain

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

const (
	// timeout ends a call that waits for the user to unlock the keychain. Claude Code has given up by then.
	timeout = 10 * time.Second
	// maxLine is the size of the buffer of `security -i`, which takes the rest of a longer line as another command.
	maxLine = 4096
	// codeFailed is the exit status if the tool gave none.
	codeFailed = 1
)

// Items are the generic passwords that a session may use. The zero value has none.
type Items struct {
	Account string
	// Services matches the whole name of each item's service, and no name with a control character.
	Services *regexp.Regexp
	// Probe is the one of Services that is written only to see whether writing works, so that any keychain will do for it.
	Probe string
}

func (items Items) allow(r Request) bool {
	if r.Op == Status {
		return true
	}
	own := items.Services != nil && r.Account == items.Account && items.Services.MatchString(r.Service)
	return own && (!r.NamesKeychain || r.Service == items.Probe)
}

// Response is what the tool did. The zero value means that the request is not served.
type Response struct {
	Served         bool
	Stdout, Stderr string
	Code           int
}

// Server answers a session's front end. It logs nothing.
type Server struct {
	Items
	// Program is the path of security, and Home the directory in which that finds the user's list of keychains.
	Program, Home string
	// File is a keychain to use in place of the user's, or "".
	File string
}

// Serve answers the descendants of a session's process on a socket, until the result is closed.
func (s Server) Serve(socket string, session int) (io.Closer, error) {
	return channel.Serve(socket, func(pid int, r Request) Response {
		args := s.args(r)
		if args == nil || !s.allow(r) || !proc.Descends(pid, session) {
			return Response{}
		}
		return s.call(args)
	})
}

// args returns the arguments of security for a request, or nil if it is not valid.
func (s Server) args(r Request) (args []string) {
	item := []string{"-a", r.Account, "-s", r.Service}
	switch {
	case r.Op == Status:
		args = []string{"show-keychain-info"}
	case r.Op == Describe:
		args = append([]string{"find-generic-password"}, item...)
	case r.Op == Read:
		args = append([]string{"find-generic-password", "-w"}, item...)
	case r.Op == Write && len(r.Value) > 0:
		args = append([]string{"add-generic-password", "-U", "-X", hex.EncodeToString(r.Value)}, item...)
	case r.Op == Delete:
		args = append([]string{"delete-generic-password"}, item...)
	default:
		return nil
	}
	if s.File != "" {
		args = append(args, s.File)
	}
	return args
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// call runs security. The arguments go on its standard input, where other processes cannot see
// them, if they hold a value and fit. The tool has no other way to take a longer value.
func (s Server) call(args []string) Response {
	var line string
	for _, arg := range args {
		line += `"` + escape.Replace(arg) + `" `
	}
	var input io.Reader
	if args[0] == "add-generic-password" && len(line) < maxLine-1 {
		args = []string{"-i"}
		input = strings.NewReader(line + "\n")
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, s.Program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, &stdout, &stderr
	cmd.Dir = "/"
	cmd.Env = []string{"HOME=" + s.Home}
	// It cannot ask on the terminal, and Ctrl-C does not cut a write short.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Run(); cmd.ProcessState.ExitCode() < 0 {
		return Response{Served: true, Stderr: fmt.Sprintf("nd7: %s: %v\n", s.Program, err), Code: codeFailed}
	}
	return Response{Served: true, Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}
