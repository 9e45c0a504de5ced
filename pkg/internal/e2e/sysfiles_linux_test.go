package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestUnansweredLookupsStarveNoOthers(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	dropped := w.ForwardDNS("127.0.0.54:53")
	// The queries outnumber the lookups that nd7 keeps waiting. An answered one between them shows that no socket's queue is full.
	const lookUp = `for i in $(seq 1000 1699); do printf "\0\1\1\0\0\1\0\0\0\0\0\0\013silent-$i\7example\0\0\1\0\1" > /dev/udp/127.0.0.54/53; [ $((i % 20)) != 0 ] || getent hosts between.example > /dev/null; done
RES_OPTIONS="timeout:3 attempts:1" curl -sSk https://answered.example`
	const setUp = "echo nameserver 127.0.0.54 | cover /etc/resolv.conf"
	w.OnMachine(setUp, lookUp).OK().Prints(harness.Greeting)
	dropped.Store(0)
	w.OnMachine(setUp, "nd7 run --quiet --network https -- bash -c '"+lookUp+"'").OK().Prints(harness.Greeting)
	if n := dropped.Load(); n < 700 {
		t.Errorf("only %d queries went unanswered", n)
	}
}

// fakeNSCD answers glibc's requests for one user and one group, and records the key of every request.
func fakeNSCD(c net.Conn, asked *sync.Map) {
	const version, found, userByName, userByID, groupByID = 2, 1, 0, 1, 3
	var request struct{ Version, Type, KeySize int32 }
	if binary.Read(c, binary.NativeEndian, &request) != nil {
		return
	}
	key, _ := io.ReadAll(io.LimitReader(c, int64(request.KeySize)))
	asked.Store(strings.TrimSuffix(string(key), "\x00"), true)
	switch request.Type {
	case userByName, userByID:
		_ = binary.Write(c, binary.NativeEndian, []int32{version, found, 6, 5, 4242, 4242, 1, 10, 10})
		_, _ = io.WriteString(c, "alice\x00hash\x00\x00/run/home\x00/bin/bash\x00")
	case groupByID:
		_ = binary.Write(c, binary.NativeEndian, []int32{version, found, 5, 2, 4242, 0})
		_, _ = io.WriteString(c, "team\x00x\x00")
	}
}

func TestAUserFromNSCDResolvesButNoHost(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Online()
	var asked sync.Map
	w.Must(os.Chmod(w.Mkdir("nscd"), 0o755))
	w.ServeUnix("nscd/socket", func(c net.Conn) { fakeNSCD(c, &asked) })
	const setUp = "cover /etc/passwd < /dev/null; mkdir /run/nscd; touch /run/nscd/socket; mount --bind nscd/socket /run/nscd/socket"
	const names = "id -un; id -gn; "
	w.OnMachine(setUp, names+"getent ahosts outside.example >&2").OK().Prints("alice\nteam\n")
	w.OnMachine(setUp, "nd7 run --quiet --network filter -- nd7-exec -c '"+names+"! grep hash /etc/passwd && ! getent ahosts inside.example'").OK().Prints("alice\nteam\n")
	for host, want := range map[string]bool{"outside.example": true, "inside.example": false} {
		if _, got := asked.Load(host); got != want {
			t.Errorf("nscd was asked for %s: %v", host, got)
		}
	}
}
