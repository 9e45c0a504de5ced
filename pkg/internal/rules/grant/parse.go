package grant

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func parsePath(text string) (policy.Rule, error) { return policy.Rule{Path: text}, nil }

// IsPattern reports whether a value of Hide is a pattern: it has a * or ? in its last name, or **/ before that.
func IsPattern(value string) bool {
	dir, name := path.Split(strings.TrimRight(value, "/"))
	return strings.ContainsAny(name, "*?") || path.Base(dir) == "**"
}

// Anywhere reports whether a grant is a pattern with no directory, which applies at any depth.
func (g Grant) Anywhere() bool {
	dir, _ := path.Split(strings.TrimRight(g.Value, "/"))
	return g.Kind == Hide && IsPattern(g.Value) && (dir == "" || dir == policy.AnyDepth)
}

func parseHost(text string) (policy.Rule, error) {
	host, err := hostname.Pattern(text)
	return policy.Rule{Host: host}, err
}

// parseListen reads PORT or OUTSIDE:INSIDE.
func parseListen(text string) (r policy.Rule, err error) {
	if outside, inside, mapped := strings.Cut(text, ":"); mapped {
		text = inside
		r.Outside, err = parsePort(outside)
	}
	if err != nil {
		return r, fmt.Errorf("--listen takes PORT or OUTSIDE:INSIDE, and %w", err)
	}
	r.Port, err = parsePort(text)
	return r, err
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

// parseConnect reads PORT, HOST:PORT or the path of a socket.
func parseConnect(text string) (r policy.Rule, err error) {
	host, port, notAddress := net.SplitHostPort(text)
	switch {
	case strings.Contains(text, "://"):
		return r, errors.New("--connect takes PORT, HOST:PORT or a socket's path, not a URL")
	case strings.Contains(text, "/"):
		return parsePath(text)
	case notAddress != nil && strings.Trim(text, "0123456789-") != "":
		return r, fmt.Errorf("%q is not a port, HOST:PORT or a socket's path, which has a / in it", text)
	case notAddress != nil:
		port = text
	case host != "":
		r.Host, err = hostname.Name(host)
		if err != nil {
			return r, err
		}
		if policy.IsLoopback(r.Host) {
			r.Host = ""
		}
	}
	r.Port, err = parsePort(port)
	return r, err
}

// parseVariable refuses what is not the name of a variable, without repeating a value.
func parseVariable(name string) (policy.Rule, error) {
	if before, _, valued := strings.Cut(name, "="); valued {
		return policy.Rule{}, fmt.Errorf("env takes only a variable's name, such as %s", cmp.Or(before, "GH_TOKEN"))
	}
	return policy.Rule{}, nil
}
