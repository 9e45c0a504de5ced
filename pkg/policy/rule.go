package policy

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is what a rule does.
type Kind string

// Kinds that widen a policy.
const (
	Write   Kind = "write"   // Path can be changed
	Read    Kind = "read"    // Path can be seen although it is hidden or in a private directory
	Show    Kind = "show"    // Path can be seen although it is in a closed directory; it opens nothing that is hidden
	Exec    Kind = "exec"    // Path is on the exec allowlist
	Connect Kind = "connect" // the socket at Path, Host:Port, or Port on loopback can be reached
	Listen  Kind = "listen"  // a server on Port can be reached from outside the session
	Host    Kind = "host"    // Host, a name or *.suffix, passes the filter
	Service Kind = "service" // the Mach service can be looked up
	Secret  Kind = "secret"  // the proxy sends the secret that Source names to Host, which has the form HOST:PORT or *.SUFFIX:PORT
)

// Kinds that narrow it. A rule at or below a Hide or Protect rule opens that
// much of it; a rule above does not. Nothing opens Seal or Freeze.
const (
	Hide    Kind = "hide"    // Path cannot be seen or changed
	Protect Kind = "protect" // Path cannot be changed
	Seal    Kind = "seal"    // as Hide, but no grant opens it
	Freeze  Kind = "freeze"  // as Protect, but no grant opens it
	Private Kind = "private" // the session gets its own directory at Path (Linux)
)

// Close is the outer layer of a policy: Path is absent, but for what other rules name in it.
// A Show or Private rule opens that much of it, and so does a grant at any level. What is hidden stays hidden.
const Close Kind = "close"

// Feature is the kind of a rule that switches a [FeatureName] on.
const Feature Kind = "feature"

// FeatureName names a group of macOS rules that have no path or address. On
// Linux the namespaces and seccomp give the same results with no rule.
type FeatureName string

// The features.
const (
	Terminals     FeatureName = "terminals"       // open pseudo-terminals
	SharedMemory  FeatureName = "shared-memory"   // POSIX shared memory, and POSIX and System V semaphores
	OwnSockets    FeatureName = "own-sockets"     // unix sockets below the Write rules that have Sockets
	Loopback      FeatureName = "loopback"        // every port on the machine's own addresses
	NoInjection   FeatureName = "no-injection"    // refuse TIOCSTI
	NoInspection  FeatureName = "no-inspection"   // refuse other processes' environment
	HideExistence FeatureName = "hide-existence"  // refuse to say whether a hidden file exists
	HiddenENOENT  FeatureName = "hidden-enoent"   // refuse a hidden path with ENOENT, and not EPERM
	Clones        FeatureName = "clones"          // clone a file to a writable path
	CloneEXDEV    FeatureName = "clone-exdev"     // refuse to clone a directory with EXDEV, after which programs copy it
	RemoteOnly    FeatureName = "remote-only"     // keep a port that is open on every host closed on the machine itself
	HereDocuments FeatureName = "here-documents"  // let Apple's bash choose /var/tmp for its here-documents
	NoFcntlWrites FeatureName = "no-fcntl-writes" // refuse the fcntls that change a file through a read-only descriptor
	NoXPC         FeatureName = "no-xpc"          // refuse the XPC service lookups that system.sb allows
	Browser       FeatureName = "browser"         // the Mach services and the driver that headless Chromium needs
)

var (
	wideningFeatures = []FeatureName{Terminals, SharedMemory, OwnSockets, Loopback, Clones, HereDocuments, Browser}
	otherFeatures    = []FeatureName{NoInjection, NoInspection, HideExistence, HiddenENOENT, CloneEXDEV, RemoteOnly, NoFcntlWrites, NoXPC}
)

// Source says where a rule came from.
type Source string

// The sources other than presets.
const (
	FromCore        Source = "core"
	FromConfig      Source = "config"
	FromFlag        Source = "flag"
	FromProjectFile Source = ".nd7.yaml"
	FromAllow       Source = "nd7 allow"
	FromMove        Source = "moved"
	FromWorkspace   Source = "workspaces"
	// FromManaged marks the rules that root has set for the machine.
	FromManaged Source = "/etc/nd7/policy.yaml"
	// FromAgentSandbox marks the limits of an agent's own sandbox. Its hosts must have public addresses.
	FromAgentSandbox Source = "agent's sandbox"
)

// IsUsers reports whether a rule from s is one that the user has named, in a file or a flag.
func (s Source) IsUsers() bool {
	return s == FromConfig || s == FromFlag || s == FromProjectFile || s == FromAllow
}

