package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// serveTCP runs handle for each client of a new server, and returns the server's address.
// The connections stay open until the test ends, unless handle closes them.
func serveTCP(w *harness.Workspace, host string, handle func(*net.TCPConn)) string {
	l, err := net.Listen("tcp", host+":0")
	w.Must(err)
	var open sync.Map
	w.T.Cleanup(func() {
		_ = l.Close()
		for c := range open.Range {
			_ = c.(net.Conn).Close()
		}
	})
	go func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			open.Store(c, true)
			go handle(c.(*net.TCPConn))
		}
	}()
	return l.Addr().String()
}

func resetTCP(c *net.TCPConn) {
	_ = c.SetLinger(0)
	_ = c.Close()
}

// tcpClient adds a helper whose argument is an address. It connects to that as often as it calls dial.
func tcpClient(name string, run func(dial func() *net.TCPConn) error) func(args ...string) string {
	return harness.NewHelper(name, func(args []string) error {
		return run(func() *net.TCPConn {
			c, err := net.Dial("tcp", args[0])
			if err != nil {
				log.Fatal(err)
			}
			_ = c.SetDeadline(time.Now().Add(harness.Timeout))
			return c.(*net.TCPConn)
		})
	})
}

var (
	// uploadUntilReset prints what it can still read after each of its uploads has failed.
	uploadUntilReset = tcpClient("upload", func(dial func() *net.TCPConn) error {
		for range uploads {
			c := dial()
			var err error
			for chunk := make([]byte, 64<<10); err == nil; {
				_, err = c.Write(chunk)
			}
			if !errors.Is(err, syscall.ECONNRESET) {
				return err
			}
			_, _ = io.Copy(os.Stdout, c)
		}
		return nil
	})
	readAndClose = tcpClient("read-and-close", func(dial func() *net.TCPConn) error {
		c := dial()
		_, err := c.Read(make([]byte, 99))
		return errors.Join(err, c.Close())
	})
	readAndReset = tcpClient("read-and-reset", func(dial func() *net.TCPConn) error {
		c := dial()
		_, err := c.Read(make([]byte, 99))
		resetTCP(c)
		return err
	})
	giveUpOften = tcpClient("give-up", func(dial func() *net.TCPConn) error {
		for range proxy.MaxConnections + 100 {
			c := dial()
			_, err := io.WriteString(c, "?")
			if err := errors.Join(err, c.Close()); err != nil {
				return err
			}
		}
		return nil
	})
	// readGreeting waits for as long as the server takes.
	readGreeting = tcpClient("read-greeting", func(dial func() *net.TCPConn) error {
		_, err := io.CopyN(os.Stdout, dial(), int64(len(harness.Greeting)))
		return err
	})
	// halfClose sends its bytes and an EOF, and prints the length of the answer.
	halfClose = tcpClient("half-close", func(dial func() *net.TCPConn) error {
		c := dial()
		_, err := c.Write(make([]byte, halfCloseBytes))
		if err := errors.Join(err, c.CloseWrite()); err != nil {
			return err
		}
		n, err := io.Copy(io.Discard, c)
		fmt.Println(n)
		return err
	})
)

const (
	uploads        = 20
	halfCloseBytes = 8 << 20
)

func TestAServersResetArrivesAfterItsData(t *testing.T) {
	w := newWorkspace(t)
	address := serveTCP(w, harness.PublicHost, func(c *net.TCPConn) {
		_, _ = http.ReadRequest(bufio.NewReader(c))
		_, _ = io.WriteString(c, "HTTP/1.0 200 OK\r\n\r\nhalf")
		resetTCP(c)
	})
	s := w.Start("--network", "filter", "--connect", address)
	for _, run := range []func(string) harness.Result{w.Sh, s.Command} {
		for _, route := range []string{"", "--proxytunnel", "--noproxy '*'"} {
			run(harness.Curl(route+" http://"+address)).Exits(56).Says("half", "reset by peer")
		}
	}
}

func TestAResetDuringAnUploadKeepsTheAnswer(t *testing.T) {
	w := newWorkspace(t)
	address := serveTCP(w, "127.0.0.1", func(c *net.TCPConn) {
		_, _ = io.CopyN(io.Discard, c, 1<<20)
		_, _ = io.WriteString(c, "too large")
		resetTCP(c)
	})
	want := strings.Repeat("too large", uploads)
	w.Sh(uploadUntilReset(address)).OK().Prints(want)
	w.Run(uploadUntilReset(address), "--connect", harness.Port(address)).OK().Prints(want)
}

