package wire

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzLaunch(f *testing.F) {
	f.Add([]byte("run\x0018\x001024\x000\x001\x00\x00/dir\x002\x00echo a\x00A=b\x00"), uint8(1))
	f.Add([]byte("run\x00-1\x00"), uint8(0))
	f.Add([]byte("run\x000\x000\x000\x009223372036854775807\x00\x00\x00"), uint8(3))
	f.Fuzz(func(t *testing.T, body []byte, files uint8) {
		m, err := readBody(bytes.NewReader(body), uint32(len(body)))
		if err != nil {
			return
		}
		if again := strings.Join(append([]string{string(m.Verb)}, m.Fields...), "\x00") + "\x00"; again != string(body) {
			t.Fatalf("%q was read as %q", body, again)
		}
		m.FDs = make([]int, files)
		first, err := m.Launch()
		if err != nil {
			return
		}
		second, err := first.Message().Launch()
		if diff := cmp.Diff(first, second); err != nil || diff != "" || len(first.Args) == 0 {
			t.Errorf("%q: %v\n%s", body, err, diff)
		}
	})
}
