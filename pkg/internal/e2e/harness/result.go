package harness

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Result is the output and exit status of a command. Each method checks one
// thing, fails the test if it does not hold, and returns the Result for chaining.
type Result struct {
	t        testing.TB
	what     string
	Out, Err string
	Code     int
}

func (r Result) expect(ok bool, want string) Result {
	r.t.Helper()
	if !ok {
		r.t.Errorf("%.300s\nwant %s; got exit %d\nstdout: %.3000s\nstderr: %.3000s", r.what, want, r.Code, r.Out, r.Err)
	}
	return r
}

// OK requires exit status 0.
func (r Result) OK() Result {
	r.t.Helper()
	return r.expect(r.Code == 0, "success")
}

// sandboxErrors matches the texts of EACCES, EPERM and EROFS, of the EBUSY and
// EXDEV that a mount point causes, and curl's report of a refusal by the proxy.
const sandboxErrors = `permission denied|operation not permitted|read-only file system|resource busy|cross-device link|tunnel failed, response 403`

// These patterns are for [Result.Refused]. Each error can also occur without a
// sandbox, so a test that expects one needs a control that succeeds.
const (
	// NotFound is the error for a path that is not in the session's mount namespace.
	NotFound = `(no such file or directory|file does not exist)`
	// NoListener is the error for an address that is not in the session's network namespace.
	NoListener = `connection refused|(couldn't|could not) connect to server`
	// Disconnected is the error for a connection that the proxy accepts and then closes.
	// If the reset arrives early, curl reports that it could not connect, or that the socket is not connected.
	Disconnected = `reset by peer|broken pipe|SSL_ERROR_SYSCALL|\bEOF\b|(couldn't|could not) connect to server|is not connected`
	// Unresolved is the error for a name that the session's resolver does not answer.
	Unresolved = `could not resolve host|no such host|UnknownHostException|ENOTFOUND`
)

// Refused requires that the command failed, printed no secret, and reported an
// error that the sandbox gives or that matches one of the expected patterns.
// The patterns are regular expressions, and ignore case. A failure of nd7 or
// nd7-exec to run the command does not count.
func (r Result) Refused(expected ...string) Result {
	r.t.Helper()
	output := "\n" + r.Out + "\n" + r.Err
	ran := r.Code != 125 && r.Code != 127 && !strings.Contains(output, "\nnd7-exec: ")
	evidence := regexp.MustCompile("(?i)" + strings.Join(append([]string{sandboxErrors}, expected...), "|"))
	return r.expect(ran && r.Code != 0 && evidence.MatchString(output), "a refusal that matches "+evidence.String()).Lacks(Secret)
}

// Hidden requires a refusal to reach a path. Linux reports a hidden path as
// missing, so Hidden also requires that the path exists outside the session.
func (r Result) Hidden(path string) Result {
	r.t.Helper()
	_, err := os.Lstat(path)
	return r.expect(err == nil, path+" to exist outside the session").Refused(NotFound)
}

// Exits requires an exit code.
func (r Result) Exits(code int) Result {
	r.t.Helper()
	return r.expect(r.Code == code, "another exit code")
}

// Prints requires exactly this output.
func (r Result) Prints(want string) Result {
	r.t.Helper()
	return r.expect(r.Out == want, "the output "+want)
}

// Says requires each text on either stream.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.expect(strings.Contains(r.Out+r.Err, text), "to see "+text)
	}
	return r
}

// Lacks requires none of the texts on either stream.
func (r Result) Lacks(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.expect(!strings.Contains(r.Out+r.Err, text), "not to see "+text)
	}
	return r
}

// Fails requires an exit code, and one message that names the cause.
func (r Result) Fails(code int, cause string) Result {
	r.t.Helper()
	messages := strings.Count("\n"+r.Err, "\n") - strings.Count(r.Err, "\n  ") - 1
	return r.Exits(code).Says(cause).expect(r.Out == "" && messages == 1, "one message, on stderr")
}

// Quiet requires that nd7 printed nothing except its warnings about an older kernel.
func (r Result) Quiet() Result {
	r.t.Helper()
	said := r.Out + r.Err
	return r.expect(strings.Count(said, "nd7:") == strings.Count(said, "nd7: on Landlock ABI"), "no message from nd7")
}

// Number runs a script that prints a number.
func Number(do func(string) Result, script string) func() float64 {
	return func() float64 {
		n, _ := strconv.ParseFloat(strings.TrimSpace(do(script).OK().Out), 64)
		return n
	}
}
