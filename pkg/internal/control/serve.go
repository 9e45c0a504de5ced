package control

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const socketName = "control"

// request is what a controller sends to the session. The grants are in the record, so nothing
// in it can widen a session. Unless it prepares, covers or cancels, it asks the session to act on its record.
type request struct {
	Prepare *preparation
	// Cover are rules that are about to be granted, for which undo needs a checkpoint first.
	Cover []policy.Rule
	// Commit names the preparation whose grant the record now has, and Cancel one whose grant has failed.
	Commit, Cancel string
}

type reply struct {
	// Exposed names the variables in which the session has a prepared secret's value already.
	Exposed  []string
	Failures []proxy.Failure
	// Uncovered says what the checkpoint lacks.
	Uncovered string
	Err       string
}

func (c Controller) call(limit time.Duration, r request) (reply, error) {
	return channel.CallWithin[reply](limit, filepath.Join(c.Store.Path(c.PID), socketName), r)
}

// Parts is what a running session does for a controller.
type Parts struct {
	// Reserve takes the ports of some rules until release is called. It is nil without a network namespace.
	Reserve func([]policy.Rule) (release func(), err error)
	// Ready does what can fail in serving some secrets.
	Ready func(secret.Logins) (exposed []string, err error)
	// Cover returns once undo covers what some rules let the session write, and says what it does not.
	Cover func([]policy.Rule) string
	// Apply returns once the record is in effect, with the rules that are not. It is given the secrets of the grant that has just been written.
	Apply func(granted secret.Logins) ([]proxy.Failure, error)
}

// Serve answers the session's controllers until the result is closed.
func (s *Session) Serve(parts Parts) (io.Closer, error) {
	srv := server{parts, s.preparations}
	return channel.Serve(filepath.Join(s.SessionDir, socketName), func(pid int, r request) reply {
		// On an old kernel a session without namespaces can reach this socket.
		if pid != os.Getpid() && proc.Descends(pid, os.Getpid()) {
			return reply{Err: "a session cannot change its own grants"}
		}
		answer, err := srv.answer(r)
		if err != nil {
			answer.Err = err.Error()
		}
		return answer
	})
}

type server struct {
	Parts
	*preparations
}

// preparations holds, by its ID, each preparation that its controller has not settled yet.
type preparations struct {
	mu      sync.Mutex
	pending map[string]prepared
}

type prepared struct {
	secrets secret.Logins
	// release gives up the ports, apart from those that the policy has by then.
	release func()
}

// preparationLife is how long a session keeps a preparation whose controller has been killed.
const preparationLife = 30 * time.Second

func (s server) answer(r request) (answer reply, err error) {
	switch {
	case r.Prepare != nil:
		answer.Exposed, err = s.prepare(*r.Prepare)
	case r.Cover != nil:
		answer.Uncovered = s.Cover(r.Cover)
	case r.Cancel != "":
		s.take(r.Cancel).release()
	default:
		answer.Failures, err = s.Apply(s.secretsOf(r.Commit))
		s.take(r.Commit).release()
	}
	return answer, err
}

// prepare keeps nothing if it fails.
func (s server) prepare(p preparation) (exposed []string, err error) {
	release := func() {}
	if s.Reserve != nil {
		release, err = s.Reserve(p.Ports)
	}
	if err != nil {
		return nil, err
	}
	exposed, err = s.Ready(p.Secrets)
	if err != nil {
		release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending[p.ID] = prepared{p.Secrets, release}
	time.AfterFunc(preparationLife, func() { s.take(p.ID).release() })
	return exposed, nil
}

func (s *preparations) secretsOf(id string) secret.Logins {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[id].secrets
}

// PreparedSecrets returns the secrets of the grants that are under way. The session can see
// a grant in the record before its controller says so, and must not restart the agent without its secret.
func (s *preparations) PreparedSecrets() secret.Logins {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := secret.Logins{}
	for _, p := range s.pending {
		maps.Copy(all, p.secrets)
	}
	return all
}

// take forgets a preparation, and returns it. One that does not exist is empty.
func (s *preparations) take(id string) prepared {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, ok := s.pending[id]
	if !ok {
		return prepared{release: func() {}}
	}
	delete(s.pending, id)
	return p
}
