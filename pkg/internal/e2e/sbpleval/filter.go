package sbpleval

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A filter reports whether a rule applies to a request.
type filter func(Request) bool

// A compiler makes a filter from the arguments that follow its name.
type compiler func(args []node) (filter, error)

func bare(f filter) compiler {
	return func(args []node) (filter, error) {
		if len(args) != 0 {
			return nil, errors.New("too many arguments")
		}
		return f, nil
	}
}

func ofString(compile func(string) (filter, error)) compiler {
	return func(args []node) (filter, error) {
		if len(args) != 1 || args[0].kind != stringNode {
			return nil, errors.New("expected one string")
		}
		return compile(args[0].text)
	}
}

// ofRegex matches a field of the request, unless that field is empty. Seatbelt
// has POSIX regular expressions, so Go's extensions, such as \d, are refused.
func ofRegex(flags string, field func(Request) string) compiler {
	// The tests parse thousands of profiles, which share most of their expressions.
	var mu sync.Mutex
	compiled := map[string]*regexp.Regexp{}
	return func(args []node) (filter, error) {
		if len(args) != 1 || (args[0].kind != regexNode && args[0].kind != stringNode) {
			return nil, errors.New("expected one regular expression")
		}
		mu.Lock()
		defer mu.Unlock()
		text := args[0].text
		if compiled[text] == nil {
			_, err := regexp.CompilePOSIX(text)
			if err == nil {
				compiled[text], err = regexp.Compile(flags + text)
			}
			if err != nil {
				return nil, err
			}
		}
		re := compiled[text]
		return func(r Request) bool { return field(r) != "" && re.MatchString(field(r)) }, nil
	}
}

var (
	pathRegex = ofRegex("(?i)", func(r Request) string { return r.Path })
	nameRegex = ofRegex("", func(r Request) string { return r.Name })
)

// ofPath compares the request's path with an absolute one, ignoring case.
func ofPath(match func(path, arg string) bool) compiler {
	return ofString(func(arg string) (filter, error) {
		if !strings.HasPrefix(arg, "/") {
			return nil, fmt.Errorf("%q is not absolute", arg)
		}
		arg = foldCase(arg)
		return func(r Request) bool { return r.Path != "" && match(foldCase(r.Path), arg) }, nil
	})
}

func foldCase(s string) string { return strings.ToLower(strings.ToUpper(s)) }

func samePath(path, arg string) bool { return path == arg }

func within(path, dir string) bool {
	return dir == "/" || path == dir || strings.HasPrefix(path, dir+"/")
}

func nameIs(name string) filter { return func(r Request) bool { return r.Name == name } }

func globalName(name string) (filter, error) {
	return func(r Request) bool { return !r.XPC && r.Name == name }, nil
}

func globalNamePrefix(prefix string) (filter, error) {
	return func(r Request) bool { return !r.XPC && strings.HasPrefix(r.Name, prefix) }, nil
}

func driverClass(class string) (filter, error) { return nameIs(class), nil }

func xpcServicePrefix(prefix string) (filter, error) {
	return func(r Request) bool { return r.XPC && strings.HasPrefix(r.Name, prefix) }, nil
}

// fcntlCommands matches any of one or more command numbers.
func fcntlCommands(args []node) (filter, error) {
	if len(args) == 0 {
		return nil, errors.New("expected a command number")
	}
	var commands []int
	for _, arg := range args {
		command, err := strconv.Atoi(arg.text)
		if err != nil || arg.kind != symbolNode {
			return nil, fmt.Errorf("%q is not a command number", arg.text)
		}
		commands = append(commands, command)
	}
	return func(r Request) bool { return slices.Contains(commands, r.Fcntl) }, nil
}

func extension(class string) (filter, error) {
	if class != "com.apple.sandbox.pty" {
		return nil, fmt.Errorf("the extension %q is not modelled", class)
	}
	return func(r Request) bool { return r.MadeInside }, nil
}

func sameSandbox(r Request) bool { return r.SameSandbox }

func remoteAddress(address string) (filter, error) {
	matches, err := endpoint(address)
	if err != nil {
		return nil, err
	}
	return func(r Request) bool { return r.Op == "network-outbound" && matches(r) }, nil
}

// localAddress matches every outbound IP connection: the socket is not bound
// yet, so its local end says nothing about where it leads.
func localAddress(address string) (filter, error) {
	matches, err := endpoint(address)
	if err != nil {
		return nil, err
	}
	return func(r Request) bool { return (r.Op == "network-outbound" && r.Port != 0) || matches(r) }, nil
}

// endpoint reads HOST:PORT. Seatbelt knows only two hosts, * and localhost.
func endpoint(address string) (filter, error) {
	host, portText, _ := strings.Cut(address, ":")
	if host != "*" && host != "localhost" {
		return nil, fmt.Errorf("the host in %q must be * or localhost", address)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if portText != "*" && (err != nil || port == 0) {
		return nil, fmt.Errorf("the port in %q must be * or from 1 to 65535", address)
	}
	return func(r Request) bool {
		return r.Port != 0 && (host == "*" || isLocalhost(r)) && (portText == "*" || r.Port == int(port))
	}, nil
}

// isLocalhost reports whether Seatbelt's localhost matches the request's host.
// It matches every address of the machine, and the wildcard address, so a server
// that may listen there can be reached from other machines. It does not match
// an IPv4-mapped address such as ::ffff:127.0.0.1.
func isLocalhost(r Request) bool {
	addr, err := netip.ParseAddr(r.Host)
	if err != nil {
		return r.Host == "localhost"
	}
	return !addr.Is4In6() && (addr.IsLoopback() || addr.IsUnspecified() || r.OwnAddress)
}
