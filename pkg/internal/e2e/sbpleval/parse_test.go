package sbpleval

import (
	"reflect"
	"strings"
	"testing"
)

// badProfiles maps a text to a part of its error.
var badProfiles = map[string]string{
	``:                               "version 1",
	`(version 2)`:                    "version 1",
	header + `(allow signal`:         "unclosed (",
	header + `)`:                     "unexpected )",
	header + `(import "a`:            "unclosed string",
	header + `(import "\n")`:         "unknown escape",
	header + "(import \"\n\")":       "control character",
	header + "; \x00":                "NUL",
	header + "; \xff":                "UTF-8",
	header + strings.Repeat("(", 99): "too deeply",
	header + `(trace "/a")`:          "expected an allow",
	header + `(import "bsd.sb")`:     "unknown import",
	header + `(allow)`:               "start with an operation",
	header + `(allow lsopen)`:        "unknown operation",

	header + `(deny (with message "m") signal)`:               "start with an operation",
	header + `(deny signal (with message "m") default)`:       "expected a filter",
	header + `(deny signal (with message))`:                   "one string",
	header + `(deny signal (with telemetry))`:                 "unknown modifier",
	header + `(deny process-exec (with no-sandbox))`:          "only to allow",
	header + `(allow file-read* (with errno ENOENT))`:         "only to deny",
	header + `(deny file-read* (with errno "ENOENT"))`:        "one name",
	header + `(deny file-read* (with errno ENOPE))`:           "unknown errno",
	header + `(deny system-fcntl (fcntl-command))`:            "command number",
	header + `(deny system-fcntl (fcntl-command 80 "110"))`:   "command number",
	header + `(deny file-ioctl (fcntl-command 80))`:           "does not apply",
	header + `(allow signal (target self))`:                   "unknown filter",
	header + `(allow signal (subpath "/a"))`:                  "does not apply",
	header + `(allow file-read* (subpath "a"))`:               "not absolute",
	header + `(allow file-read* (subpath))`:                   "one string",
	header + `(allow file-read* (regex #"\d"))`:               "escape",
	header + `(allow network-outbound (remote tcp "a.b:1"))`:  "host",
	header + `(allow network-outbound (remote ip "*:65536"))`: "port",
}

func TestParseRejects(t *testing.T) {
	for text, want := range badProfiles {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): got error %v, want %q in it", text, err, want)
		}
	}
}

func TestRules(t *testing.T) {
	const rule = `(allow file-read* file-link (with message "é") (literal "/a") (literal "/b"))`
	text := header + `(import "system.sb") ` + rule
	want := []Rule{
		{Deny: true, Ops: []Operation{"default"}, Start: len("(version 1)\n"), End: len(header) - 1},
		{Ops: []Operation{"file-read*", "file-link"}, Filters: 2, Start: len(text) - len(rule), End: len(text)},
	}
	if got := mustParse(t, text).Rules; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// FuzzParse checks that nothing panics, and that cutting a rule's span out of
// a profile leaves a profile with one rule fewer.
func FuzzParse(f *testing.F) {
	f.Add(systemProfile)
	f.Add(header + `(import "system.sb") (allow file-write* (subpath "/a\"\\") (regex #"^/t-")) ; end`)
	f.Add(header + `(allow process-exec (with no-sandbox) (literal "/x")) (allow network-outbound (remote tcp "*:443"))`)
	for text := range badProfiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		for _, rule := range p.Rules {
			p.Check(Request{Op: rule.Ops[0], Path: "/a", Name: "a", Host: "localhost", Port: 1})
			cut := mustParse(t, text[:rule.Start]+text[rule.End:])
			if len(cut.Rules) != len(p.Rules)-1 {
				t.Errorf("cutting %+v left %d of %d rules", rule, len(cut.Rules), len(p.Rules))
			}
		}
	})
}
