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

// Login is what a session shows to a proxy that the whole machine can reach.
type Login struct{ User, Password string }

// NewLogin returns a fresh one.
func NewLogin() Login { return Login{"nd7", rand.Text()} }

// Doorman admits a client that has the login. One that sends none, as Java
// does, is admitted if lsof shows that it descends from the process owner.
func (l Login) Doorman(owner int) Doorman {
	var asking sync.Mutex // lsof is slow, so a flood gets one at a time
	return func(client net.Conn, authorization string) bool {
		if authorization != "" {
			return subtle.ConstantTimeCompare([]byte(authorization), []byte(basic(l.User, l.Password))) == 1
		}
		asking.Lock()
		defer asking.Unlock()
		pid := holder(client)
		return pid != 0 && proc.Descends(pid, owner)
	}
}

// holder returns the pid that has the other end of a loopback connection, or 0.
func holder(client net.Conn) int {
	ctx, cancel := context.WithTimeout(context.Background(), HandshakeTimeout)
	defer cancel()
	_, port, _ := net.SplitHostPort(client.RemoteAddr().String())
	for _, lsof := range []string{"/usr/sbin/lsof", "/usr/bin/lsof"} {
		out, _ := exec.CommandContext(ctx, lsof, "-nPw", "-iTCP:"+port, "-Fpn").Output() // a failure lists nothing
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

// Variables are those that point programs at a proxy.
var Variables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"}

// Environment returns the variables for a proxy on a loopback port. A zero
// login is none. Where there is one, programs have no other way out, so Node
// and Java are told too.
func Environment(port uint16, login Login, javaOptions string) map[string]string {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	env, direct := map[string]string{}, "localhost,127.0.0.1,::1"
	if own, err := os.Hostname(); err == nil {
		direct += "," + own
	}
	if login != (Login{}) {
		address = login.User + ":" + login.Password + "@" + address
		env["NODE_USE_ENV_PROXY"] = "1"
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprintf(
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
