package e2e

import "github.com/nd7-dev/nd7/pkg/internal/e2e/harness"

// checkHostIsReachable fetches a page from the tests' own HTTPS server.
func checkHostIsReachable(s *harness.Session, host string) {
	s.T.Helper()
	s.Online()
	s.Command(harness.Curl("-k https://" + host)).OK().Prints(harness.Greeting)
}
