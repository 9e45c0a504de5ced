package proxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/nd7-dev/nd7/pkg/internal/sys/proc"
)

// Credentials holds a session's credentials for a proxy that the whole machine can
// reach.
type Credentials struct{ User, Password string }

// NewCredentials returns a Credentials with a random password.
func NewCredentials() Credentials { return Credentials{"nd7", rand.Text()} }

// Authenticator accepts a client that sends the login. A client that sends no
// credentials, as Java does, is accepted if lsof shows that it descends from the
// process whose pid is owner.
func (l Credentials) Authenticator(owner int) Authenticator {
	var lsofMu sync.Mutex // lsof is slow, so only one runs at a time.
	return func(client net.Conn, authorization string) bool {
		if authorization != "" {
			return subtle.ConstantTimeCompare([]byte(authorization), []byte(basic(l.User, l.Password))) == 1
		}
		lsofMu.Lock()
		defer lsofMu.Unlock()
		pid := peerPID(client)
		return pid != 0 && proc.Descends(pid, owner)
	}
}

// peerPID returns the pid that has the other end of a loopback connection, or 0.
func peerPID(client net.Conn) int {
	ctx, cancel := context.WithTimeout(context.Background(), HandshakeTimeout)
	defer cancel()
	_, port, _ := net.SplitHostPort(client.RemoteAddr().String())
	for _, lsof := range []string{"/usr/sbin/lsof", "/usr/bin/lsof"} {
		out, _ := exec.CommandContext(ctx, lsof, "-nPw", "-iTCP:"+port, "-Fpn").Output() // On failure the output is empty.
		pid := 0
		for line := range strings.Lines(string(out)) {
			if number, ok := strings.CutPrefix(strings.TrimSpace(line), "p"); ok {
				pid, _ = strconv.Atoi(number)
			} else if line == fmt.Sprintf("n%s->%s\n", client.RemoteAddr(), client.LocalAddr()) {
				return pid
			}
		}
	}
	return 0
}

// Variables lists the environment variables that point programs at a proxy.
var Variables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"}

// JavaOptions is the variable from which every Java program takes options.
const JavaOptions = "JAVA_TOOL_OPTIONS"

// PreferIPv4 lets Java reach the loopback ports that a macOS profile opens. It otherwise dials ::ffff:127.0.0.1,
// which Seatbelt's localhost does not match. The user's own options come last, and so win.
func PreferIPv4(javaOptions string) string {
	const option = "-Djava.net.preferIPv4Stack=true"
	return strings.TrimSpace(option + " " + strings.TrimPrefix(javaOptions, option))
}

// Environment returns the variables for a proxy on a loopback port. A zero login
// means that the proxy needs no credentials. With a login, the proxy is the only
// route to the network, so Node and Java are configured to use it too.
func Environment(port uint16, login Credentials, javaOptions string) map[string]string {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	env := map[string]string{}
	direct := "localhost,127.0.0.1,::1"
	if own, err := os.Hostname(); err == nil {
		direct += "," + own
	}
	if login != (Credentials{}) {
		address = login.User + ":" + login.Password + "@" + address
		env["NODE_USE_ENV_PROXY"] = "1"
		env[JavaOptions] = strings.TrimSpace(fmt.Sprintf(
			"%s -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%d -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%[2]d", javaOptions, port))
	}
	for _, name := range Variables {
		env[name] = "http://" + address
		if strings.EqualFold(name, "NO_PROXY") {
			env[name] = direct
		}
	}
	return env
}
