package supervisor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// preparation is the part of a grant that only the session can check. It grants nothing by itself.
type preparation struct {
	ID string
	// Ports are the rules whose ports the session is to reserve.
	Ports []policy.Rule
	// Secrets holds the logins of each secret by its name. The session itself reads a secret that has none.
	Secrets map[string][]secret.Login
}

var errKeepsNoSecrets = errors.New("an earlier nd7 started this session, and cannot keep secrets; end the session, and start it again with --secret")

// prepare has the session reserve the ports and hold the secrets of a grant. It returns the preparation's
// ID, or "" if none is needed, and the variables in which the session has a secret's value already.
func (c Controller) prepare(record *session.Record, grants []grant.Grant, rules []policy.Rule) (id string, exposed []string, err error) {
	p := preparation{ID: rand.Text(), Secrets: map[string][]secret.Login{}}
	if record.Policy.PrivateNetwork() {
		p.Ports = slices.DeleteFunc(slices.Clone(rules), func(r policy.Rule) bool { return r.Port == 0 })
	}
	timeout := channel.Timeout
	var missing error
	for _, text := range grant.Values(grants, grant.Secret) {
		spec, _ := secret.Parse(text) // It was checked when its rules were made.
		if !record.ServesSecrets {
			return "", nil, errKeepsNoSecrets
		}
		inSession := os.Getpid() == c.PID
		p.Secrets[spec.Name], err = c.readSecret(&record.Policy, spec.Name, inSession)
		if err != nil && inSession {
			return "", nil, err
		}
		if err != nil { // The session may have to run a program for it.
			missing = cmp.Or(missing, err)
			timeout += secret.Timeout
		}
	}
	if len(p.Ports)+len(p.Secrets) == 0 {
		return "", nil, nil
	}
	reply, err := channel.CallWithin[controlReply](timeout, controlPath(c.Store, c.PID), controlRequest{Prepare: &p})
	switch {
	case reply.Err != "":
		return "", nil, errors.New(reply.Err)
	case reply.Prepared, len(p.Secrets) == 0: // A session that is suspended takes its ports when it continues.
		return p.ID, reply.Exposed, nil
	case err != nil:
		return "", nil, errors.Join(missing, errors.New("the session does not answer, so it cannot be given a secret; if it is suspended, continue it first"))
	}
	return "", nil, errKeepsNoSecrets
}

// preparationLife is how long a session keeps a preparation whose nd7 allow has been killed.
const preparationLife = 30 * time.Second

// preparer is the session's side of preparations.
type preparer struct {
	// ports is nil unless the session has a network namespace.
	ports *proxy.Transparent
	vault *vault
	// pending holds a prepared for each ID.
	pending sync.Map
}

type prepared struct {
	secrets      map[string][]secret.Login
	releasePorts func()
}

// prepare keeps nothing if it fails.
func (s *preparer) prepare(p preparation) (exposed []string, err error) {
	release := func() {}
	if s.ports != nil {
		release, err = s.ports.Reserve(p.Ports)
		if err != nil {
			return nil, err
		}
	}
	exposed, err = s.vault.ready(p.Secrets)
	if err != nil {
		release()
		return nil, err
	}
	s.pending.Store(p.ID, prepared{p.Secrets, release})
	time.AfterFunc(preparationLife, func() { s.drop(p.ID) })
	return exposed, nil
}

// commit hands the vault a preparation's secrets, once the record has their grant.
func (s *preparer) commit(id string) {
	if p, ok := s.pending.Load(id); ok {
		s.vault.offer(p.(prepared).secrets)
	}
}

// drop forgets a preparation. Of its ports, those stay open that the policy has by now.
func (s *preparer) drop(id string) {
	if p, ok := s.pending.LoadAndDelete(id); ok {
		p.(prepared).releasePorts()
	}
}