func TestAClientsResetAndARevokeArriveAsResets(t *testing.T) {
	w := newWorkspace(t)
	ended := make(chan error, 1)
	address := serveTCP(w, "127.0.0.1", func(c *net.TCPConn) {
		_, _ = io.WriteString(c, "HTTP/1.0 200 OK\r\n\r\n"+harness.Greeting)
		_, err := io.Copy(io.Discard, c)
		ended <- err
	})
	expect := func(want error) {
		t.Helper()
		select {
		case err := <-ended:
			if !errors.Is(err, want) {
				t.Errorf("the server's read ended with %v, want %v", err, want)
			}
		case <-time.After(harness.Timeout):
			t.Fatal("the server's connection is still open")
		}
	}
	s := w.Start()
	s.Allow("--connect", harness.Port(address)).OK()
	for _, run := range []func(string) harness.Result{w.Sh, s.Command} {
		run(readAndClose(address)).OK()
		expect(nil)
		run(readAndReset(address)).OK()
		expect(syscall.ECONNRESET)
	}
	s.Floor("(curl -sN http://" + address + " > got; echo $? > status) >/dev/null 2>&1 &").OK()
	w.Eventually("the stream is open", func() bool { return w.Read("got") == harness.Greeting })
	s.Revoke("--connect", harness.Port(address)).OK()
	expect(syscall.ECONNRESET)
	w.Eventually("curl has reported the reset", func() bool { return w.Read("status") == "56\n" })
}

func TestClientsThatGiveUpFreeTheirSlots(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	silent := serveTCP(w, "127.0.0.1", func(*net.TCPConn) {})
	working := w.Serve("tcp", "127.0.0.1:0")
	script := giveUpOften(silent) + " && " + readGreeting(working)
	w.Sh(script).OK().Prints(harness.Greeting)
	w.Run(script, "--connect", harness.Port(silent), "--connect", harness.Port(working)).OK().Prints(harness.Greeting)
}

func TestAHalfClosedClientGetsALateAnswer(t *testing.T) {
	w := newWorkspace(t)
	address := serveTCP(w, "127.0.0.1", func(c *net.TCPConn) {
		n, _ := io.Copy(io.Discard, c)
		time.Sleep(5 * time.Second) // The answer is to come later than the proxy would drop a client that had closed its socket.
		_, _ = c.Write(make([]byte, n))
		_ = c.Close()
	})
	want := fmt.Sprintln(halfCloseBytes)
	var control sync.WaitGroup
	control.Go(func() { w.Sh(halfClose(address)).OK().Prints(want) })
	w.Run(halfClose(address), "--connect", harness.Port(address)).OK().Prints(want)
	control.Wait()
}

// The listener inside has accepted before nd7 can know, which docs/reference/network.md states as a limit.
func TestAPortWithNoServerResets(t *testing.T) {
	w := newWorkspace(t)
	out, in := freePort(w), freePort(w)
	read := func(port string) string { return readAndClose("127.0.0.1:" + port) }
	w.Sh(read(out)).Exits(1).Says("connection refused")
	s := w.Start("--connect", out, "--listen", in)
	s.Command(read(out)).Exits(1).Says("reset by peer")
	w.Sh(read(in)).Exits(1).Says("reset by peer")
	w.Serve("tcp", "127.0.0.1:"+out)
	s.Command(read(out)).OK()
}

func TestAFailureOfTheUsersProxyIsExplained(t *testing.T) {
	t.Parallel()
	for _, cause := range []string{"407", "refused"} {
		t.Run(cause, func(t *testing.T) {
			w := newWorkspace(t)
			w.Online()
			address := "127.0.0.1:" + freePort(w)
			want := "connection refused"
			if cause == "407" {
				want = "407 Proxy Authentication Required"
				address = serveTCP(w, "127.0.0.1", func(c *net.TCPConn) {
					_, _ = http.ReadRequest(bufio.NewReader(c))
					_, _ = io.WriteString(c, "HTTP/1.1 407 Wrong password "+secret+"\r\n\r\n")
					_ = c.Close()
				})
			}
			w.Setenv("HTTPS_PROXY=http://me:" + secret + "@" + address)
			if r := w.Sh(harness.Curl("-v https://control.example")); r.Code == 0 || !strings.Contains(r.Err, cause) {
				t.Errorf("outside, curl said %q", r.Err)
			}
			s := w.Start("--host", "status.example", "--host", "proxied.example", "--host", "direct.example")
			s.Command(harness.Curl("-v https://status.example")).Says("502", want).Lacks(secret)
			s.RunWithHook(harness.Curl("https://proxied.example")).Says("HTTPS_PROXY", address, want).Lacks(secret, "nd7 allow")
			s.RunWithHook(harness.Curl("--noproxy '*' https://direct.example")).Says("HTTPS_PROXY", address, want).Lacks(secret)
			s.End().Lacks(secret)
			w.ND7("log").OK().Says("proxied.example", "direct.example", want).Lacks(secret)
		})
	}
}

func TestAProxyLoginThatIsNotEncodedIsNotShown(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("HTTPS_PROXY=http://me:p@" + secret + "/x@127.0.0.1:1")
	w.Run("true").Fails(125, "percent-encoded").Lacks(secret)
}
