package proxy

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// crypto/tls makes a system call for each record of 16 KiB, and in a bulk transfer those cost more than the encryption.
const (
	// bulkSize is how much a connection carries before its records are batched.
	bulkSize = 256 << 10
	// writeBatch is below HTTP/2's default window, so that a client which uses that is not left waiting for the timer.
	writeBatch = 48 << 10
	// shortWrite is the size below which a write with nothing before it is sent at once.
	shortWrite = 4 << 10
	maxHold    = 500 * time.Microsecond
)

// batched returns a connection to put under TLS.
func batched(c net.Conn) net.Conn { return &batchWriter{Conn: &batchReader{Conn: c}} }

// batchReader reads all that has arrived in one system call.
type batchReader struct {
	net.Conn
	total    int
	buffered *bufio.Reader
}

func (r *batchReader) Read(p []byte) (int, error) {
	if r.total > bulkSize && r.buffered == nil {
		r.buffered = bufio.NewReaderSize(r.Conn, bulkSize)
	}
	if r.buffered != nil {
		return r.buffered.Read(p)
	}
	n, err := r.Conn.Read(p)
	r.total += n
	return n, err
}

// batchWriter lies under a TLS connection, and holds its records until there are enough of them or maxHold has passed.
type batchWriter struct {
	net.Conn

	mu    sync.Mutex
	total int
	held  []byte
	timer *time.Timer
}

func (w *batchWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total += len(p)
	first := len(w.held) == 0
	if first && (len(p) < shortWrite || w.total < bulkSize) {
		return w.Conn.Write(p)
	}
	w.held = append(w.held, p...)
	switch {
	case len(w.held) >= writeBatch:
		return len(p), w.send()
	case w.timer == nil:
		w.timer = time.AfterFunc(maxHold, w.flush)
	case first:
		w.timer.Reset(maxHold)
	}
	return len(p), nil
}

func (w *batchWriter) send() error {
	_, err := w.Conn.Write(w.held)
	w.held = w.held[:0]
	return err
}

func (w *batchWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.held) > 0 {
		_ = w.send() // The next write fails too.
	}
}

// SetWriteDeadline first sends what is held. crypto/tls sets a deadline when it
// closes, and that must not cut off data which it has reported as written.
func (w *batchWriter) SetWriteDeadline(t time.Time) error {
	w.flush()
	return w.Conn.SetWriteDeadline(t)
}
