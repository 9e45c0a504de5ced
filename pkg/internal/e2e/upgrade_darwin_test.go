package e2e

import "github.com/nd7-dev/nd7/pkg/internal/e2e/harness"

// checkHostIsReachable asks nd7 why, because on macOS the tests have no DNS or
// HTTPS server of their own.
func checkHostIsReachable(s *harness.Session, host string) {
	s.T.Helper()
	s.ND7("why", "connect", host).OK()
}
