package harness

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// Helper returns a shell command that runs one of the helpers.
func Helper(args ...string) string {
	return shellword.Join(append([]string{Work("tests")}, args...)...)
}

// NewHelper adds a helper, and returns the function that makes its shell command. Call it to initialise a package's variable.
func NewHelper(name string, run func(args []string) error) func(args ...string) string {
	helpers[name] = run
	return func(args ...string) string { return Helper(append([]string{name}, args...)...) }
}

// helpers are small programs for operations that a shell script cannot do.
// The test binary runs one when its first argument names it.
var helpers = map[string]func(args []string) error{
	"echo-terminal": echoTerminal,
	"fake-agent":    runFakeAgent,
	"probe":         runProbe,
	// dial NETWORK ADDRESS prints what the server says.
	"dial": func(args []string) error {
		c, err := net.DialTimeout(args[0], args[1], 10*time.Second)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintln(c, "hello"); err != nil {
			return err
		}
		_ = c.SetDeadline(time.Now().Add(10 * time.Second))
		_, err = io.CopyN(os.Stdout, c, int64(len(Greeting)))
		return err
	},
	// get URL prints a page, as a Go program fetches it.
	"get": func(args []string) error {
		resp, err := http.Get(args[0])
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		_, err = io.Copy(os.Stdout, resp.Body)
		return err
	},
	// fetches URL N fetches a page over a new connection each time, and prints the median nanoseconds.
	"fetches": func(args []string) error {
		n, _ := strconv.Atoi(args[1])
		client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}
		var times []time.Duration
		for range n {
			start := time.Now()
			resp, err := client.Get(args[0])
			if err != nil {
				return err
			}
			times = append(times, time.Since(start))
			_ = resp.Body.Close()
		}
		slices.Sort(times)
		fmt.Println(times[n/2].Nanoseconds())
		return nil
	},
	// connections ADDRESS N hold|close opens connections that each read the greeting, and prints the
	// median nanoseconds of one. With hold it then keeps them all, and waits.
	"connections": func(args []string) error {
		n, _ := strconv.Atoi(args[1])
		var times []time.Duration
		var held []net.Conn
		for range n {
			start := time.Now()
			c, err := net.Dial("tcp", args[0])
			if err == nil {
				_, err = io.ReadFull(c, make([]byte, len(Greeting)))
			}
			if err != nil {
				return err
			}
			times = append(times, time.Since(start))
			held = append(held, c)
			if args[2] != "hold" {
				_ = c.Close()
			}
		}
		slices.Sort(times)
		fmt.Println(times[n/2].Nanoseconds())
		if args[2] == "hold" {
			time.Sleep(Timeout)
		}
		runtime.KeepAlive(held)
		return nil
	},
	// times N INPUT PROGRAM... runs a program, and prints the median milliseconds.
	"times": func(args []string) error {
		n, _ := strconv.Atoi(args[0])
		path, err := exec.LookPath(args[2])
		if err != nil {
			return err
		}
		var times []time.Duration
		for range n {
			input, err := os.Open(args[1])
			if err != nil {
				return err
			}
			cmd := &exec.Cmd{Path: path, Args: args[2:], Stdin: input}
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return err
			}
			times = append(times, time.Since(start))
			_ = input.Close()
		}
		slices.Sort(times)
		fmt.Println(times[n/2].Seconds() * 1000)
		return nil
	},
	"garbage": sendGarbage,
	// serve NETWORK ADDRESS FILE sends the greeting to each client, and makes FILE once it listens.
	"serve": func(args []string) error {
		l, err := net.Listen(args[0], args[1])
		if err != nil {
			return err
		}
		if err := os.WriteFile(args[2], nil, 0o644); err != nil {
			return err
		}
		Accept(l, greet)
		return nil
	},
}

// Greeting is what the tests' servers say.
const Greeting = "greetings\n"

func greet(c net.Conn) {
	_, _ = io.WriteString(c, Greeting)
	_, _ = io.Copy(io.Discard, c)
}

// Accept handles and then closes each connection, until the listener is closed.
func Accept(l net.Listener, handle func(net.Conn)) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer c.Close()
			handle(c)
		}()
	}
}

// Serve starts a greeting server outside any session, and returns its address.
func (w *Workspace) Serve(network, address string) string {
	w.T.Helper()
	l, err := net.Listen(network, address)
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	go Accept(l, greet)
	return l.Addr().String()
}

// ServeUnix serves a socket that every user can connect to.
func (w *Workspace) ServeUnix(name string, handle func(net.Conn)) {
	l, err := net.Listen("unix", w.Path(name))
	w.Must(err)
	w.T.Cleanup(func() { _ = l.Close() })
	w.Must(os.Chmod(w.Path(name), 0o666))
	go Accept(l, handle)
}

// Port returns the port of an address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// sendGarbage, given a network and an address, sends garbage over many connections and a flood over
// one. It then says so, and keeps some connections open and idle.
func sendGarbage(args []string) error {
	const garbled, silent, flood = 200, 20, 12 << 20
	random := rand.NewChaCha8([32]byte{})
	openings := []string{"", "\x00\x00\x00\x09run\x00", "\x00\x7f\xff\xff", `{"Clues":[{"Paths":["`, "CONNECT ", "\x16\x03\x01"}
	var held []net.Conn
	for i := range garbled + silent {
		c, err := net.Dial(args[0], args[1])
		if err != nil {
			return err
		}
		if i >= garbled {
			held = append(held, c)
			continue
		}
		_ = c.SetDeadline(time.Now().Add(time.Second))
		body := io.LimitReader(random, int64(i*7))
		if i < len(openings) {
			body = bytes.NewReader(bytes.Repeat([]byte("a"), flood))
		}
		_, _ = io.Copy(c, io.MultiReader(strings.NewReader(openings[i%len(openings)]), body)) // the server may hang up
		_ = c.Close()
	}
	fmt.Println("sent")
	time.Sleep(Timeout)
	runtime.KeepAlive(held)
	return nil
}

// ServeScript is a script that starts a greeting server and waits until it listens.
func ServeScript(address string) string {
	return "rm -f ready; " + Helper("serve", "tcp", address, "ready") + " >log 2>&1 & echo $! > pid; until [ -e ready ]; do kill -0 $! || { cat log; exit 1; }; sleep 0.01; done"
}

// Curl returns a curl command that prints its errors and cannot hang.
func Curl(args string) string { return "curl -sS --max-time 30 " + args }
