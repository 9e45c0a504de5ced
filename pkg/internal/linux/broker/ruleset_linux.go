package broker

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ruleset is a profile's Landlock rules. Beside the mounts they are a second
// lock on writes, and the only one on sockets, FIFOs and devices, which a
// read-only mount leaves open. Any ruleset also forbids mounting, and tracing a
// process outside its own domain.
func (b *broker) ruleset(p *policy.Policy, profile policy.Profile, files map[int]int) (*landlock.Ruleset, error) {
	// The floor shares a process group with nd7 run, which a PID namespace does
	// not keep it from signalling. Commands have their own, and must be able to
	// signal each other. One scope round the whole session would not do: every
	// layer refuses renames across directories unless it handles a right on files,
	// and one that does forbids the broker's mounts.
	// A reduced session has no mounts, and so has that scope.
	var scopes landlock.Scopes
	if profile == policy.Floor && !b.Reduced {
		scopes = landlock.Signals
	}
	var ports landlock.PortRights
	handled := landlock.Write
	if b.Reduced {
		handled, ports = handled|landlock.ReadFile, landlock.BindTCP|landlock.ConnectTCP|landlock.SendUDP
	}
	if p.LimitExec {
		handled |= landlock.Execute
	}
	set, err := b.ABI.New(handled, ports, scopes)
	if err != nil {
		return nil, err
	}
	r := &rules{set: set}
	var plan mounts.Plan
	if b.Reduced {
		r.reduced(p, profile, b.stateDir)
		r.ports(p, profile)
	} else {
		plan = b.layout(p, profile).plan
		r.mounted(plan)
	}
	r.granted(p, profile, plan)
	r.streams(files)
	if r.err != nil {
		set.Close()
		return nil, r.err
	}
	return set, nil
}

// rules adds to a ruleset and keeps the errors.
type rules struct {
	set *landlock.Ruleset
	err error
}

// allow grants nothing on a path that is missing, or has become a link.
func (r *rules) allow(name string, rights landlock.Rights) {
	fd, err := mounts.Open(name)
	if err == nil {
		err = r.set.AllowAndClose(fd, rights)
	}
	if err != nil && !mounts.Absent(name, err) {
		r.err = errors.Join(r.err, fmt.Errorf("%s: %w", name, err))
	}
}

func (r *rules) mounted(plan mounts.Plan) {
	for _, m := range plan {
		switch {
		case m.Path == mounts.DevDir:
			r.allow(m.Source, landlock.Overwrite)
			r.allow(path.Join(m.Source, "shm"), landlock.Write)
		case m.Path == wire.SharedDir || m.Path == wire.ExitPath:
			r.allow(m.Source, landlock.Connect)
		case m.Kind == mounts.Writable:
			r.allow(m.Source, landlock.Write)
		}
	}
}

func (r *rules) granted(p *policy.Policy, profile policy.Profile, plan mounts.Plan) {
	for _, rule := range p.InForce(profile) {
		switch {
		case rule.Kind == policy.Connect && rule.Path != "":
			r.allow(rule.Path, landlock.Connect)
		case rule.Kind == policy.Exec:
			r.allow(rule.Path, landlock.Execute)
			for _, m := range plan { // a rule is on a file, and the session's /tmp is another directory than the real one
				if m.Path == rule.Path && m.Kind == mounts.Writable {
					r.allow(m.Source, landlock.Execute)
				}
			}
		}
	}
}

func (r *rules) ports(p *policy.Policy, profile policy.Profile) {
	const dns, anyFree = 53, 0
	allow := func(port uint16, rights landlock.PortRights) {
		r.err = errors.Join(r.err, r.set.AllowPort(port, rights))
	}
	allow(policy.HTTPSPort, landlock.ConnectTCP)
	allow(dns, landlock.ConnectTCP|landlock.SendUDP)
	allow(anyFree, landlock.BindTCP) // listen takes one unasked, so there is no refusing it
	for _, rule := range p.InForce(profile) {
		if rule.Kind == policy.Listen {
			allow(rule.Port, landlock.BindTCP|landlock.ConnectTCP)
		} else if rule.Port != 0 {
			allow(rule.Port, landlock.ConnectTCP)
		}
	}
}

// streams lets an inherited file be opened again, as /dev/stdout, for what it
// is already open for and no more.
func (r *rules) streams(files map[int]int) {
	for _, fd := range files {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err == nil && flags&unix.O_PATH == 0 {
			rights := map[int]landlock.Rights{unix.O_RDONLY: landlock.ReadFile, unix.O_WRONLY: landlock.Overwrite, unix.O_RDWR: landlock.ReadFile | landlock.Overwrite}
			_ = r.set.Allow(fd, rights[flags&unix.O_ACCMODE]) // pipes and sockets take no rule, and need none
		}
	}
}
