package hint

import (
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/sys/ascii"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// These are matched against text in lower case.
var (
	refusedCall = lazy.Regexp(`operation not permitted|permission denied|\beperm\b|\beacces\b`)
	// bindCall is the call, as Go, Node, Python, Ruby and Rust's libraries name it beside the error.
	bindCall = lazy.Regexp(`(?:^|[\s"(])(?:bind(?:ing)?|listen)(?:[\s:"]|\(2\))`)
	// unixAddress marks the bind of a unix socket, for which no port would help.
	unixAddress = lazy.Regexp(`listen unix|(?:bind|listen).*[\s'"\x60][.~]*/`)
	// boundPort is the port at the end of an address. That of an IPv6 address without brackets comes after its last group.
	boundPort = lazy.Regexp(`(?:(?:\d+\.\d+\.\d+\.\d+|\]|localhost|::1?| ):|port |', )(\d{1,5})\b`)
	// portArgument is a word of a command that may be a port.
	portArgument = lazy.Regexp(`[\s=:](\d{4,5})(?:$|[\s;&|)"'])`)
)

// matchBind finds a refused bind to a port. Python names the call on the line before the error, and Java on the next.
func matchBind(earlier, line, next string) (c errorMatch, ok bool) {
	earlier, line, next = ascii.Lower(earlier), ascii.Lower(line), ascii.Lower(next)
	if !refusedCall().MatchString(line) {
		return c, false
	}
	switch {
	case strings.Contains(line, "java.net."): // Gradle prints no stack.
		ok = !strings.Contains(line+next, "connect") && !strings.Contains(next, "unixdomain")
	case bindCall().MatchString(line):
		ok = true
	case strings.Contains(earlier, ".bind(") && !hasPath(line):
		line, ok = earlier, true
	}
	if !ok || unixAddress().MatchString(line) {
		return c, false
	}
	c.Kind = Bind
	if ports := boundPort().FindAllStringSubmatch(strings.ReplaceAll(line, `",`, `',`), -1); ports != nil {
		c.Port = number(ports[len(ports)-1][1])
		c.AnyPort = c.Port == 0
	} else {
		// Node and Ruby leave a port of 0 out of the address.
		c.AnyPort = strings.Contains(line, "listen e") || strings.Contains(line, "bind e") || strings.Contains(line, "bind(2) for")
	}
	return c, true
}

// bind returns the ports that a refused bind may have meant, where 0 is any free one. If the error
// has none, as Java's has not, the kernel's report tells. Without that, the command may name it.
func (m matcher) bind(c errorMatch) (all []Attempt) {
	b := backend.For(m.Policy)
	ports := []uint16{c.Port}
	if c.Port == 0 && !c.AnyPort {
		ports = m.server.refusedPorts()
	}
	if len(ports) == 0 {
		if groups := portArgument().FindStringSubmatch(m.Text); groups != nil && number(groups[1]) >= 1024 {
			ports = append(ports, number(groups[1]))
		}
		ports = append(ports, 0)
	}
	for _, port := range ports {
		if !b.PrivateNetwork && (port != 0 || b.Kind == backend.Seatbelt) {
			all = append(all, Attempt{Action: policy.Action{Op: policy.OpListen, Port: port}})
		}
	}
	return all
}

// mayBeBind reports whether an error that names neither a call nor a path, as Rust's do not, came with a bind that the kernel refused.
func (m matcher) mayBeBind(c errorMatch) bool {
	return c.Kind == NotPermitted && !slices.ContainsFunc(c.Paths, hasPath) && len(m.server.refusedPorts()) > 0
}

// refusedPorts returns those on which the kernel has refused to let a server listen since the last command began.
func (w *Recorder) refusedPorts() []uint16 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.ports)
}

// javaHint is for a Java program that started without the option that nd7 gives it where a port is open from the start.
const javaHint = "To reach a port on localhost that was granted during the session, Java needs JAVA_TOOL_OPTIONS=-Djava.net.preferIPv4Stack=true."

// needsJavaHint reports whether a Java program has been refused a port on macOS.
func (m matcher) needsJavaHint(refusals []Refusal) bool {
	listens := slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Op == policy.OpListen })
	return listens && backend.For(m.Policy).Kind == backend.Seatbelt && strings.Contains(m.Output, "java.net.")
}
