package proxy

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzQueryStream(f *testing.F) {
	for _, seed := range []string{"", "\x00", "\x00\x00", "\x00\x02ab\x00\x01c", "\x00\x05ab", "\xff\xffab"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := bytes.NewReader(stream)
		for {
			start := len(stream) - r.Len()
			query, err := readQuery(r)
			if err != nil {
				return
			}
			framed := append([]byte{byte(len(query) >> 8), byte(len(query))}, query...)
			if len(query) > maxQuerySize || !bytes.Equal(framed, stream[start:len(stream)-r.Len()]) {
				t.Fatalf("read %q at %d", query, start)
			}
		}
	})
}

func FuzzServiceHost(f *testing.F) {
	for _, seed := range []string{"_mongodb._tcp.a.example", "_data._tcp.a.example", "_sip._data.a.example", "data._sip._udp.a.example", "_sip._udp"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		host, ok := serviceHost(name)
		prefix := strings.TrimSuffix(name, host)
		listed := func(service string) bool { return prefix == service+"._tcp." || prefix == service+"._udp." }
		if ok && !slices.ContainsFunc(services, listed) {
			t.Errorf("%q can carry %q out", name, prefix)
		}
	})
}
