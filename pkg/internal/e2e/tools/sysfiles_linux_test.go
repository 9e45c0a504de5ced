package tools

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestALinkLocalNameServer(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Need("ip")
	w.Sh("ip link add eth0 type veth peer name eth1 && ip link set eth0 up && ip link set eth1 up && ip address add fe80::53/64 dev eth0 nodad").OK()
	t.Cleanup(func() { w.Sh("ip link delete eth0").OK() })
	w.ForwardDNS("[fe80::53%eth0]:53")
	const fetch = "curl -sSk https://link.example; "
	w.OnMachine("echo nameserver fe80::53%eth0 | cover /etc/resolv.conf", fetch+"nd7 run --quiet --host link.example -- "+fetch+"nd7 run --quiet --network https -- nd7-exec -c '"+fetch+"'").
		OK().Prints(strings.Repeat(harness.Greeting, 3))
}

func TestSSHAcceptsRootsConfigFiles(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Need("ssh")
	const setUp = `mount -t tmpfs -o mode=755 ssh /etc/ssh; cd /etc/ssh; mkdir ssh_config.d
echo 'Include /etc/ssh/ssh_config.d/*.conf' > ssh_config
echo 'Include nested' > /run/linked; ln -s /run/linked ssh_config.d/a.conf
echo 'Port 2201' > nested
install -d -o 4242 /run/home/.ssh; echo 'User managed' > /run/managed; ln -s /run/managed /run/home/.ssh/config
echo 'ssh -G git.example | grep -E "^(user|port) "' > /run/show
`
	const want = "user managed\nport 2201\n"
	w.OnMachine(setUp, "sh /run/show").OK().Prints(want)
	w.OnMachine(setUp, "nd7 run --quiet --preset git-ssh -- sh /run/show").OK().Prints(want)
	w.OnMachine(setUp, `nd7 run --quiet -- sh -c 'touch ready; until [ -e granted ]; do sleep 0.05; done; nd7-exec -c "sh /run/show"' &
until [ -e ready ]; do kill -0 $!; sleep 0.05; done
nd7 allow --preset git-ssh >&2 || true; touch granted; wait $!`).OK().Prints(want)
	w.OnMachine(setUp, "nd7 run --quiet -- sh -c 'chmod u+w /etc/ssh/nested || echo >> /etc/ssh/nested'").Refused()
	w.OnMachine(setUp, "nd7 run --quiet --hide /etc/ssh/nested -- cat /etc/ssh/nested /run/linked").Says("Include").Lacks("2201")
	w.OnMachine(setUp+"chmod 666 nested", "nd7 run --quiet --preset git-ssh -- sh /run/show").Says("Bad owner or permissions")
}

func TestAnotherUserResolvesThroughUserdbAndSSSDIsReached(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	if !strings.Contains(w.Sh("/sbin/ldconfig -p").Out, "libnss_systemd") {
		harness.Skip(t, "libnss-systemd")
	}
	w.ServeUnix("userdb", func(c net.Conn) {
		request, _ := bufio.NewReader(c).ReadString(0)
		reply := `{"error":"io.systemd.UserDatabase.NoRecordFound"}`
		if strings.Contains(request, "GetUserRecord") {
			reply = `{"parameters":{"record":{"userName":"bob","uid":4343,"gid":4343,"service":"io.systemd.Home"}}}`
		}
		_, _ = io.WriteString(c, reply+"\x00")
	})
	w.ServeUnix("greeter", func(c net.Conn) {
		_, _ = io.WriteString(c, harness.Greeting)
		_, _ = io.Copy(io.Discard, c)
	})
	const setUp = `echo 'passwd: files systemd' | cover /etc/nsswitch.conf
mount -t tmpfs -o mode=755 lib /var/lib; mkdir -p /run/systemd/userdb /var/lib/sss/pipes
place() { touch $2; mount --bind $1 $2; }
place userdb /run/systemd/userdb/io.systemd.Home; place greeter /var/lib/sss/pipes/nss`
	script := "id -u bob && " + helper("dial", "unix", "/var/lib/sss/pipes/nss")
	w.OnMachine(setUp, script).OK().Prints("4343\n" + harness.Greeting)
	w.OnMachine(setUp, fmt.Sprintf("nd7 run --quiet -- nd7-exec -c %q", script)).OK().Prints("4343\n" + harness.Greeting)
}
