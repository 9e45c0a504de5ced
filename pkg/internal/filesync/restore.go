package filesync

import (
	"crypto/rand"
	"time"
)

// writeTime is how long a file may be incomplete before it counts as finished.
const writeTime = time.Second

// SetAside returns the path of the last broken copy that Restore has replaced, or "".
func (c *Copy) SetAside() string { return c.setAside }

// setAsideIfBroken renames a copy that has been unusable for a while, and reports whether it did.
func (c *Copy) setAsideIfBroken() bool {
	data, err := c.private.read()
	if c.private.age() < writeTime {
		return false
	}
	if err == nil && (data == nil || same(data, c.private.synced)) {
		return false
	}
	if err == nil && len(data) > 0 {
		if _, err := c.Merge(nil, data, nil); err == nil { // The fault lies with the real file.
			return false
		}
	}
	suffix := ".broken-" + rand.Text()[:8]
	if c.private.dir.Rename(c.private.name(), c.private.name()+suffix) != nil {
		return false
	}
	c.setAside = c.Private + suffix
	return true
}
