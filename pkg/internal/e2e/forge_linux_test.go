package e2e

import (
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
)

// requestLog records all that some hosts are sent.
type requestLog struct {
	mu   sync.Mutex
	seen strings.Builder
}

func (s *requestLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen.Write(dump)
	if to := r.URL.Query().Get("redirect"); to != "" {
		http.Redirect(w, r, to, http.StatusFound)
	}
}

// take returns what has been sent since the last call.
func (s *requestLog) take() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.seen.Reset()
	return s.seen.String()
}
