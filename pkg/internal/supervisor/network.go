package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/channel"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

// network is the session's proxy.
type network struct {
	gate *proxy.Proxy
	// private is nil unless the session has a network namespace.
	private *proxy.Private
	// reloading keeps an older record from being applied after a newer one.
	reloading sync.Mutex
}

func controlPath(store session.Store, pid int) string {
	return filepath.Join(store.Path(pid), "control")
}

// openNetwork starts the proxy, and points the session's programs at it where they need that.
func (r *run) openNetwork(box sandbox) error {
	upstream, err := proxy.FindUpstream(r.Machine.Env.Get)
	p := &r.record.Policy
	if err != nil && p.Network != policy.NetworkOff {
		return err
	}
	pid := r.record.PID
	follow := r.store.Follow(pid)
	r.net.gate = &proxy.Proxy{
		Policy: func() (*policy.Policy, error) {
			record, err := follow()
			if err != nil {
				return nil, err
			}
			return &record.Policy, nil
		},
		AllowCommand: func(grant policy.Rule) string { return remedyFor(grant).Command(pid) },
		Upstream:     upstream,
		Observe:      r.observeProxy,
	}
	r.Env = r.Env.Without(proxy.Variables...)
	switch {
	case p.PrivateNetwork():
		err = r.openPrivate(box)
	case p.Network != policy.NetworkHTTPS || upstream != nil || p.Record: // only the proxy can record hosts
		err = r.openShared()
	}
	if err != nil {
		return fmt.Errorf("cannot set the network up: %w", err)
	}
	r.Env = preferIPv4(r.Env, &r.record.Policy)
	control, err := channel.Serve(controlPath(r.store, r.record.PID), func(int, struct{}) reloaded { return r.reload() })
	if err == nil {
		r.atEnd(func() { _ = control.Close() })
	}
	return err
}

// preferIPv4 lets Java reach the loopback ports that a macOS profile opens. Java
// otherwise dials ::ffff:127.0.0.1, which Seatbelt's localhost does not match.
func preferIPv4(env compile.Env, p *policy.Policy) compile.Env {
	const variable = "JAVA_TOOL_OPTIONS"
	loopback := slices.ContainsFunc(p.Rules, func(r policy.Rule) bool {
		return (r.Port != 0 && r.Host == "") || r.Feature == policy.Loopback
	})
	if p.System != policy.Darwin || !loopback {
		return env
	}
	// The user's own options come last, and so win.
	return env.With(variable, strings.TrimSpace("-Djava.net.preferIPv4Stack=true "+env.Get(variable)))
}

func (r *run) openPrivate(box sandbox) error {
	n := &proxy.Private{Names: proxy.Names{Proxy: r.net.gate}}
	r.net.private, n.Proxy.Inside = n, box.inside
	r.atEnd(n.Close)
	if failures := n.Open(&r.record.Policy); len(failures) > 0 {
		return errors.New(failures[0].Reason)
	}
	dns, err := (&net.ListenConfig{Control: box.inside}).ListenPacket(context.Background(), "udp", ":53")
	if err != nil {
		return err
	}
	r.atEnd(func() { _ = dns.Close() })
	go n.Serve(dns.(*net.UDPConn))
	if r.record.Policy.Network != policy.NetworkFilter && n.Proxy.Upstream == nil {
		return nil
	}
	// Programs need no proxy here, but only a proxy can tell them why they were refused, or failed.
	l, err := n.ListenInside("127.0.0.1:0")
	if err == nil {
		r.serveProxy(l, proxy.Login{}, nil)
	}
	return err
}

// openShared listens on the machine's own loopback, and lets the profiles reach that port.
func (r *run) openShared() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	login := proxy.NewLogin()
	port := r.serveProxy(l, login, login.Authenticator(r.record.PID))
	return r.update(func(record *session.Record) {
		record.Policy.Rules = append(record.Policy.Rules, policy.Rule{Kind: policy.Connect, Port: port, Source: fromProxy})
	})
}

const fromProxy policy.Source = "nd7's proxy"

func (r *run) serveProxy(l net.Listener, login proxy.Login, ours proxy.Authenticator) uint16 {
	r.atEnd(func() { _ = l.Close() })
	go r.net.gate.ServeProxy(l, ours)
	port := l.Addr().(*net.TCPAddr).AddrPort().Port()
	for name, value := range proxy.Environment(port, login, r.Env.Get("JAVA_TOOL_OPTIONS")) {
		r.Env = r.Env.With(name, value)
	}
	return port
}

// reloaded is the answer on the control socket. The question is empty: the
// grants are in the record, so nothing that is sent can widen a session.
type reloaded struct {
	Failures []proxy.Failure
	Err      string
}

func (r *run) reload() (answer reloaded) {
	r.net.reloading.Lock()
	defer r.net.reloading.Unlock()
	r.net.gate.Revalidate()
	record, err := r.store.Read(os.Getpid())
	if err != nil {
		return reloaded{Err: err.Error()}
	}
	r.witness.Regranted()
	if r.net.private != nil {
		answer.Failures = r.net.private.Open(&record.Policy)
	}
	return answer
}

// Change changes a running session's record, and has its proxy act on that.
// change returns the rules that it added or removed. If one that was added
// cannot be put into effect, all are taken back. On macOS nothing is written
// unless the new profile compiles, since every later command would fail.
func Change(store session.Store, compile Compiler, pid int, change func(*session.Record) ([]policy.Rule, error)) (*session.Record, []ui.Note, error) {
	var changed, before []policy.Rule
	record, err := store.Update(pid, func(r *session.Record) (err error) {
		before = r.Policy.Grants
		changed, err = change(r)
		added := slices.ContainsFunc(r.Policy.Grants, func(g policy.Rule) bool { return !slices.Contains(before, g) })
		if err != nil || !added || r.Policy.System != policy.Darwin {
			return err
		}
		err = compile.try(r.Policy, policy.Command, tag(r))
		if err != nil && !errors.Is(err, errCannotTry) {
			return fmt.Errorf("nothing was granted, because macOS rejects the profile with this grant: %w; if the session has many grants, revoke some and grant a common parent directory", err)
		}
		return err
	})
	if err != nil || !slices.ContainsFunc(changed, func(r policy.Rule) bool { return r.Port != 0 || r.Kind == policy.Host }) {
		return record, nil, err
	}
	answer, err := channel.Ask[reloaded](controlPath(store, pid), struct{}{})
	if err != nil || answer.Err != "" {
		return record, []ui.Note{ui.Notef("the session's proxy has not confirmed this; if the session is suspended, it will act on it after fg")}, nil
	}
	for _, f := range answer.Failures {
		if slices.Contains(changed, f.Rule) && slices.Contains(record.Policy.Grants, f.Rule) {
			_, err := store.Update(pid, func(r *session.Record) error {
				r.Policy.Grants = slices.DeleteFunc(r.Policy.Grants, func(g policy.Rule) bool { return slices.Contains(changed, g) && !slices.Contains(before, g) })
				return nil
			})
			_, _ = channel.Ask[reloaded](controlPath(store, pid), struct{}{}) // it has just answered
			return nil, nil, errors.Join(errors.New(f.Reason), err)
		}
	}
	return record, nil, nil
}
