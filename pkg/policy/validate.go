package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on a policy's size.
const (
	MaxGrants  = 2000
	MaxPathLen = 1023 // PATH_MAX on macOS, less the terminator
)

// CheckText refuses text that cannot be shown or put in a profile safely.
func CheckText(s string) error {
	if !utf8.ValidString(s) {
		return fmt.Errorf("%q is not valid UTF-8", s)
	}
	if strings.ContainsFunc(s, unicode.IsControl) {
		return fmt.Errorf("%q holds a control character", s)
	}
	return nil
}

// CheckPath refuses a path that no rule may contain.
func CheckPath(p string) error {
	if len(p) > MaxPathLen {
		return fmt.Errorf("%.40q... is longer than %d bytes", p, MaxPathLen)
	}
	if err := CheckText(p); err != nil {
		return err
	}
	if !path.IsAbs(p) || path.Clean(p) != p {
		return fmt.Errorf("%q is not a clean absolute path", p)
	}
	return nil
}

// CheckNetwork refuses an unknown network mode.
func CheckNetwork(n Network) error {
	if !slices.Contains([]Network{NetworkHTTPS, NetworkFilter, NetworkOff}, n) {
		return fmt.Errorf("unknown network mode %q: use https, filter or off", n)
	}
	return nil
}

// Validate reports the first thing that makes the policy unfit to enforce.
func (p *Policy) Validate() error {
	if p.System != Darwin && p.System != Linux {
		return fmt.Errorf("unknown system %q", p.System)
	}
	if err := CheckNetwork(p.Network); err != nil {
		return err
	}
	if err := errors.Join(CheckPath(p.Project), CheckPath(p.Exit), p.Workspace.validate(p.System)); err != nil {
		return err
	}
	for _, optional := range []string{p.Terminal, p.Layer} {
		if err := CheckPath(cmp.Or(optional, "/")); err != nil {
			return err
		}
	}
	if len(p.Grants) > MaxGrants {
		return fmt.Errorf("a session holds at most %d live grants: grant a common parent directory instead", MaxGrants)
	}
	for _, g := range p.Grants {
		if !g.Widens() {
			return fmt.Errorf("%q narrows the policy, so it cannot be a live grant", g)
		}
	}
	for _, r := range p.InForce(Command) {
		if err := r.validate(p.System); err != nil {
			return err
		}
		if r.Outside != 0 && r.Outside != r.Port && !p.PrivateNetwork() {
			return fmt.Errorf("the session shares your loopback, so port %d cannot lead to another: have the server listen on that port", r.Outside)
		}
		if r.Layered && (r.Kind != Write || !p.hasMounts() || p.Layer == "") {
			return fmt.Errorf("the rule %q cannot be layered: that takes a write rule, Linux with namespaces, and a directory for the layer", r)
		}
	}
	if p.Reduced {
		return p.validateReduced()
	}
	return nil
}

// validateReduced refuses rules that only a namespace can enforce.
func (p *Policy) validateReduced() error {
	switch {
	case p.System != Linux:
		return errors.New("--reduced is for Linux without user namespaces; macOS needs none")
	case p.Network != NetworkHTTPS:
		return fmt.Errorf("--reduced cannot keep the network mode %s: it can limit ports but not hosts", p.Network)
	}
	if r, found := find(p.Rules, func(r Rule) bool { return r.Pattern != "" }); found {
		return fmt.Errorf("--reduced cannot hide %s, since Landlock has no rules on names: name each path, or leave the pattern out", r.Target())
	}
	t := p.tree(Command)
	for _, r := range t.regions() {
		if r.Access == Own {
			return fmt.Errorf("--reduced cannot give the session its own %s", r.Path)
		} else if r.Outer == Writable && r.Access != Writable {
			return fmt.Errorf("--reduced cannot guard %s, even if it is missing now, inside the writable %s: grant a directory that does not hold it, or do not hide it",
				r.Path, t.at(path.Dir(r.Path)).write.Path)
		}
	}
	return nil
}

func (r Rule) validate(system System) error {
	if err := cmp.Or(CheckText(r.Host+r.Service+string(r.Source)), r.checkPatterns()); err != nil {
		return err
	}
	if ((r.Prefix || r.Sockets) && (r.Kind != Write || system != Darwin || r.Prefix == r.Sockets)) || (r.Kind == Private && system != Linux) {
		return fmt.Errorf("%s cannot enforce the rule %q", system, r)
	}
	var complete bool
	switch r.Kind {
	case Write, Read, Show, Exec, Close, Hide, Protect, Seal, Freeze, Private:
		return cmp.Or(CheckPath(r.Path), r.checkFields())
	case Connect:
		if r.Port == 0 {
			return cmp.Or(CheckPath(r.Path), r.checkFields())
		}
		complete = true
	case Listen:
		complete = r.Port != 0
	case Host, Secret:
		complete = r.Host != ""
	case Service:
		complete = r.Service != ""
	case Feature:
		complete = slices.Contains(wideningFeatures, r.Feature) || slices.Contains(otherFeatures, r.Feature)
	}
	if !complete {
		return fmt.Errorf("unknown or incomplete rule %q", r)
	}
	return cmp.Or(r.checkFields(), r.checkWildcard())
}

// checkFields refuses a field that the rule's kind does not use. Its author
// would expect an effect, such as a port limit on a Host rule, that it does not have.
func (r Rule) checkFields() error {
	// Clear the fields that the kind uses, and see what is left.
	rest := r
	switch r.Kind {
	case Write, Hide, Protect, Seal, Freeze, Private:
		rest.Path, rest.Make = "", false
		rest.Unreadable = r.Unreadable && r.Kind != Hide
	case Read, Show, Exec, Close:
		rest.Path = ""
	case Connect:
		if r.Port == 0 {
			rest.Path = ""
		} else {
			rest.Host, rest.Port = "", 0
			rest.Proxied = r.Proxied && r.Host == ""
		}
	case Listen:
		rest.Port, rest.Outside = 0, 0
	case Host, Secret:
		rest.Host = ""
	case Service:
		rest.Service = ""
	case Feature:
		rest.Feature = ""
	}
	var field string
	switch {
	case rest.Path != "":
		field = "Path"
	case rest.Proxied:
		field = "Proxied"
	case rest.Make:
		field = "Make"
	case rest.Host != "":
		field = "Host"
	case rest.Port != 0:
		field = "Port"
	case rest.Outside != 0:
		field = "Outside"
	case rest.Service != "":
		field = "Service"
	case rest.Feature != "":
		field = "Feature"
	default:
		return nil
	}
	return fmt.Errorf("the field %s does not belong in the rule %q", field, r)
}

// checkWildcard allows a wildcard only in a Host or Secret rule, and only as "*." before
// a domain of two labels or more. It does not consult the public suffix list,
// which is too large to link into nd7-exec.
func (r Rule) checkWildcard() error {
	if !strings.Contains(r.Host, "*") {
		return nil
	}
	if r.Kind != Host && r.Kind != Secret {
		return fmt.Errorf("the rule %q has a wildcard, which only a host rule or a secret can have", r)
	}
	if strings.Trim(r.Host, "*.") == "" {
		return fmt.Errorf("the rule %q would allow every host: for that, use the network mode https", r)
	}
	domain := strings.TrimPrefix(r.Host, "*.")
	labels := strings.Split(domain, ".")
	if strings.Contains(domain, "*") || len(labels) < 2 || slices.Contains(labels, "") {
		return fmt.Errorf("the rule %q has an invalid wildcard: use the form *.example.com", r)
	}
	return nil
}
