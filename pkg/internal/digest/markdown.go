package digest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/auditlog"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// These keep a page within the 65,536 characters that GitHub takes for a pull request.
const (
	maxSpan    = 160
	maxItems   = 40
	maxSection = 5500
)

// reportedMark follows what only the session has said.
const reportedMark = " †"

// longRun matches more backticks than a fence should outnumber. GitHub's parser takes a very long fence for text.
var longRun = lazy.Regexp("`{4,}")

// code returns a text as one code span, in which Markdown, HTML, links and mentions have no effect.
func code(text string) string {
	runes := []rune(longRun().ReplaceAllString(ui.Escape(text), "```…"))
	if len(runes) > maxSpan {
		runes = append(runes[:maxSpan], '…')
	}
	text = cmp.Or(strings.TrimSpace(string(runes)), "(empty)")
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence == "`" {
		return fence + text + fence
	}
	return fence + " " + text + " " + fence
}

// when returns a text if a condition holds.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func times(n int) string { return when(n > 1, fmt.Sprintf(", %d times", n)) }

type page struct{ strings.Builder }

// section writes a list, with as many of its items as there is room for. Each item begins with a word of nd7's or a code span.
func section[T any](p *page, title, note string, values []T, item func(T) string) {
	if len(values) == 0 && note == "" {
		return
	}
	fmt.Fprintf(p, "\n### %s\n%s%s", title, when(note != "", "\n"+note+"\n"), when(len(values) > 0, "\n"))
	start := p.Len()
	for i, v := range values {
		if i == maxItems || p.Len()-start > maxSection {
			fmt.Fprintf(p, "- and %d more, which `nd7 report --json` lists\n", len(values)-i)
			break
		}
		fmt.Fprintf(p, "- %s\n", item(v))
	}
}

// Markdown returns the digest as a page for a pull request.
func (d *Digest) Markdown() string {
	var p page
	s := d.Session
	fmt.Fprintf(&p, "## nd7 session %d%s\n\n", s.PID, when(s.Name != "", " "+code(s.Name)))
	fmt.Fprintf(&p, "Ran %s in %s%s from %s%s: **%s**.\n", code(s.Program), code(s.Project), when(s.Workspace != "", ", workspace "+code(s.Workspace)+","),
		s.Began.UTC().Format("2006-01-02 15:04 UTC"), when(s.Code != nil, " for "+ui.Duration(s.Ended.Sub(s.Began))), s.Result())
	p.WriteString(when(d.Incomplete, "\n**The log ran out of room, so this page is incomplete.**\n"))
	d.writeChanges(&p)
	d.writeRan(&p)
	section(&p, "The agent's other tools"+reportedMark, "", d.toolsByWeight(), func(t Tool) string {
		return code(t.Tool) + when(t.Target != "", " "+code(t.Target)) + when(t.Failed, ", **failed**") + times(t.Count)
	})
	section(&p, "Reached", when(len(d.Reached) == 0, "The proxy connected to no host."), d.Reached, code)
	section(&p, "Granted during the session", "", d.Grants, func(g Grant) string { return code(g.Flag) + when(g.Revoked, ", taken back") })
	section(&p, "Refused", when(len(d.Refused) == 0, "The log has no refusal."), d.Refused, func(r Refusal) string {
		return code(r.Verb+" "+r.Target) + ": " + code(r.Reason) + times(r.Count) + when(r.Reported, reportedMark)
	})
	section(&p, "Files that run later", "", d.Held, func(h Held) string {
		return code(h.Path) + ": " + code(h.Change) + when(h.Answer != "", ", answered "+code(h.Answer))
	})
	section(&p, "Secrets", "", d.secretsByWeight(), func(s Secret) string {
		return code(s.Name) + ": " + code(s.Method+" "+s.Target) + ", " + cmp.Or(when(s.Status != 0, fmt.Sprint("status ", s.Status)), "no answer") + times(s.Count)
	})
	if strings.Contains(p.String(), reportedMark) {
		p.WriteString("\n† Reported by the agent: nd7 did not see it itself.\n")
	}
	return p.String()
}

func (d *Digest) writeChanges(p *page) {
	if d.Changes == nil {
		section(p, "Changed", "The session has no checkpoints, so nd7 cannot tell.", nil, code)
		return
	}
	note := ui.Count(len(d.Changes.Files), "file") + when(d.Changes.Git, ", and the git directory") + "."
	// A dependency's thousands of files lie deeper than the project's own.
	files := slices.SortedStableFunc(slices.Values(d.Changes.Files), func(a, b File) int { return weightOfPath(a.Path) - weightOfPath(b.Path) })
	section(p, "Changed", note, files, func(f File) string { return f.Change + " " + code(f.Path) + when(f.Remark != "", " ("+f.Remark+")") })
}

func weightOfPath(path string) int { return strings.Count(path, "/") }

// writeRan lists those commands that an agent has reported apart from the rest, most of which are its own.
func (d *Digest) writeRan(p *page) {
	reported := slices.DeleteFunc(slices.Clone(d.Commands), func(c Command) bool { return !c.Reported })
	others := slices.DeleteFunc(slices.Clone(d.Commands), func(c Command) bool { return c.Reported })
	if len(reported) == 0 {
		reported, others = others, nil
	}
	writeCommands(p, "Ran", "", reported)
	writeCommands(p, "Ran outside the agent's tool calls", " An agent prepares its shell in this way.", others)
}

// writeCommands keeps their order if there is room for all.
func writeCommands(p *page, title, remark string, commands []Command) {
	if len(commands) == 0 {
		return
	}
	failed := slices.DeleteFunc(slices.Clone(commands), func(c Command) bool { return !c.Failed })
	note := fmt.Sprintf("%s, of which %d failed.", ui.Count(len(commands), "command"), len(failed))
	if len(commands) > maxItems {
		note += " Those come first, and the latest first."
		commands = append(slices.DeleteFunc(commands, func(c Command) bool { return c.Failed }), failed...)
		slices.Reverse(commands)
	}
	section(p, title, note+remark, commands, func(c Command) string {
		result := "no end was logged"
		if c.Milliseconds > 0 {
			result = DescribeExit(c.Code, c.Failed, c.Milliseconds) + when(c.ExitReported, reportedMark)
		}
		return code(c.Text) + when(c.Reported, reportedMark) + ": " + cmp.Or(when(c.Failed, "**"+result+"**"), result)
	})
}

// DescribeExit words the end of a command, whose exit status may not be known.
func DescribeExit(code *int, failed bool, milliseconds int64) string {
	result := cmp.Or(when(failed, "failed"), "ended")
	if code != nil {
		result = fmt.Sprint("exit ", *code)
	}
	return result + " after " + ui.Duration(time.Duration(milliseconds)*time.Millisecond)
}

// toolsByWeight puts the calls that reach beyond the project first, and the reads last.
func (d *Digest) toolsByWeight() []Tool {
	order := []auditlog.Use{auditlog.UseOther, auditlog.UseWeb, auditlog.UseWrite, auditlog.UseRead}
	return slices.SortedStableFunc(slices.Values(d.Tools), func(a, b Tool) int { return slices.Index(order, a.Use) - slices.Index(order, b.Use) })
}

// secretsByWeight puts the requests that can change something first.
func (d *Digest) secretsByWeight() []Secret {
	reads := func(s Secret) int { return slices.Index([]string{"GET", "HEAD"}, s.Method) }
	return slices.SortedStableFunc(slices.Values(d.Secrets), func(a, b Secret) int { return reads(a) - reads(b) })
}
