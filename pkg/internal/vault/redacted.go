package vault

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const maxRedactedSize = 1 << 20

// Redacted gives a session the settings in some hidden files, without their secrets.
// With mounts a copy takes its file's place. Without them a variable must lead the tool to it.
type Redacted struct {
	session *control.Session
	shared  agent.SharedDir
	copies  []*redactedCopy
}

// redactedCopy is the session's copy of one hidden file.
type redactedCopy struct {
	compile.RedactedFile
	// show replaces the copy's content. granted is true if commands may read the file itself.
	show func(content []byte, granted bool) error
	// linkable is set once the session could have put a symlink at Path.
	linkable bool
	// shown is true once show has been given content and granted.
	shown, granted bool
	content        []byte
}

// Redact makes the copies. It returns the environment that leads to them.
func Redact(s *control.Session, r *report.Report, plan *compile.Result, shared agent.SharedDir) (*Redacted, environ.Env, error) {
	all := &Redacted{session: s, shared: shared}
	env := plan.Env
	for _, file := range plan.Redacted {
		c := &redactedCopy{RedactedFile: file}
		var err error
		switch {
		case s.Backend.Mounts: // Every file gets a copy, whatever it holds.
			err = all.showInPlace(c)
		case !hasSettings(c.read(c.Path)):
			continue
		case file.Variable == "":
			r.Warn(ui.Notef("%s is hidden, so its settings, such as a registry, are not used; put them in the project's own file, or add --read %[1]s", ui.Tilde(file.Path, s.Home)))
			continue
		default:
			env, err = all.showByVariable(c, env)
		}
		if err == nil {
			err = c.update(&plan.Policy, func(string) {})
		}
		if err != nil {
			return nil, nil, ui.Notef("cannot make a copy of %s without its secrets: %v", file.Path, err)
		}
		all.copies = append(all.copies, c)
	}
	return all, env, nil
}

// Update is the task that keeps the copies in step with their files and with the policy.
func (r *Redacted) Update(t *loop.Task) {
	t.WatchEntries(r.session.SessionDir)
	p, err := r.session.Policy()
	if err != nil {
		return
	}
	for _, c := range r.copies {
		if c.update(p, t.Watch) != nil {
			t.After(time.Second)
		}
	}
}

func (c *redactedCopy) update(p *policy.Policy, watch func(path string)) error {
	c.linkable = c.linkable || p.Access(policy.Command, filepath.Dir(c.Path)) == policy.Writable
	watch(c.Path)
	source := c.source()
	watch(source)
	content, granted := c.read(source), p.Access(policy.Command, c.Path) != policy.Hidden
	if c.shown && bytes.Equal(content, c.content) && granted == c.granted {
		return nil
	}
	c.content = content
	c.granted = granted
	err := c.show(content, granted)
	c.shown = err == nil
	return err
}

// source returns the file to read, which is another one while Path is a symlink of the user's.
func (c *redactedCopy) source() string {
	if target, ok := safefile.LinkTarget(c.Path); ok && !c.linkable {
		return target
	}
	if info, err := os.Lstat(c.Path); c.Target != "" && (err != nil || !info.Mode().IsRegular()) {
		return c.Target
	}
	return c.Path
}

// read shows nothing of a file that cannot be read.
func (c *redactedCopy) read(path string) []byte {
	data, _ := safefile.Read(path, maxRedactedSize)
	return c.Redact(data)
}

// hasSettings reports whether a redacted copy says anything. Yarn 1 notes its last check for updates in every user's file.
func hasSettings(redacted []byte) bool {
	for line := range strings.Lines(string(redacted)) {
		line = strings.TrimSpace(line)
		if line != "{}" && !strings.HasPrefix(line, "lastUpdateCheck ") {
			return true
		}
	}
	return false
}

// showInPlace rewrites one file, because a mount stays on the file that it was made from.
func (r *Redacted) showInPlace(c *redactedCopy) error {
	name, err := mounts.PrepareMaskContent(r.session.SessionDir, c.Path)
	c.show = func(content []byte, _ bool) error { return os.WriteFile(name, content, 0o600) }
	return err
}

// showByVariable keeps a symlink to the copy, or to the file itself once that has been granted.
// Neither shows more than the policy allows.
func (r *Redacted) showByVariable(c *redactedCopy, env environ.Env) (_ environ.Env, err error) {
	files := sharedFiles(r.shared.Outside)
	named, link := c.Name, c.Name
	if c.Dir != "" { // The tool needs all that lies beside the file too, such as Docker's contexts and plugins.
		named = strings.ToLower(c.Variable)
		link = filepath.Join(named, c.Name)
		entries, _ := os.ReadDir(c.Dir) // The tool could not list it either.
		for _, e := range entries {
			err = errors.Join(err, files.link(filepath.Join(named, e.Name()), filepath.Join(c.Dir, e.Name())))
		}
	}
	const suffix = ".redacted"
	c.show = func(content []byte, granted bool) error {
		if granted {
			return files.link(link, c.Path)
		}
		return errors.Join(files.write(link+suffix, content, 0o400), files.link(link, c.Name+suffix))
	}
	return env.Without(strings.ToLower(c.Variable)).With(c.Variable, filepath.Join(r.shared.Inside, named)), err
}
