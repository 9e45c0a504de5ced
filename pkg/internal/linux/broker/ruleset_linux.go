package broker

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// ruleset builds a profile's Landlock rules. They restrict writes a second time,
// after the mounts, and are the only restriction on sockets, FIFOs and devices,
// which a read-only mount leaves writable. Any ruleset also forbids mounting,
// and tracing a process outside its own domain.
func (b *broker) ruleset(p *policy.Policy, profile policy.Profile, plan mounts.Plan, files map[int]int) (*landlock.Ruleset, error) {
	// The floor shares a process group with nd7 run, which a PID namespace does
	// not keep it from signalling. Commands have their own, and must be able to
	// signal each other. One scope around the whole session would not do: every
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
	if b.Reduced {
		mounts.MakeCaches(p.InForce(profile))
		r.addReduced(p, profile, b.stateDir)
		r.addPorts(p, profile)
	} else {
		r.addMounts(plan)
	}
	r.addGrants(p, profile, plan)
	r.addInheritedFiles(files)
	if r.err != nil {
		set.Close()
		return nil, r.err
	}
	return set, nil
}

// rules adds rules to a ruleset and collects the errors.
type rules struct {
	set *landlock.Ruleset
	err error
}

// allow grants rights on a path, unless it is missing or has become a symlink.
func (r *rules) allow(name string, rights landlock.Rights) {
	fd, err := safefile.OpenPath(name)
	if err == nil {
		err = r.set.AllowAndClose(fd, rights)
	}
	if err != nil && !mounts.Absent(name, err) {
		r.err = errors.Join(r.err, fmt.Errorf("%s: %w", name, err))
	}
}

func (r *rules) addMounts(plan mounts.Plan) {
	for _, m := range plan {
		switch {
		case m.Path == mounts.DevDir:
			r.allow(m.Source, landlock.Overwrite)
			r.allow(path.Join(m.Source, "shm"), landlock.Write)
		case m.Path == wire.SharedDir || m.Path == wire.ExitPath:
			r.allow(m.Source, landlock.Connect|landlock.Execute) // The scripts there are nd7's own.
		case m.Kind == mounts.Writable:
			r.allow(m.Source, landlock.Write)
		}
	}
}

func (r *rules) addGrants(p *policy.Policy, profile policy.Profile, plan mounts.Plan) {
	for _, rule := range p.InForce(profile) {
		switch {
		case rule.Kind == policy.Connect && rule.Path != "":
			r.allow(rule.Path, landlock.Connect)
		case rule.Kind == policy.Exec:
			r.allow(rule.Path, landlock.Execute)
			for _, m := range plan { // Rules attach to inodes, and neither the session's /tmp nor a listing is the host's directory.
				private := m.Path == rule.Path && m.Kind == mounts.Writable
				entry := m.Listed && (m.Kind == mounts.ReadOnly || m.Kind == mounts.Writable) && policy.Linux.Within(m.Path, rule.Path)
				if private || entry {
					r.allow(m.Source, landlock.Execute)
				} else if m.Layered && policy.Linux.Within(rule.Path, m.Path) {
					r.allow(m.Source+rule.Path[len(m.Path):], landlock.Execute)
				}
			}
		}
	}
}

func (r *rules) addPorts(p *policy.Policy, profile policy.Profile) {
	const dns, anyFree = 53, 0
	allow := func(port uint16, rights landlock.PortRights) {
		r.err = errors.Join(r.err, r.set.AllowPort(port, rights))
	}
	allow(policy.HTTPSPort, landlock.ConnectTCP)
	allow(dns, landlock.ConnectTCP|landlock.SendUDP)
	allow(anyFree, landlock.BindTCP) // listen(2) binds a free port implicitly, so this cannot be refused.
	for _, rule := range p.InForce(profile) {
		if rule.Kind == policy.Listen {
			allow(rule.Port, landlock.BindTCP|landlock.ConnectTCP)
		} else if rule.Port != 0 {
			allow(rule.Port, landlock.ConnectTCP)
		}
	}
}

// addInheritedFiles lets an inherited file be opened again, as /dev/stdout, for what it
// is already open for and no more.
func (r *rules) addInheritedFiles(files map[int]int) {
	for _, fd := range files {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err == nil && flags&unix.O_PATH == 0 {
			rights := map[int]landlock.Rights{unix.O_RDONLY: landlock.ReadFile, unix.O_WRONLY: landlock.Overwrite, unix.O_RDWR: landlock.ReadFile | landlock.Overwrite}
			_ = r.set.Allow(fd, rights[flags&unix.O_ACCMODE]) // This fails for pipes and sockets, which need no rule.
		}
	}
}
