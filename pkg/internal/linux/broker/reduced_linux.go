package broker

import (
	"errors"
	"os"
	"path"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/internal/linux/wire"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// addReduced adds the Landlock rules that replace mounts in a session without
// namespaces.
func (r *rules) addReduced(p *policy.Policy, profile policy.Profile, stateDir string) {
	regions := p.Regions(profile)
	reads := readAllowlist{rules: r, policy: p, profile: profile, patterns: p.Patterns(profile), hidden: map[string]bool{}, above: map[string][]string{}}
	for _, region := range regions {
		if region.Access == policy.Hidden {
			reads.hide(region.Path)
		}
	}
	reads.open("/")
	for _, region := range regions {
		if region.Access != policy.Hidden && region.Outer == policy.Hidden {
			reads.open(region.Path)
		}
		if region.Access == policy.Writable {
			r.allow(region.Path, landlock.Write|landlock.ReadFile)
		}
	}
	r.allow(path.Join(stateDir, wire.SharedName), landlock.ReadFile|landlock.Connect|landlock.Execute)
	if profile == policy.Floor {
		r.allow(path.Join(stateDir, wire.KeyName), landlock.ReadFile)
		r.allow(path.Join(stateDir, wire.SocketName), landlock.Connect)
	}
}

// readAllowlist allows reading everything except the hidden paths. Landlock cannot refuse a path
// below one that it allows, so each directory above a hidden path is allowed entry by entry.
type readAllowlist struct {
	*rules
	policy   *policy.Policy
	profile  policy.Profile
	patterns policy.Patterns
	hidden   map[string]bool
	// above holds, for each such directory, its entries that lead to a hidden path.
	above map[string][]string
}

func (v readAllowlist) hide(name string) {
	v.hidden[name] = true
	for ; name != "/"; name = path.Dir(name) {
		v.above[path.Dir(name)] = append(v.above[path.Dir(name)], name)
	}
}

func (v readAllowlist) open(name string) {
	if v.hidden[name] {
		return
	}
	if v.above[name] == nil {
		if fd, err := safefile.OpenPath(name); err == nil { // A path that cannot be opened stays unreadable.
			v.err = errors.Join(v.err, v.set.AllowAndClose(fd, landlock.ReadFile))
		}
		return
	}
	inside := map[string]bool{}
	for _, entry := range v.above[name] { // The directory may be searchable but not listable.
		inside[entry] = true
	}
	entries, _ := os.ReadDir(name)
	in := v.patterns.In(name)
	for _, e := range entries {
		entry := path.Join(name, e.Name())
		if in.Match(e.Name(), e.Type()) == nil || v.policy.Access(v.profile, entry) != policy.Hidden {
			inside[entry] = true
		}
	}
	for entry := range inside {
		v.open(entry)
	}
}
