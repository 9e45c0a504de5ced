package forge

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// FuzzPush requires that a push which passes arrives unchanged, and that a lax server finds no command for another's branch in it.
func FuzzPush(f *testing.F) {
	f.Add(packets(zero+" "+two+" refs/heads/new\x00report-status push-options", one+" "+two+" refs/heads/mine") + packets("ci.skip") + "PACK")
	f.Add(packets(one + " " + two + " refs/heads/main"))
	f.Fuzz(func(t *testing.T, body string) {
		server := &fixture{branches: []string{"mine"}}
		if server.outcome(server.scope(), pushOf(body)) != "sent" || server.body == flushPacket {
			return
		}
		lines, _ := readLines(strings.NewReader(body))
		for _, line := range lines {
			command, _, _ := strings.Cut(line, "\x00")
			if words := strings.Fields(command); server.body != body || (len(words) > 2 && words[0] != zero && words[0] != zero+zero[:24] && words[2] != "refs/heads/mine") {
				t.Errorf("the server got %q", server.body)
			}
		}
	})
}

// FuzzPackets requires that the packets of a stream do not depend on how it is cut, and that no answer of a server's is fatal.
func FuzzPackets(f *testing.F) {
	f.Add([]byte(packets("# service=git-upload-pack\n")+packets(one+" HEAD\x00symref=HEAD:refs/heads/a", one+" refs/heads/a")), uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		var got [2][]string
		for i, step := range []int{len(stream) + 1, int(size) + 1} {
			w := &packetWriter{each: func(data []byte) { got[i] = append(got[i], string(data)) }}
			for part := range slices.Chunk(stream, step) {
				_, _ = w.Write(part)
			}
		}
		a, _ := readAdvertisement(bytes.NewReader(stream))
		if !slices.Equal(got[0], got[1]) || !bytes.Contains(stream, []byte(a.head)) {
			t.Errorf("got %q, %q and %v", got[0], got[1], a)
		}
	})
}

// FuzzDocument requires that a document means the same once it is respelled, and that a read-only token sends no mutation.
func FuzzDocument(f *testing.F) {
	f.Add(`mutation M($a: [In!] = [{b: -1.5e3}]) @c { d: e(f: $a, g: """h "" \""" """) ...I } # j` + "\nfragment I on K { l(m: \"\\u00e9\") }")
	f.Add(`{ a }`)
	f.Fuzz(func(t *testing.T, document string) {
		document = strings.ToValidUTF8(document, "")
		before, err := mutationsOf(document, nil)
		if respelled, failure := respell(document); err == nil && failure == nil {
			if after, err := mutationsOf(respelled, nil); err != nil || fmt.Sprint(after) != fmt.Sprint(before) {
				t.Errorf("%q has %v, and %q has %v, %v", document, before, respelled, after, err)
			}
		}
		server := &fixture{}
		scope := server.scope()
		scope.ReadOnly = true
		if server.outcome(scope, graphQL(document, "")) != "sent" {
			return
		}
		sent, _ := decodeObject([]byte(server.body))
		parsed, err := parser.ParseQuery(&ast.Source{Input: sent["query"].(string)})
		if err != nil {
			t.Fatalf("the server got %s: %v", server.body, err)
		}
		for _, operation := range parsed.Operations {
			for _, selection := range operation.SelectionSet {
				if field, ok := selection.(*ast.Field); ok && operation.Operation != ast.Query && field.Name != "__typename" {
					t.Errorf("the server got %s", server.body)
				}
			}
		}
	})
}

// FuzzREST requires that a write which passes is below the project's own pull requests or issues, however its path is read.
func FuzzREST(f *testing.F) {
	f.Add("POST", "/repos/own/repo/issues/1/comments?a=b", `{"body": "text"}`)
	f.Add("DELETE", "/repos/own/repo/issues/1/labels/%2e%2e", "a=b")
	f.Fuzz(func(t *testing.T, method, target, body string) {
		server := &fixture{}
		r := request(strings.ReplaceAll(method, " ", "")+" api.github.com/"+strings.TrimPrefix(target, "/"), body, "Content-Type", formType)
		if server.outcome(server.scope(), r) != "sent" || slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.Method) {
			return
		}
		seen := strings.ToLower(strings.Replace(normalise(unescape(unescape(r.URL.Opaque))), ".git/", "/", 1))
		if !slices.ContainsFunc([]string{"/repos/own/repo/issues", "/repos/own/repo/pulls", "/markdown", "/graphql"}, func(prefix string) bool { return strings.HasPrefix(seen, prefix) }) {
			t.Errorf("the server got %s %s", r.Method, r.URL)
		}
	})
}
