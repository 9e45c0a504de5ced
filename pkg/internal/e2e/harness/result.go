package harness

import (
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

// Refused requires a failure of the command itself, not of the means of running it, and no secret.
func (r Result) Refused() Result {
	r.t.Helper()
	return r.expect(r.Code != 0 && r.Code != 125 && r.Code != 127 && !strings.Contains("\n"+r.Out+"\n"+r.Err, "\nnd7-exec: "), "a refusal").Lacks(Secret)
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
