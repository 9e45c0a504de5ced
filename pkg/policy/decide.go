package policy

import (
	"fmt"
	"path/filepath"
	"slices"
)

// Op is something that a confined program may try.
type Op string

// The operations, with the fields of an [Action] that each one reads.
const (
	OpRead     Op = "read"     // Path
	OpExists   Op = "exists"   // Path: learn whether it exists
	OpWrite    Op = "write"    // Path: create it, or change its content or mode
	OpLink     Op = "link"     // Path: make a hard link to it
	OpRemove   Op = "remove"   // Path: remove or rename it
	OpExec     Op = "exec"     // Path
	OpExit     Op = "exit"     // Path: run it outside the profile
	OpConnect  Op = "connect"  // Path of a socket, or Host and Port; no Host means loopback
	OpListen   Op = "listen"   // Port
	OpLookup   Op = "lookup"   // Service
	OpSignal   Op = "signal"   // signal a process of the session
	OpSysctl   Op = "sysctl"   // read a kernel setting
	OpTerminal Op = "terminal" // open a pseudo-terminal
	OpShare    Op = "share"    // make shared memory
	OpInject   Op = "inject"   // type into the terminal with TIOCSTI
	OpInspect  Op = "inspect"  // read the environment of a process outside the session
)

// The operations that only macOS has rules for.
const (
	OpClone        Op = "clone"         // Path: create it as a clone of a readable file
	OpHereDocument Op = "here-document" // run a here-document in /bin/bash, from a read-only directory
	OpFcntlWrite   Op = "fcntl-write"   // call F_MAKECOMPRESSED or F_TRANSFEREXTENTS
	OpXPC          Op = "xpc"           // Service: look it up as an XPC service
	OpRegister     Op = "register"      // Service: register it as a Mach service
	OpDriver       Op = "driver"        // Service: open the IOKit user client of that class
)

// Action is an operation on a target.
type Action struct {
	Op      Op     `json:"op"`
	Path    string `json:"path,omitempty"`
	Host    string `json:"host,omitempty"`
	Port    uint16 `json:"port,omitempty"`
	Service string `json:"service,omitempty"`
	// Directory says that Path is a directory, which a rule with FilesOnly leaves alone.
	Directory bool `json:"is_directory,omitempty"`
}

// Target is the action's subject as a user would type it.
func (a Action) Target() string {
	return Rule{Path: a.Path, Host: a.Host, Port: a.Port, Service: a.Service}.Target()
}

// Decision is a policy's answer. The zero value refuses.
type Decision struct {
	Allowed bool
	Reason  string
	// Rule is the rule that decided. It is the zero Rule where a default applied.
	Rule Rule
}

func because(allowed bool, r *Rule, format string) Decision {
	if r.Source == FromManaged && !allowed {
		format += ", by your administrator's " + string(FromManaged)
	}
	return Decision{Allowed: allowed, Reason: fmt.Sprintf(format, r.Target()), Rule: *r}
}

// Decide answers whether a profile allows an action, and why.
func (p *Policy) Decide(profile Profile, a Action) Decision {
	switch a.Op {
	case OpRead:
		return p.decideRead(profile, a)
	case OpExists:
		if p.Reduced {
			return Decision{Allowed: true, Reason: "Landlock hides what a file holds, and not its name"}
		}
		if p.System == Darwin && !p.Has(profile, HideExistence) {
			return Decision{Allowed: true, Reason: "macOS tells whether a file exists unless a rule forbids it"}
		}
		d := p.decideRead(profile, a)
		if d.Rule.Kind == Close && len(p.Outline(profile).Entries(a.Path)) > 0 {
			return Decision{Allowed: true, Reason: "it is on the way to something that the session can see"}
		}
		return d
	case OpWrite, OpLink:
		return p.decideWrite(profile, a)
	case OpRemove:
		return p.decideRemove(profile, a)
	case OpExec:
		return p.decideExec(profile, a)
	case OpExit:
		return Decision{Allowed: profile == Floor && p.System.fold(a.Path) == p.System.fold(p.Exit), Reason: "only nd7-exec leaves the floor, and nothing leaves a command's policy"}
	case OpConnect:
		return p.withKernel(a, p.decideConnect(profile, a))
	case OpListen:
		return p.withKernel(a, p.decideListen(profile, a.Port))
	case OpLookup:
		if r, ok := find(p.InForce(profile), func(r Rule) bool { return r.Kind == Service && r.Service == a.Service }); ok {
			return because(true, &r, "%s is granted")
		}
		return p.decideBrowser(profile, a)
	case OpRegister, OpDriver:
		return p.decideBrowser(profile, a)
	case OpSignal, OpSysctl:
		return Decision{Allowed: true, Reason: "the core rules allow it"}
	case OpTerminal:
		return p.decideFeature(profile, Terminals)
	case OpShare:
		return p.decideFeature(profile, SharedMemory)
	case OpInject:
		return p.decideFeature(profile, NoInjection)
	case OpInspect:
		return p.decideFeature(profile, NoInspection)
	case OpClone:
		return p.decideWrite(profile, a)
	case OpHereDocument:
		return p.decideFeature(profile, HereDocuments)
	case OpFcntlWrite:
		return p.decideFeature(profile, NoFcntlWrites)
	case OpXPC:
		return p.decideFeature(profile, NoXPC)
	}
	return Decision{Reason: fmt.Sprintf("unknown operation %q", a.Op)}
}

