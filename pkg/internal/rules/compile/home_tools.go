package compile

import (
	"path/filepath"
)

// revealTools reveals what the session's tools need.
func (b *builder) revealTools() {
	b.reveal(fromHome, filepath.SplitList(b.Machine.Env.Get("PATH"))...)
	b.revealSettings(fromHome, "~/.gitconfig")
	for _, file := range b.Redacted {
		b.reveal(fromHome, file.Path)
	}
}
