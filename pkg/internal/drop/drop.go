// Package drop lets an agent attach an image that the user drops on the terminal, where the session
// cannot read it. A drop is a paste of the file's path. The agent gets the path of a copy, so the policy does not change.
package drop

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/approval"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/terminal"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Limits on one paste. What lies beyond them is passed on as it is.
const (
	maxImages = 10
	maxSize   = 32 << 20
)

var (
	imageName = lazy.Regexp(`(?i)\.(png|jpe?g|gif|webp)$`)
	unusual   = lazy.Regexp(`[^\w.-]`)
)

// Images copies dropped images into a session.
type Images struct {
	// Judge answers for the session's policy of this moment, if that can be read.
	Judge func() (approval.Judge, bool)
	// Shared is where the copies go. The session cannot write there.
	Shared agent.SharedDir
	// Copied is told of each image that the user has said yes to, and of the error if it could not be copied.
	Copied func(path string, err error)
}

// image is a file that a part of a paste names.
type image struct {
	part    int
	path    string
	content []byte
}

// Filter is a [terminal.PasteFilter].
func (s Images) Filter(text string, ask func(context.Context, terminal.Question) rune) string {
	parts := split(text)
	images, home := s.find(parts)
	if len(images) == 0 {
		return text
	}
	question := terminal.Question{Title: "nd7: allow this?", Choices: []terminal.Choice{{Key: 'y', Label: "this once"}, {Key: 'n', Label: "no"}}}
	for _, i := range images {
		question.Lines = append(question.Lines, "Image: "+ui.Tilde(i.path, home))
	}
	question.Lines = append(question.Lines, "The session cannot read what you have dropped or pasted. Yes gives it a copy, and nothing else.")
	ctx, cancel := context.WithTimeout(context.Background(), approval.Timeout)
	defer cancel()
	if ask(ctx, question) != 'y' {
		return text
	}
	for _, i := range images {
		inside, err := s.save(i)
		s.Copied(i.path, err)
		if err == nil {
			parts[i.part] = strings.Replace(parts[i.part], strings.Trim(parts[i.part], blanks), escape(inside), 1)
		}
	}
	return strings.Join(parts, "")
}

// find reads the images before the question, so that the file which the user is shown is the one that is copied.
func (s Images) find(parts []string) (images []image, home string) {
	for part, text := range parts {
		for _, name := range readings(strings.Trim(text, blanks)) {
			if len(images) == maxImages || len(name) > policy.MaxPathLen || !imageName().MatchString(name) {
				continue
			}
			judge, ok := s.Judge()
			if !ok || !outOfReach(judge, name) {
				continue
			}
			path := judge.Real(name)
			if content := readImage(path); content != nil && !judge.Hidden(path) {
				images, home = append(images, image{part, path, content}), judge.Home
				break
			}
		}
	}
	return images, home
}

// outOfReach reports whether the agent cannot read what the user sees at a path, or cannot follow a symlink on the way.
func outOfReach(judge approval.Judge, name string) bool {
	return slices.ContainsFunc(append(judge.Links(name), judge.Real(name)), func(path string) bool {
		return !judge.Decide(policy.Floor, policy.Action{Op: policy.OpRead, Path: path}).Allowed
	})
}

// readImage returns nil unless a real path is that of a regular file with an image in it.
func readImage(path string) []byte {
	content, err := safefile.ReadReal(path, maxSize)
	if err != nil || !strings.HasPrefix(http.DetectContentType(content), "image/") {
		return nil
	}
	return content
}

// save returns the copy's path in the session.
func (s Images) save(i image) (string, error) {
	dir, err := os.MkdirTemp(s.Shared.Outside, "dropped-")
	if err != nil {
		return "", err
	}
	name := unusual().ReplaceAllString(filepath.Base(i.path), "-")
	return filepath.Join(s.Shared.Inside, filepath.Base(dir), name), safefile.Create(filepath.Join(dir, name), string(i.content))
}
