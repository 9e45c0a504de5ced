package e2e

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/digest"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTheReportHasWhatASessionDidAndNoSecret(t *testing.T) {
	w := newWorkspace(t)
	forge := harness.NewForge(w)
	w.Write("api/.env", "DB_PASSWORD='correct horse battery'\n")
	w.Write("old", "old")
	w.Setenv("KEPT_TOKEN=plainlookingvalue", "GH_TOKEN="+forge.Token)
	s := w.Start("--name", "nightly", "--undo", "--secret", "github", "--env", "KEPT_TOKEN")
	s.Command("rm old; echo new > 'new <b>'; " + addServer).OK()
	s.Command("echo plainlookingvalue 'correct horse battery'; exit 3").Exits(3)
	s.Command(harness.Curl(`-H "Authorization: Bearer $GH_TOKEN" 'https://api.github.com/user?key=inthequery'`)).OK().Says(harness.SignedIn)
	s.Command(harness.Curl("-H 'Authorization: Bearer typedbythemodel' https://unlisted.example")).Refused(harness.Disconnected)
	s.Allow("--host", "later.example").OK()
	w.ND7("report").OK().Says("still running", "deleted `old`")
	s.End().OK()
	secrets := []string{"plainlookingvalue", "correct horse", "typedbythemodel", "inthequery", forge.Token, w.Home}
	w.ND7("report").OK().Lacks(secrets...).Says("**exit 0**", "added `new <b>`", "deleted `old`", "4 commands, of which 2 failed", "**exit 3 after", "- `api.github.com:443`",
		"`--host later.example`", "`connect to unlisted.example:443`", "`.mcp.json`: `created and", "`github`: `GET api.github.com/user`, status 200").Lacks("†")
	var d digest.Digest
	w.Must(json.Unmarshal([]byte(w.ND7("report", "--session", "nightly", "--json").OK().Lacks(secrets...).Out), &d))
	if c := d.Commands[1]; *c.Code != 3 || c.Milliseconds < 1 || c.ExitReported || d.Session.Refusals != 2 {
		t.Errorf("the second command is %+v, in %+v", c, d.Session)
	}
	w.ND7("log").OK().Says("#2 exit 3 after").Lacks("plainlookingvalue")
}

func TestALogOfTheReleaseHasAReportAndAnOutcome(t *testing.T) {
	w := newWorkspace(t)
	old, err := testdata.ReadFile("testdata/" + harness.Release + "/log.jsonl")
	w.Must(err)
	var start struct{ Session struct{ PID json.Number } }
	w.Must(json.NewDecoder(bytes.NewReader(old)).Decode(&start))
	pid := start.Session.PID.String()
	w.Write("~/.nd7/logs/20260101T000000Z-"+pid+".jsonl", string(old))
	w.ND7("report", "--session", pid).OK().Says("nd7 session "+pid, "no end was logged", "no checkpoints")
	s := w.Start()
	w.Must(s.Process.Process.Kill())
	s.End()
	w.ND7("status", "--all").OK().Says(pid, "exit ", s.PID, "killed")
	w.ND7("status").OK().Lacks(pid)
}

func TestFailOnRefusal(t *testing.T) {
	w := newWorkspace(t)
	w.Online()
	const flag = "--fail-on-refusal"
	refused := harness.Curl("https://unlisted.example") + " || true"
	w.Run(harness.Curl("https://registry.npmjs.org"), flag).OK()
	w.Run(refused).OK()
	w.Run(refused, flag).Exits(123).Says("1 thing stayed refused or held")
	w.Run(refused+"; exit 7", flag).Exits(7)
	w.Run(addServer, flag).Exits(123)
	w.ND7("status", "--all", "--json").OK().Says(`"outcome": "refused"`)
	s := w.Start(flag)
	s.Floor(refused).OK()
	s.Allow("--host", "unlisted.example").OK()
	s.End().OK()
}
