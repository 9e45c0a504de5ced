package digest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
)

// filled returns a digest with some copies of a text in each place that a session can fill.
func filled(t *testing.T, s string, copies int) *Digest {
	t.Helper()
	entries := func(yield func(auditlog.Entry, error) bool) {
		for i := range copies {
			for _, event := range []auditlog.Event{auditlog.Command, auditlog.Exited, auditlog.ToolUsed, auditlog.Reached, auditlog.Granted, auditlog.Refused, auditlog.Changed, auditlog.Answered, auditlog.SecretUsed} {
				e := auditlog.Entry{Event: event, Source: auditlog.Inside, ID: i, Text: s, Target: fmt.Sprint(i, s), Tool: s, Method: s, Grants: make([]auditlog.Grant, 1)}
				e.Grants[0].Value = s
				yield(e, nil)
			}
		}
	}
	d, err := Read(entries, strings.Clone)
	if err != nil {
		t.Fatal(err)
	}
	d.Session = Session{Name: s, Project: s, Workspace: s, Program: s, Outcome: Killed}
	d.Changes = &Changes{Files: slices.Repeat([]File{{Path: s, Change: "added"}}, copies)}
	return d
}

// outline returns all that GitHub's Markdown makes of a page, but for the content of its code spans.
func outline(page string) string {
	var out strings.Builder
	source := []byte(page)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if words, isText := n.(*ast.Text); isText && entering {
			out.Write(words.Value(source))
		} else if entering {
			fmt.Fprintf(&out, "<%s>", n.Kind())
		}
		if n.Kind() == ast.KindCodeSpan {
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	return out.String()
}

func FuzzASessionsTextStaysText(f *testing.F) {
	for _, seed := range []string{"`", "a``b`", "```\n# title", "</code><img src=x>", "[a](http://b.test) @team #1", `a\`, "a\r\r- b", " ", "\x1b[2J\u202e", "| a |\n|---|", strings.Repeat("`", 500)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		page := filled(t, s, 1).Markdown()
		if got, want := outline(page), outline(filled(t, "plain", 1).Markdown()); s != "" && got != want {
			t.Errorf("%q has changed the page from\n%s\nto\n%s", s, want, got)
		}
		if strings.Contains(page, strings.Repeat("`", 8)) {
			t.Errorf("the page has a long fence, which cmark-gfm takes for text from 81 on: %q", page)
		}
		if strings.ContainsAny(page, "\x1b\r\u202e") {
			t.Errorf("the page has a character that a terminal acts on: %q", page)
		}
	})
}

func TestAPageFitsAPullRequest(t *testing.T) {
	for _, s := range []string{"a", "`", "語"} {
		page := filled(t, strings.Repeat(s, 4000), 500).Markdown()
		if size := utf8.RuneCountInString(page); size > 65536 || !strings.Contains(page, "more, which") {
			t.Errorf("the page has %d characters", size)
		}
	}
}
