package e2e

import (
	"encoding/json"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestAllowAndRevokeRefuseBadInput(t *testing.T) {
	w := newWorkspace(t)
	w.ND7("allow", w.Outside).Fails(1, "no session is running")
	s := w.Start("--write", w.Mkdir("~/fixed"))
	record := "~/.nd7/sessions/" + s.PID + "/record.json"
	before := w.Read(record)
	w.ND7("allow").Fails(2, "name something")
	w.ND7("allow", w.Outside, "~/missing").Fails(1, "missing does not exist")
	w.ND7("allow", "--create", "~/new/deep", "--connect", "0").Fails(1, "not a port")
	w.ND7("allow", "--create", "a\nb").Fails(1, "control character")
	w.ND7("allow", "--create", "~/.nd7/new").Fails(1, "nd7's own")
	w.ND7("allow", "--read", "~/.nd7").Fails(1, "nd7's own")
	w.ND7("allow", w.Bin+"/nd7-exec").Fails(1, "nd7's own")
	w.ND7("allow", "").Fails(1, "empty")
	w.ND7("allow", "--session", "1", w.Outside).Fails(1, "no session 1 is running")
	w.ND7("revoke", w.Outside).Fails(1, "no live grant")
	w.ND7("revoke", "~/fixed").Fails(1, "granted at the start")
	w.Holds(record, before)
	w.Absent("~/new", "~/.nd7/new")

	w.ND7("allow", "--create", "~/new/deep").OK().Says("session "+s.PID, "~/project")
	s.Command("touch ~/new/deep/a").OK()
	w.ND7("allow", "~/new/deep/a").OK()
	w.ND7("revoke", "~/new/deep/a").OK().Says("can still write")
	s.End().OK().Says("nd7 run --write " + w.Path("~/fixed") + " --write " + w.Path("~/new/deep") + " /bin/bash")
}

func TestChoosingASession(t *testing.T) {
	w := newWorkspace(t)
	first := w.Start()
	w.Dir = w.Mkdir("~/second")
	second := w.Start()
	w.Dir = w.Mkdir("~/second/sub")
	w.ND7("allow", w.Outside).OK().Says("session " + second.PID)
	w.Dir = w.Home
	w.ND7("allow", w.Outside).Fails(1, "choose one").Says("--session "+first.PID, "--session "+second.PID)

	var status struct {
		Sessions []struct {
			PID     json.Number
			Project string
			Grants  []policy.Rule
		}
	}
	w.Must(json.Unmarshal([]byte(w.ND7("status", "--json").OK().Out), &status))
	grants := map[string]int{}
	for _, s := range status.Sessions {
		grants[s.PID.String()+s.Project] = len(s.Grants) + 1
	}
	if grants[first.PID+w.Project] != 1 || grants[second.PID+w.Path("~/second")] != 2 {
		t.Errorf("status: %+v", status)
	}
	w.ND7("status").OK().Says("write ~/outside", "no live grants")
}

func TestPolicy(t *testing.T) {
	w := newWorkspace(t)
	w.Start(harness.OpenHome).Allow(w.Outside).OK()
	granted := `(subpath "` + w.Outside + `")`
	w.ND7("policy", "--format", "sbpl").OK().Says("(deny default)", granted).Lacks("no-sandbox")
	w.ND7("policy", "--format", "sbpl", "--floor").OK().Says("no-sandbox").Lacks(granted)
	w.ND7("policy", "--format", "json").OK().Says(`"source": "nd7 allow"`)
}

func TestNetworkFlagsRefuseBadInput(t *testing.T) {
	w := newWorkspace(t)
	w.Write("file", "")
	for cause, flags := range map[string][]string{
		"every host": {"--host", "*"}, "anyone's host": {"--host", "*.com"}, "not a host name": {"--host", "a\x01b.com"},
		"use --connect": {"--host", "a.com:22"}, "public addresses": {"--host", "10.0.0.1"}, "not a socket": {"--connect", "./file"}, "HOST:PORT": {"--connect", "a.com"}, "not a port": {"--listen", "x"},
	} {
		w.Run("true", flags...).Fails(125, cause)
	}
	w.Run("true", "--network", "https", "--host", "a.com").OK().Says("takes --network filter")
	w.Start("--network", "off").Allow("--host", "a.com").Fails(1, "--connect a.com:443")
}

func TestAServerIsReachedByTheNextCommandAndTheUser(t *testing.T) {
	w := newWorkspace(t)
	port := freePort(w)
	s := w.Start("--listen", port)
	s.Command(harness.ServeScript("127.0.0.1:" + port)).OK()
	s.Command(helper("dial", "tcp", "127.0.0.1:"+port)).OK()
	w.Sh(helper("dial", "tcp", "127.0.0.1:"+port)).OK()
	s.Command("kill $(cat pid)").OK()
}

// freePort is below the range that the system hands out by itself.
// It does not try to listen, since a process that another test is starting could keep that socket open.
func freePort(w *harness.Workspace) string {
	for {
		port := strconv.Itoa(20000 + os.Getuid()%10*1000 + int(lastPort.Add(1)))
		c, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return port
		}
		w.Must(c.Close())
	}
}

var lastPort atomic.Int32
