package harness

import (
	"os"
	"testing"
)

// NeedUser skips a test that root cannot run. Where root started the tests, the
// other user's pass runs it, so nothing is missed.
func NeedUser(t testing.TB) {
	t.Helper()
	if os.Getuid() == 0 {
		t.Skip("the other user's pass runs it")
	}
}

// NeedCheckout skips a test in the other user's pass, since that user may be unable to read the checkout.
func NeedCheckout(t testing.TB) {
	t.Helper()
	if os.Getuid() == otherUID {
		t.Skip("root's pass runs it")
	}
}
