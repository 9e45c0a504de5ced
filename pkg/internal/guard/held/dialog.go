package held

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Dialog asks the user about entries line by line, where no session has the terminal.
type Dialog struct {
	Store Store
	Out   ui.Printer
	Home  string
	// ReadLine returns the user's next line, or false if none will come.
	ReadLine func() (string, bool)
	// Answered, if it is not nil, is told of each yes and no.
	Answered func(e Entry, yes bool)

	// Ended is true once no more lines will come, and Failed once an answer could not be carried out.
	Ended, Failed bool
}

// Describe returns the path and the whole difference of each entry. Settings come first, and the files of one directory that change alike share their lines.
func Describe(entries []Entry, home string) (lines []string) {
	type group struct {
		dir, state, difference string
	}
	var order []group
	names := map[group][]string{}
	settings := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Format == table.Text })
	others := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Format != table.Text })
	for _, e := range append(settings, others...) {
		g := group{dir: ui.Tilde(filepath.Dir(e.Path), home), state: e.state()}
		for _, line := range e.Lines() {
			g.difference += "  " + ui.Escape(strings.ReplaceAll(line, "\t", "    ")) + "\n"
		}
		if names[g] == nil {
			order = append(order, g)
		}
		names[g] = append(names[g], filepath.Base(e.Path))
	}
	for _, g := range order {
		name := strings.Join(names[g], ", ")
		if len(names[g]) > 1 {
			name = "{" + name + "}"
		}
		lines = append(append(lines, g.dir+"/"+name+g.state), strings.Split(strings.TrimSuffix(g.difference, "\n"), "\n")...)
	}
	return lines
}

func (e Entry) state() string {
	switch {
	case e.InEffect && e.Stays:
		return " (in effect already; it stays unless you answer n)"
	case e.InEffect:
		return " (in effect already; it is taken back unless you answer y)"
	}
	return ""
}

// Ask shows entries and asks one question about them all, unless the user wants one for each.
func (d *Dialog) Ask(title string, entries []Entry) {
	const screenful = 20
	lines := Describe(entries, d.Home)
	d.Out.Print(ui.Notef("%s", title).Hint(lines...))
	if len(lines) > screenful { // The beginning has scrolled away.
		d.Out.Printf("those were %d lines, about %s", len(lines), ui.Count(len(entries), "file"))
	}
	each := ""
	if len(entries) > 1 {
		each = "[o] one by one  "
	}
	for !d.Ended {
		fmt.Fprintf(d.Out.W, "Apply? [y] yes  [n] no  %s[Enter] later: ", each)
		line, ok := d.ReadLine()
		switch line = strings.ToLower(strings.TrimSpace(line)); {
		case !ok:
			fmt.Fprintln(d.Out.W)
			d.Ended = true
		case line == "":
			return
		case line == "y" || line == "yes", line == "n" || line == "no":
			d.answer(entries, line[0] == 'y')
			return
		case line == "o" && each != "":
			for i := 0; i < len(entries) && !d.Ended; i++ {
				d.Ask(fmt.Sprintf("change %d of %d", i+1, len(entries)), entries[i:i+1])
			}
			return
		}
	}
}

func (d *Dialog) answer(entries []Entry, yes bool) {
	var kept []string
	var err error
	if yes {
		err = d.Store.Accept(entries...)
	} else {
		kept, err = d.Store.Decline(entries...)
	}
	for _, e := range entries {
		if d.Answered != nil {
			d.Answered(e, yes)
		}
	}
	if yes && err == nil {
		d.Out.Printf("accepted the changes to %s", ui.Count(len(entries), "file"))
	}
	if len(kept) > 0 {
		d.Out.Print(ui.Notef("your files are as they were before, and the other versions are kept").Hint(kept...))
	}
	if err != nil {
		d.Failed = true
		for line := range strings.Lines(err.Error()) {
			d.Out.Printf("%s", strings.TrimSpace(line))
		}
	}
}
