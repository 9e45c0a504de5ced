package ui

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table prints aligned columns under headings.
type Table struct{ w *tabwriter.Writer }

// NewTable begins a table.
func NewTable(out io.Writer, headings ...string) Table {
	t := Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	t.Row(headings...)
	return t
}

// Row adds a row, with its text escaped.
func (t Table) Row(cells ...string) {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = Escape(cell)
	}
	fmt.Fprintln(t.w, strings.Join(escaped, "\t"))
}

// Flush prints the table.
func (t Table) Flush() error { return t.w.Flush() }
