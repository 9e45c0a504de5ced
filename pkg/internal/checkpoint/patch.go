package checkpoint

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// maxPatchSize is the largest file whose lines are compared.
const maxPatchSize = 4 << 20

// Patch returns a change to a file in git's format, under a relative name.
func (s *Store) Patch(c Change, name string) (string, error) {
	old, now := c.Old, c.New
	if old.holds(Directory) {
		old = nil
	}
	if now.holds(Directory) {
		now = nil
	}
	if old != nil && now != nil && old.Kind != now.Kind { // Git has no other way to say this.
		removal, err := s.Patch(Change{Old: old}, name)
		if err != nil {
			return "", err
		}
		addition, err := s.Patch(Change{New: now}, name)
		return removal + addition, err
	}
	from, to := quoteName("a/"+name), quoteName("b/"+name)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case old == nil:
		header += "new file mode " + GitMode(now) + "\n"
		from = "/dev/null"
	case now == nil:
		header += "deleted file mode " + GitMode(old) + "\n"
		to = "/dev/null"
	case GitMode(old) != GitMode(now):
		header += "old mode " + GitMode(old) + "\nnew mode " + GitMode(now) + "\n"
	}
	before, isText1, err := s.text(old)
	if err != nil {
		return "", err
	}
	after, isText2, err := s.text(now)
	switch {
	case old != nil && now != nil && !old.skipped() && !now.skipped() && old.ID == now.ID && old.Target == now.Target:
		if GitMode(old) == GitMode(now) { // Git has no way to say that other bits have changed.
			return "", nil
		}
		return header, nil
	case !isText1 || !isText2:
		return header + fmt.Sprintf("Binary files %s and %s differ\n", from, to), err
	}
	return header + udiff.Unified(label(from), label(to), before, after), err
}

// text returns what a patch shows of an entry, which may be nil.
func (s *Store) text(e *Entry) (text string, isText bool, err error) {
	switch {
	case e == nil:
		return "", true, nil
	case e.holds(Symlink):
		return e.Target, true, nil
	case !e.holds(File) || e.Size > maxPatchSize:
		return "", false, nil
	}
	data, err := s.Content(e)
	return string(data), !bytes.Contains(data, []byte{0}), err
}

// GitMode returns the mode that git records for a file or a symlink.
func GitMode(e *Entry) string {
	switch {
	case e.Kind == Symlink:
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// label ends a name that has a space with a tab, as git does.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// quoteName quotes as git does, with an octal escape for each unusual byte.
func quoteName(name string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	if b.Len() == len(name) {
		return name
	}
	return `"` + b.String() + `"`
}
