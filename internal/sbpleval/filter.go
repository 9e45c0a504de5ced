package sbpleval

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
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
	return func(args []node) (filter, error) {
		if len(args) != 1 || (args[0].kind != regexNode && args[0].kind != stringNode) {
			return nil, errors.New("expected one regular expression")
		}
		if _, err := regexp.CompilePOSIX(args[0].text); err != nil {
			return nil, err
		}
		re, err := regexp.Compile(flags + args[0].text)
		if err != nil {
			return nil, err
		}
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

func globalName(name string) (filter, error) { return nameIs(name), nil }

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
		return r.Port != 0 && (host == "*" || r.Host == host) && (portText == "*" || r.Port == int(port))
	}, nil
}
