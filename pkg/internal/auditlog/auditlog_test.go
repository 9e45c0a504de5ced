package auditlog

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var session = Session{PID: 7, Program: []string{"claude", "a prompt"}}

func TestTheUsesOfASecretCrowdOutNoRefusal(t *testing.T) {
	dir := Dir(t.TempDir())
	w := dir.Create("a", session)
	for range 2 * MaxPerSource / MaxText {
		w.Add(Entry{Event: SecretUsed, Source: Proxy, Target: strings.Repeat("x", MaxText)})
	}
	w.Add(Entry{Event: Refused, Source: Proxy, Target: "refused.example"})
	if err := w.Close(0, "", 0); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(dir.Path("a")); !strings.Contains(string(data), "refused.example") || len(data) > MaxPerSource+MaxText {
		t.Errorf("the log of %d bytes is too large, or lacks the refusal", len(data))
	}
}

func TestAFloodFromInsideCrowdsNothingOut(t *testing.T) {
	dir := Dir(t.TempDir())
	w := dir.Create("a", session)
	for range 2 * MaxPerSource / MaxText {
		w.Add(Entry{Event: Command, Source: Inside, Text: strings.Repeat("x", 2*MaxText)})
	}
	w.Add(Entry{Event: Exec, Source: Kernel, Target: "/bin/ls"})
	if err := w.Close(0, "", 0); err != nil {
		t.Fatal(err)
	}
	var rest []Event
	for e, err := range Read(dir.Path("a"), true) {
		if err != nil {
			t.Fatal(err)
		} else if e.Source != Inside {
			rest = append(rest, e.Event)
		}
	}
	if info, _ := os.Stat(dir.Path("a")); fmt.Sprint(rest) != "[start note exec end]" || info.Size() > MaxPerSource+MaxText {
		t.Errorf("%d bytes, with %v", info.Size(), rest)
	}
}

func TestPruneSparesARunningSession(t *testing.T) {
	dir := Dir(t.TempDir())
	running := dir.Create("running", session)
	for i := range MaxLogs + 5 {
		if err := dir.Create(fmt.Sprint(i), session).Close(0, "", 0); err != nil {
			t.Fatal(err)
		}
	}
	dir.Prune(time.Now())
	if logs, _ := dir.List(); len(logs) < MaxLogs || len(logs) > MaxLogs+1 {
		t.Errorf("%d logs are left", len(logs))
	}
	dir.Prune(time.Now().Add(2 * MaxAge))
	if logs, _ := dir.List(); len(logs) != 1 || logs[0].Path != dir.Path("running") || running.Close(0, "", 0) != nil {
		t.Errorf("%v are left", logs)
	}
}

// The first format, which every later nd7 must read, with a torn line.
const format1 = `{"time":"2026-01-02T03:04:05Z","event":"start","source":"nd7","session":{"version":1,"pid":7,"project":"/p","program":["claude"],"network":"https","record":true}}
{"time":"2026-01-02T03:04:05Z","event":"exec","sou
{"time":"2026-01-02T03:04:05Z","event":"refused","source":"inside","op":"write","target":"/a/b","text":"why","needs":[{"flag":"write","value":"/a"}],"fix":"nd7 allow --write /a"}
{"time":"2026-01-02T03:04:05Z","event":"end","source":"nd7","code":0}
`

func TestFormats(t *testing.T) {
	for text, want := range map[string]string{
		format1: "start/p refused/a/b[--write /a] end ",
		strings.Replace(format1, `"version":1`, `"version":99`, 1): "it has format 99, and this nd7 reads up to 1",
	} {
		var got strings.Builder
		decode(strings.NewReader(text), func(e Entry, err error) bool {
			switch {
			case err != nil:
				got.WriteString(err.Error())
			case e.Session != nil:
				fmt.Fprint(&got, e.Event, e.Session.Project, " ")
			default:
				got.WriteString(strings.TrimSuffix(fmt.Sprintf("%s%s%v", e.Event, e.Target, e.Grants), "[]") + " ")
			}
			return true
		})
		if got.String() != want {
			t.Errorf("got %q, want %q", &got, want)
		}
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(format1)
	f.Add("\x1b[2J\u009b\xff")
	f.Fuzz(func(t *testing.T, text string) {
		decode(strings.NewReader(text), func(Entry, error) bool { return true })
		line, read := encode(Entry{Event: Command, Text: text}), 0
		decode(bytes.NewReader(line), func(Entry, error) bool {
			read++
			return true
		})
		if read != 1 || bytes.ContainsAny(line[:len(line)-1], "\n\x1b\u009b") {
			t.Errorf("%q became %q", text, line)
		}
	})
}