const presetPrefix = "preset "

// FromPreset is the source of a preset's rules.
func FromPreset(name string) Source { return Source(presetPrefix + name) }

// Preset returns the name of the preset that s refers to, if it refers to one.
func (s Source) Preset() (string, bool) { return strings.CutPrefix(string(s), presetPrefix) }

const secretPrefix = "secret "

// FromSecret is the source of a secret's rules.
func FromSecret(name string) Source { return Source(secretPrefix + name) }

// Secret returns the name of the secret that s refers to, if it refers to one.
func (s Source) Secret() (string, bool) { return strings.CutPrefix(string(s), secretPrefix) }

// Rule is one line of a policy. A Path matches itself and everything below it.
type Rule struct {
	Kind Kind   `json:"kind"`
	Path string `json:"path,omitempty"`
	// Prefix makes a Write rule match every path that begins with the text of
	// Path. Only macOS has it, and it opens nothing that is hidden or protected.
	Prefix bool `json:"prefix,omitempty"`
	// Sockets makes [OwnSockets] apply to what is writable at and below the path of a Write rule. Only macOS has it.
	Sockets bool `json:"sockets,omitempty"`
	// Make creates a missing directory, on Linux, if the session could otherwise
	// create it, because only an existing path can be mounted on. A writable
	// directory with Make cannot be replaced with a symlink.
	Make bool `json:"make,omitempty"`
	// Layered makes a Write rule give the session a layer over Path: it reads the user's files, and what
	// it writes goes to [Policy.Layer]. Only Linux with namespaces has it.
	Layered bool `json:"layered,omitempty"`
	// Unreadable makes the path of a Hide rule give a permission error, where it would look empty or absent.
	Unreadable bool `json:"unreadable,omitempty"`
	// Pattern makes a Hide rule hide the entries of Path whose names match it, and not Path itself.
	// It can have *, ?, [a-z], {a,b} and \, and can begin with [AnyDepth]. Each match is hidden as if
	// a rule named it, so a grant at or below a match opens that much.
	Pattern string `json:"pattern,omitempty"`
	// Backups makes a Hide rule also hide the backup and swap files that editors leave
	// beside Path, or beside a match of Pattern, where only files count. A Read rule on Path itself ends that.
	Backups bool `json:"backups,omitempty"`
	// FilesOnly keeps Pattern and Backups from matching a directory.
	FilesOnly bool `json:"files_only,omitempty"`
	// Except is a pattern for the names of files that stay visible. It needs FilesOnly.
	Except string `json:"except,omitempty"`
	// Proxied leaves a Connect rule with a Host to the proxy, so that on macOS it does not open its port on every host.
	Proxied bool `json:"proxied,omitempty"`
	// Prune is a pattern for the names that Pattern does not match, and below which it matches nothing.
	Prune   string      `json:"prune,omitempty"`
	Host    string      `json:"host,omitempty"`
	Port    uint16      `json:"port,omitempty"`
	Service string      `json:"service,omitempty"`
	Feature FeatureName `json:"feature,omitempty"`
	Source  Source      `json:"source"`
	// Outside is the port on the machine that leads to the Port of a Listen rule. At 0 that is the
	// same one, or another if it is taken. The two can differ only for a session with its own network.
	Outside uint16 `json:"outside,omitempty"`
}

// Target is the rule's subject as a user would type it.
func (r Rule) Target() string {
	switch {
	case r.Prefix:
		return r.Path + "*"
	case r.Pattern != "":
		return strings.TrimSuffix(r.Path, "/") + "/" + r.Pattern
	case r.Outside != 0:
		return strconv.Itoa(int(r.Outside)) + ":" + strconv.Itoa(int(r.Port))
	case r.Port != 0 && strings.Contains(r.Host, ":"):
		return "[" + r.Host + "]:" + strconv.Itoa(int(r.Port))
	case r.Port != 0 && r.Host != "":
		return r.Host + ":" + strconv.Itoa(int(r.Port))
	case r.Port != 0:
		return strconv.Itoa(int(r.Port))
	default:
		return r.Path + r.Host + r.Service + string(r.Feature)
	}
}

// String returns the kind and the target.
func (r Rule) String() string { return string(r.Kind) + " " + r.Target() }

// Widens reports whether the rule can only add to what a policy allows.
func (r Rule) Widens() bool {
	switch r.Kind {
	case Write, Read, Show, Exec, Connect, Listen, Host, Service, Secret:
		return true
	case Feature:
		return slices.Contains(wideningFeatures, r.Feature)
	default:
		return false
	}
}
