package vault

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/control"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/internal/report"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/loop"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// Redacted gives a session its tools' settings without their secrets.
// A copy is mounted in its file's place, or else a variable leads the tool to it.
type Redacted struct {
	session *control.Session
	report  *report.Report
	shared  agent.SharedDir
	vault   *Vault
	copies  []*redactedCopy
}

// redactedCopy is the session's copy of one file.
type redactedCopy struct {
	compile.RedactedFile
	// show replaces the copy's content. granted is true if commands may read the file itself.
	show func(content []byte, granted bool) error
	// linkable is set once the session could have put a symlink at Path.
	linkable bool
	// placeholders has the served secrets that the file has had, so that a revoke uncovers none.
	placeholders map[string]string
	// shown is true once show has been given content and granted.
	shown, granted bool
	content        []byte
	// differs is true if that content lacks something of the file's, and unread is why the file could not be read.
	differs bool
	unread  error
}

// Redact makes room for the copies, which must come before the sandbox opens. It returns the environment that leads to them.
func Redact(s *control.Session, r *report.Report, plan *compile.Result, shared agent.SharedDir) (*Redacted, environ.Env, error) {
	all := &Redacted{session: s, report: r, shared: shared}
	env := plan.Env
	for _, file := range plan.Redacted {
		c := &redactedCopy{RedactedFile: file, placeholders: map[string]string{}}
		var value string
		var err error
		switch c.Variable {
		case "":
			err = all.showInPlace(c)
		case compile.GitConfigVariable:
			value = all.showToGit(c, plan.Redacted)
		case compile.GitParametersVariable:
			value, err = all.showToRepository(c, env.Get(c.Variable))
		default:
			value, err = all.showByLink(c, &plan.Policy)
		}
		if err != nil {
			return nil, nil, c.failed(err)
		}
		if c.Variable != "" && !c.Included {
			env = env.Without(strings.ToLower(c.Variable)).With(c.Variable, value)
		}
		all.copies = append(all.copies, c)
	}
	return all, env, nil
}

func (c *redactedCopy) failed(err error) error {
	return ui.Notef("cannot make a copy of %s without its secrets: %v", c.Path, err)
}

// Start fills the copies, once the vault has the session's secrets, and keeps them in step with their files and with the policy.
func (r *Redacted) Start(v *Vault, l *loop.Loop) error {
	r.vault = v
	if err := r.update(func(string) {}); err != nil {
		return err
	}
	var names []string
	for _, c := range r.copies {
		name := ui.Tilde(c.Name, r.session.Home)
		if c.unread != nil {
			r.report.Warn(ui.Notef("%s looks empty, so its settings, such as a registry, are not used: %v", name, c.unread))
		}
		if c.differs && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		r.report.Note(ui.Notef("withheld: the secrets in %s; --read FILE shows one as it is", strings.Join(names, ", ")))
	}
	l.Add(func(t *loop.Task) {
		t.WatchEntries(r.session.SessionDir)
		if r.update(t.Watch) != nil {
			t.After(time.Second)
		}
	})
	return nil
}

func (r *Redacted) update(watch func(path string)) error {
	record, err := r.session.Record()
	if err != nil {
		return err
	}
	r.vault.mu.Lock()
	redactor := r.vault.servedRedactor(record.Released...)
	r.vault.mu.Unlock()
	for _, c := range r.copies {
		if failure := c.update(&record.Policy, redactor, watch); failure != nil {
			err = c.failed(failure)
		}
	}
	return err
}

func (c *redactedCopy) update(p *policy.Policy, r redact.Redactor, watch func(path string)) error {
	c.linkable = c.linkable || p.Access(policy.Command, filepath.Dir(c.Path)) == policy.Writable
	watch(c.Path)
	source := c.source()
	if source != c.Path {
		watch(source)
	}
	data, err := safefile.Read(source, compile.MaxSettingsSize)
	c.unread = nil
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && source == c.Path {
		c.unread = err
	}
	content, granted := data, c.Variable != "" && p.Access(policy.Command, c.Path) != policy.Hidden
	if len(data) > 0 && (!granted || p.Access(policy.Floor, c.Path) == policy.Hidden) {
		content = c.redact(r, data)
	}
	c.differs = !bytes.Equal(content, data)
	if c.shown && bytes.Equal(content, c.content) && granted == c.granted {
		return nil
	}
	err = c.show(content, granted)
	c.content, c.granted, c.shown = content, granted, err == nil
	return err
}

func (c *redactedCopy) redact(r redact.Redactor, data []byte) []byte {
	maps.Copy(c.placeholders, r.Placeholders)
	maps.DeleteFunc(c.placeholders, func(value, _ string) bool { return !bytes.Contains(data, []byte(value)) })
	r.Placeholders = c.placeholders
	return r.Text(c.Syntax, data)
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

// showInPlace rewrites one file, because a mount stays on the file that it was made from.
func (r *Redacted) showInPlace(c *redactedCopy) error {
	name, err := mounts.PrepareMaskContent(r.session.SessionDir, c.Path)
	if err != nil {
		return err
	}
	c.shown = true
	c.show = func(content []byte, _ bool) error {
		f, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(safefile.WriteOver(f, content, len(c.content)), f.Close())
	}
	return os.WriteFile(name, nil, 0o600)
}

// showByLink keeps a symlink to the copy, or to the file itself once that has been granted.
// Neither shows more than the policy allows. It returns the value for the file's variable.
func (r *Redacted) showByLink(c *redactedCopy, p *policy.Policy) (string, error) {
	const suffix = ".redacted"
	files := sharedFiles(r.shared.Outside)
	dir := strings.ToLower(c.Variable)
	link := filepath.Join(dir, filepath.Base(c.Name))
	c.show = func(content []byte, granted bool) error {
		if granted {
			return files.link(link, c.Path)
		}
		return errors.Join(files.write(link+suffix, content, 0o400), files.link(link, filepath.Base(link)+suffix))
	}
	if c.NamesDirectory {
		return filepath.Join(r.shared.Inside, dir), r.linkEntries(filepath.Dir(c.Name), dir, p)
	}
	return filepath.Join(r.shared.Inside, link), nil
}

// linkEntries gives a tool all that lies beside its file too, such as Docker's contexts and plugins.
func (r *Redacted) linkEntries(dir, to string, p *policy.Policy) (err error) {
	entries, _ := os.ReadDir(dir) // The tool could not list it either.
	for _, e := range entries {
		entry := filepath.Join(dir, e.Name())
		// The names in a home directory are not the session's to know.
		if !r.session.HoldsHome(dir) || (e.Name()[0] == '.' && p.Access(policy.Floor, r.session.Real(entry)) != policy.Hidden) {
			err = errors.Join(err, sharedFiles(r.shared.Outside).link(filepath.Join(to, e.Name()), entry))
		}
	}
	return err
}
