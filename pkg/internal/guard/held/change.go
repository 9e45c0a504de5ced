// Package held keeps the changes that a session has made to files that run later,
// so that they take effect outside only when the user has said yes.
package held

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/nd7-dev/nd7/pkg/internal/filesync"
	"github.com/nd7-dev/nd7/pkg/internal/guard/table"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// Content is one version of a file. A missing file is nil.
type Content struct {
	Data []byte `json:"-"`
	// Mode has only the permissions. With none, a file keeps those that it has.
	Mode fs.FileMode `json:"mode,omitempty"`
	// Link is the target, if the file is a symlink.
	Link string `json:"link,omitempty"`
	// Unread says why nd7 does not have the content, or is "". Such a file is known by its Version.
	Unread  string           `json:"unread,omitempty"`
	Version safefile.Version `json:"version,omitzero"`
}

// Equal reports whether a program would do the same with two versions.
func (c *Content) Equal(other *Content) bool {
	switch {
	case c == nil || other == nil:
		return c == other
	case c.Unread != "" || other.Unread != "":
		return c.Version == other.Version
	}
	return c.kind() == other.kind() && bytes.Equal(c.Data, other.Data)
}

func (c *Content) data() []byte {
	if c == nil {
		return nil
	}
	return c.Data
}

// IsUnread reports whether there is a file whose content nd7 does not have.
func (c *Content) IsUnread() bool { return c != nil && c.Unread != "" }

func (c *Content) isRegular() bool { return c != nil && c.Link == "" && c.Unread == "" }

// kind says all about a version but its data.
func (c *Content) kind() string {
	switch {
	case c == nil:
		return "missing"
	case c.Unread != "":
		return c.Unread
	case c.Link != "":
		return "a symlink to " + c.Link
	case c.Mode&0o111 != 0:
		return "an executable file"
	}
	return "a file"
}

// Change is a change to one file, as it was when nd7 saw it.
// With a Format, Before and After may lack what they would have in common.
type Change struct {
	// Path has no symlink above the file itself.
	Path   string       `json:"path"`
	Format table.Format `json:"format,omitempty"`
	Before *Content     `json:"before,omitempty"`
	After  *Content     `json:"after,omitempty"`
	// Lock is the one that the file's own program takes before it writes.
	Lock filesync.Lock `json:"lock,omitzero"`
	// Overwrite keeps the file's inode, for the reason that [filesync.Spec.InPlace] gives.
	Overwrite bool `json:"overwrite,omitempty"`
}

// ID is the same for two changes that make the same difference to the same file.
type ID string

// ID identifies the change.
func (c Change) ID() ID {
	return ID(fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q", c.Path, c.Lines()))))
}

// Lines is the whole difference, for the user. It is not escaped.
func (c Change) Lines() (lines []string) {
	if c.Before.kind() != c.After.kind() || (c.After != nil && !c.After.isRegular()) {
		lines = append(lines, fmt.Sprintf("was %s, becomes %s", c.Before.kind(), c.After.kind()))
	}
	before, after := c.Before.data(), c.After.data()
	if f, known := formats[c.Format]; known {
		if keys, err := f.lines(before, after); err == nil && len(keys) > 0 {
			return append(lines, keys...)
		}
	}
	if c.After == nil {
		return append(lines, fmt.Sprintf("it had %s", ui.Count(len(before), "byte")))
	}
	return append(lines, textLines(before, after)...)
}

// textLines returns a unified diff without its header.
func textLines(before, after []byte) []string {
	if bytes.Equal(before, after) {
		return nil
	}
	// A shell runs a script that has a few odd bytes, so those must not keep the rest from being shown.
	if first, _, _ := bytes.Cut(after, []byte("\n")); !utf8.Valid(after) && bytes.IndexByte(first, 0) >= 0 && !bytes.HasPrefix(first, []byte("#!")) {
		return []string{fmt.Sprintf("binary content of %d bytes, with the SHA-256 %x", len(after), sha256.Sum256(after))}
	}
	diff := udiff.Unified("", "", strings.ToValidUTF8(string(before), "\ufffd"), strings.ToValidUTF8(string(after), "\ufffd"))
	if diff == "" {
		return []string{fmt.Sprintf("bytes that are no text change, and its SHA-256 becomes %x", sha256.Sum256(after))}
	}
	return strings.Split(strings.TrimSuffix(diff, "\n"), "\n")[2:]
}

// Harmless reports whether the change leaves the file as it was, but for the harmless keys of an entry of the table.
func (c Change) Harmless(f table.File) bool {
	plain := (c.Before == nil || c.Before.isRegular()) && (c.After == nil || c.After.isRegular())
	if !plain || (f.Format != table.JSON && f.Format != table.TOML) || c.Before.Equal(c.After) {
		return c.Before.Equal(c.After)
	}
	merged, err := filesync.Keys(f)(c.Before.data(), c.After.data(), c.Before.data())
	return err == nil && merged.Held.After == nil
}

// reversed returns the change that takes this one back.
func (c Change) reversed() Change {
	c.Before, c.After = c.After, c.Before
	return c
}
