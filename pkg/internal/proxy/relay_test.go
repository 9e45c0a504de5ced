package proxy

import (
	"net"
	"testing"
	"time"
)

func init() { stallTimeout = time.Second }

// socketPair returns both ends of a loopback connection.
func socketPair(t *testing.T) (near, far net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	near, err = net.Dial("tcp", l.Addr().String())
	if err == nil {
		far, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestARelayEndsIfItsClientGoesWhileTheServerDoesNotRead(t *testing.T) {
	client, accepted := socketPair(t)
	dialled, _ := socketPair(t)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		relay(accepted, dialled, nil)
	}()
	var err error
	for chunk := make([]byte, 1<<20); err == nil; {
		_ = client.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = client.Write(chunk)
	}
	reset(client)
	select {
	case <-ended:
	case <-time.After(2 * time.Minute):
		t.Error("the relay still holds its slot")
	}
}