func (p *Policy) decideRead(profile Profile, a Action) Decision {
	s := p.at(profile, a)
	switch access, r := s.access(); {
	case access == Own:
		return because(true, r, "the session has its own %s, and does not see yours")
	case access == Hidden && r.Kind == Seal && r.Source == FromWorkspace:
		return because(false, r, "the session has a workspace in place of %s")
	case access == Hidden && r.Kind == Seal:
		return because(false, r, "%s is nd7's own, and nothing opens it")
	case access == Hidden && r.Kind == Close:
		return because(false, r, "%s is closed, but for the project and its tools")
	case access == Hidden && r.Pattern == "" && !p.System.Within(a.Path, r.Path):
		return because(false, r, "%s is hidden, and so are its backup and swap files")
	case access == Hidden && r.Source == FromMove:
		return because(false, r, "a hidden file was moved to %s")
	case access == Hidden:
		return because(false, r, "%s is hidden")
	case s.read != nil:
		return because(true, s.read, "%s is opened for reading")
	default:
		return Decision{Allowed: true, Reason: "all that is not hidden can be read"}
	}
}

func (p *Policy) decideWrite(profile Profile, a Action) Decision {
	s := p.at(profile, a)
	s.closed = nil // No closed path is writable, and the reason is the same as for a visible one.
	switch access, r := s.access(); {
	case access == Own || access == Hidden:
		return p.decideRead(profile, a)
	case access == Writable && r.Layered:
		return because(true, r, "%s is writable through the project's own layer, and yours stays as it is")
	case access == Writable:
		return because(true, r, "%s is writable")
	case r == nil:
		return Decision{Reason: "it is outside every writable directory"}
	case r.Kind == Freeze:
		return because(false, r, "%s is nd7's own, and nothing opens it")
	default:
		return because(false, r, "%s is protected")
	}
}

func (p *Policy) decideRemove(profile Profile, a Action) Decision {
	if p.Reduced {
		return p.decideWrite(profile, Action{Path: filepath.Dir(a.Path), Directory: true})
	}
	d := p.decideWrite(profile, a)
	same := func(anchor string) bool { return p.System.fold(anchor) == p.System.fold(a.Path) }
	if d.Allowed && slices.ContainsFunc(p.Anchors(profile), same) {
		return Decision{Reason: "the boundary depends on it staying where it is"}
	}
	return d
}

func (p *Policy) decideExec(profile Profile, a Action) Decision {
	// A hidden file is not there to run on Linux. Seatbelt checks running separately from reading.
	if d := p.decideRead(profile, a); !d.Allowed && p.System == Linux {
		return d
	}
	if !p.LimitExec {
		return Decision{Allowed: true, Reason: "the session has no exec allowlist"}
	}
	if r, ok := find(p.InForce(profile), func(r Rule) bool { return r.Kind == Exec && p.System.Within(a.Path, r.Path) }); ok {
		return because(true, &r, "%s is on the exec allowlist")
	}
	return Decision{Reason: "it is not on the exec allowlist"}
}

func (p *Policy) decideFeature(profile Profile, f FeatureName) Decision {
	widens := Rule{Kind: Feature, Feature: f}.Widens()
	if p.System == Linux {
		return Decision{Allowed: widens, Reason: string(f) + " is always in force on Linux"}
	}
	if r, ok := find(p.InForce(profile), func(r Rule) bool { return r.Feature == f }); ok {
		return because(widens, &r, "%s is in force")
	}
	return Decision{Allowed: !widens, Reason: string(f) + " is not in force"}
}
