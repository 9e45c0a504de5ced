// Package seatbelt renders a policy as a macOS sandbox profile and applies it.
// Rendering works on every system.
package seatbelt

import (
	"errors"
	"slices"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Render returns one of a policy's profiles as SBPL. If tag is not empty, the
// kernel adds it to the system log's line for each refusal, and for each
// program that a recording policy lets run.
func Render(p *policy.Policy, profile policy.Profile, tag string) (string, error) {
	if err := errors.Join(p.Validate(), policy.CheckText(tag)); err != nil {
		return "", err
	}
	if p.System != policy.Darwin {
		return "", errors.New("only a policy for macOS has an SBPL form")
	}
	r := renderer{writer: writer{tag: tag}, policy: p, profile: profile, rules: p.InForce(profile), allRegions: p.Regions(profile), outline: p.Outline(profile)}
	r.regions = r.withoutClosed(r.allRegions)
	r.byName = slices.DeleteFunc(p.Patterns(profile).Rules, r.closesBackups)
	r.WriteString("(version 1)\n")
	r.always(deny, "default")
	r.WriteString("(import \"system.sb\")\n")
	r.processes()
	r.reads()
	r.writes()
	r.features()
	r.network()
	if profile == policy.Floor {
		r.section("the exit")
		r.rule(allow, "process-exec (with no-sandbox)", literal(p.Exit))
	}
	r.denyRules()
	return r.String(), nil
}

type renderer struct {
	writer
	policy  *policy.Policy
	profile policy.Profile
	rules   []policy.Rule
	outline *policy.Outline
	// regions and byName are the regions and the patterns that need rules besides those for the closed directories.
	allRegions, regions []policy.Region
	byName              []policy.Rule
}

// each converts the rules of one kind to filters with as, and removes
// duplicates. To skip a rule, as returns "".
func (r *renderer) each(kind policy.Kind, as func(policy.Rule) filter) []filter {
	var filters []filter
	for _, rule := range r.rules {
		if rule.Kind != kind {
			continue
		}
		if f := as(rule); f != "" && !slices.Contains(filters, f) {
			filters = append(filters, f)
		}
	}
	return filters
}

func tree(r policy.Rule) filter { return subpath(r.Path) }

func (r *renderer) has(f policy.FeatureName) bool { return r.policy.Has(r.profile, f) }

func (r *renderer) processes() {
	r.section("processes")
	exec := "process-exec"
	if r.policy.Record && r.tag != "" {
		exec += " (with report) " + string(text("with message", r.tag))
	}
	switch {
	case r.policy.LimitExec:
		r.always(allow, "process-fork")
		r.rule(allow, exec, r.each(policy.Exec, tree)...)
	case r.policy.Record:
		r.always(allow, "process-fork")
		r.always(allow, exec)
	default:
		r.always(allow, "process-fork process-exec")
	}
	// Not (target same-sandbox): each command is another application of a
	// profile, and the floor must be able to stop it.
	r.always(allow, "signal")
	r.always(allow, "sysctl-read")
	r.always(allow, "file-ioctl")
}

func (r *renderer) reads() {
	r.section("read all but the hidden paths")
	r.always(allow, "file-read*")
	if r.has(policy.Clones) {
		// The filters of file-clone test the source. The rules for writing check the destination.
		r.always(allow, "file-clone")
	}
	var modifiers []string
	if r.has(policy.HiddenENOENT) {
		modifiers = append(modifiers, withENOENT)
	}
	ways := r.ways()
	r.closed(readOps, modifiers...)
	r.layers(readOps, r.regions, hidden, modifiers...)
	r.passThrough(ways)
	r.patterns(readOps, hidden, modifiers...)
	r.directoryClones()
	if r.has(policy.HideExistence) {
		r.closed("file-test-existence", modifiers...)
		r.layers("file-test-existence", r.regions, hidden, modifiers...)
		r.rule(allow, "file-test-existence", literals(ways)...)
		r.patterns("file-test-existence", hidden, modifiers...)
	}
	if len(modifiers) > 0 {
		r.unreadable()
	}
}

// directoryClones refuses them all, because Seatbelt is asked only about the top of each tree. The source may hold a
// hidden file. A source that the session can write, such as a cache, may hold a file that lands on a protected path.
func (r *renderer) directoryClones() {
	ops := "file-clone"
	if r.has(policy.CloneEXDEV) {
		ops += " " + withEXDEV
	}
	r.rule(deny, ops, isDirectory)
}

// unreadable denies some hidden paths again, so that they fail with EPERM and do not look absent.
func (r *renderer) unreadable() {
	var filters []filter
	for _, region := range r.regions {
		opens := func(inner policy.Region) bool { return !hidden(inner) && policy.Darwin.Within(inner.Path, region.Path) }
		if region.Unreadable && !slices.ContainsFunc(r.regions, opens) {
			filters = append(filters, subpath(region.Path))
		}
	}
	r.rule(deny, readOps, filters...)
	if r.has(policy.HideExistence) {
		r.rule(deny, "file-test-existence", filters...)
	}
}

func hidden(r policy.Region) bool { return r.Access == policy.Hidden }

// writeProtected is true where a narrowing rule keeps a path from being written.
func writeProtected(r policy.Region) bool { return r.Guarded && r.Access != policy.Writable }

// writable returns the outermost writable paths. denyRules narrows them later.
func (r *renderer) writable() []filter {
	var filters []filter
	for _, region := range r.regions {
		if region.Access == policy.Writable && region.Outer != policy.Writable {
			filters = append(filters, subpath(region.Path))
		}
	}
	return append(filters, r.each(policy.Write, func(rule policy.Rule) filter {
		if rule.Prefix {
			return prefix(rule.Path)
		}
		return ""
	})...)
}

func (r *renderer) writes() {
	r.section("write")
	// (deny default) does not apply to hard links, and a file can be changed through one.
	r.always(deny, "file-link")
	r.rule(allow, "file-write* file-link", r.writable()...)
}

func (r *renderer) features() {
	r.section("services")
	if r.has(policy.NoXPC) {
		// system.sb allows every XPC service to a version 1 profile.
		r.rule(deny, "mach-lookup", text("xpc-service-name-prefix", ""))
	}
	r.rule(allow, "mach-lookup", r.each(policy.Service, func(rule policy.Rule) filter { return text("global-name", rule.Service) })...)
	if r.has(policy.Browser) {
		var services []filter
		for _, name := range policy.BrowserServices() {
			services = append(services, text("global-name-prefix", name))
		}
		r.rule(allow, "mach-register", services...)
		r.rule(allow, "mach-lookup", services...)
		r.rule(allow, "iokit-open", text("iokit-user-client-class", policy.BrowserDriver))
	}
	r.terminals()
	if r.has(policy.SharedMemory) {
		r.always(allow, "ipc-posix-sem ipc-posix-shm ipc-sysv-sem")
	}
	if r.has(policy.HereDocuments) {
		// Apple's bash ignores TMPDIR, and uses this directory only if access(2) says
		// that it is writable. The files in it need a Write rule of their own.
		r.rule(allow, "file-write*", literal("/private/var/tmp"))
	}
	if r.has(policy.NoFcntlWrites) {
		// F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a read-only
		// descriptor, and (deny default) does not apply to them.
		r.rule(deny, "system-fcntl", "(fcntl-command 80 110)")
	}
	if r.has(policy.NoInjection) {
		r.rule(deny, "file-ioctl", "(ioctl-command 2147578994)") // TIOCSTI, whose name older compilers lack
	}
	if r.has(policy.NoInspection) {
		r.rule(deny, "sysctl-read", `(sysctl-name-regex #"procargs")`)
		r.always(deny, "process-info-pidinfo")
		r.rule(allow, "process-info-pidinfo", "(target same-sandbox)")
	}
}

// madeInside matches the pseudo-terminals that a process of the session has opened itself.
const madeInside filter = `(require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty"))`

func (r *renderer) terminals() {
	usable := []filter{prefix("/dev/ttys")}
	if r.policy.Terminal != "" {
		usable = []filter{literal(r.policy.Terminal), madeInside}
		// Whoever reads the user's terminal can take bytes out of its input, and so turn a reply into an answer.
		r.rule(deny, "file-read-data", prefix("/dev/ttys"))
		r.rule(allow, "file-read-data", usable...)
	}
	if r.has(policy.Terminals) {
		r.always(allow, "pseudo-tty")
		r.rule(allow, "file-write*", slices.Concat([]filter{literal("/dev/ptmx"), literal("/dev/tty")}, usable, []filter{subpath("/dev/fd")})...)
	}
}

// denyRules writes the rules that protect paths. It runs last, so that no later
// allow overrides them.
func (r *renderer) denyRules() {
	r.section("hidden and protected paths, and nd7's binaries, cannot be changed")
	// The last rule handles a sealed path. Whatever encloses it counts as open here.
	regions := slices.DeleteFunc(slices.Clone(r.regions), func(region policy.Region) bool {
		return slices.ContainsFunc(r.rules, func(rule policy.Rule) bool {
			return rule.Kind == policy.Seal && policy.Darwin.Within(region.Path, rule.Path)
		})
	})
	r.layers(writeOps, regions, writeProtected)
	r.patterns(writeOps, notWritable)

	r.section("nor can the directories above them, or the writable directories themselves, be moved")
	r.rule(deny, "file-write-unlink", literals(slices.DeleteFunc(r.policy.Anchors(r.profile), r.outline.Closed))...)

	r.section("nd7's own state")
	r.rule(deny, writeOps, r.each(policy.Seal, tree)...)
}
