package tools

import (
	"fmt"
	"strings"
	"testing"
)

// lookUp is a command that prints a name's records of one type, or the resolver's error code.
func lookUp(kind, name string) string {
	return fmt.Sprintf(`node -e 'dns.resolve("%s", "%s", (failure, found) => console.log(failure ? failure.code : JSON.stringify(found)))'`, name, kind)
}

func TestRecordsOfAnAllowedName(t *testing.T) {
	w := newWorkspace(t)
	w.Need("node")
	internet := w.Online()
	s := w.Start("--network", "filter", "--host", "db.example", "--host", "*.wild.example", "--connect", "port.example:27017")
	for _, c := range []struct{ kind, name, want string }{
		{"SRV", "_mongodb._tcp.db.example", `"name":"server0.example","port":27017`},
		{"SRV", "_mongodb._tcp.port.example", "server0.example"},
		{"SRV", "_unusual._tcp.a.wild.example", "server0.example"},
		{"SRV", "many.wild.example", "server29.example"},
		{"TXT", "db.example", strings.Repeat("t", 255) + `","end`},
		{"MX", "db.example", `"exchange":"server0.example"`},
		{"NS", "db.example", "server0.example"},
		{"CNAME", "alias.wild.example", "server0.example"},
		{"CNAME", "db.example", "ENODATA"},
		{"TXT", "missing.wild.example", "ENOTFOUND"},
	} {
		s.Command(lookUp(c.kind, c.name)).OK().Says(c.want)
	}
	for _, c := range []struct{ kind, name string }{
		{"SRV", "_mongodb._tcp.refused-db.example"},
		{"SRV", "_data._tcp.db.example"},
		{"SRV", "_mongodb._data.db.example"},
		{"SRV", "_mongodb._tcp.data.db.example"},
		{"TXT", "_ldap._tcp.db.example"},
		{"TXT", "data.db.example"},
		{"MX", "refused-mail.example"},
	} {
		s.Command(lookUp(c.kind, c.name)).OK().Says("ENOTFOUND")
		if internet.LookedUp(c.name) {
			t.Errorf("%s was looked up", c.name)
		}
	}
	s.End().Says("nd7 allow --host refused-db.example")
}
