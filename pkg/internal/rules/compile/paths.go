package compile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// MissingError is a path that a user named and that does not exist.
type MissingError struct {
	Path string
	// Write is true if it was to be written, and so could be made.
	Write bool
}

func (e MissingError) Error() string { return e.Path + " does not exist" }

// Is makes it fs.ErrNotExist.
func (MissingError) Is(target error) bool { return target == fs.ErrNotExist }

// existing resolves a path that a user named.
func (b *builder) existing(name string) (resolved, error) {
	if name == "" {
		return resolved{}, errors.New("a path is empty")
	}
	if err := policy.CheckText(name); err != nil {
		return resolved{}, err
	}
	to := b.resolve(name)
	if err := policy.CheckPath(to.real); err != nil {
		return to, err
	}
	for _, r := range b.Policy.Rules {
		if r.Kind == policy.Seal && b.System.Within(to.real, r.Path) {
			return to, fmt.Errorf("%s lies in %s, which is nd7's own: no flag or grant can name it", name, ui.Tilde(r.Path, b.Home))
		}
	}
	if b.System == policy.Linux && b.System.Within(to.real, "/proc") {
		return to, fmt.Errorf("%s lies in /proc, of which the session has its own", name)
	}
	if errors.Is(to.err, fs.ErrNotExist) {
		return to, MissingError{Path: to.real}
	}
	return to, to.err
}

// locate resolves the path of a grant.
func (b *builder) locate(r policy.Rule) (policy.Rule, error) {
	if r.Kind == policy.Exec {
		r.Path = b.Program(r.Path)
	}
	to, err := b.existing(r.Path)
	if missing, ok := errors.AsType[MissingError](err); ok {
		missing.Write = r.Kind == policy.Write
		return r, missing
	}
	if err == nil && r.Kind == policy.Write {
		err = b.checkWritable(to.real)
	}
	if info, statErr := os.Stat(to.real); err == nil && r.Kind == policy.Connect && (statErr != nil || info.Mode().Type() != fs.ModeSocket) {
		err = fmt.Errorf("%s is not a socket", to.real)
	}
	if err == nil && b.System == policy.Linux && to.real == "/dev" {
		err = errors.New("the session has its own /dev: name one device in it")
	}
	if err != nil {
		return r, err
	}
	return b.follow(r, to), nil
}

func (b *builder) checkWritable(actual string) error {
	system := actual == "/" || (b.System == policy.Linux && (actual == "/dev" || b.System.Within(actual, "/sys")))
	if system {
		return fmt.Errorf("%s cannot be made writable: name the directories that the work needs", actual)
	}
	if slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool { return r.Kind == policy.Freeze && b.System.Within(actual, r.Path) }) {
		return fmt.Errorf("%s is nd7's own: no grant makes it writable", actual)
	}
	return nil
}

// linkedGrant is a grant with the symlinks that led to its path.
type linkedGrant struct {
	rule  policy.Rule
	links []string
}

// follow returns the rule with its path resolved, and keeps it for checkLinks.
func (b *builder) follow(r policy.Rule, to resolved) policy.Rule {
	r.Path = to.real
	if len(to.links) > 0 {
		b.linked = append(b.linked, linkedGrant{r, to.links})
		b.revealLinks(to)
	}
	return r
}

// checkLinks refuses a grant that a session could have steered. A symlink in a
// writable directory may be an earlier session's work, so it counts only if it
// leads to what is writable anyway. So may a symlink that leaves any repository.
// nd7 keeps no list of all that was ever writable, so it warns of other symlinks.
func (b *builder) checkLinks() error {
	planted := func(link string) bool {
		return b.Policy.Access(policy.Command, filepath.Dir(link)) == policy.Writable
	}
	trusted := b.Policy
	trusted.Rules = slices.DeleteFunc(slices.Clone(trusted.Rules), func(r policy.Rule) bool {
		return slices.ContainsFunc(b.linked, func(g linkedGrant) bool { return g.rule == r && slices.ContainsFunc(g.links, planted) })
	})
	for _, g := range b.linked {
		for _, link := range g.links {
			repository := b.RepositoryRoot(filepath.Dir(link))
			switch {
			case planted(link) && trusted.Access(policy.Command, g.rule.Path) == policy.Writable:
			case planted(link), repository != "" && !b.System.Within(g.rule.Path, repository):
				return fmt.Errorf("%s is a symlink in a writable directory or a repository, and leads out of it to %s: if you mean that path, name it", link, g.rule.Path)
			case g.rule.Source != policy.FromCore && b.System.Within(link, b.Home):
				b.Warnings = append(b.Warnings, ui.Notef("%s is a symlink, so the grant is of %s; to be rid of this warning, name that path", link, g.rule.Path))
			}
		}
	}
	return nil
}

// Created is the directories that Create made.
type Created []string

// Remove removes them again, for when the grant is refused after all.
func (f Created) Remove() {
	for _, dir := range slices.Backward(f) {
		_ = os.Remove(dir) // it stays if something has been put there since
	}
}

// Create makes the missing directories that a live layer asks to write. It returns
// those that it made even if it then fails.
func Create(m Machine, p policy.Policy, layer Layer) (made Created, err error) {
	b := &builder{Machine: m, Result: Result{Policy: p}}
	var mkdir func(dir string) error
	mkdir = func(dir string) error {
		mode := fs.FileMode(0o777)
		if p.Access(policy.Floor, dir) == policy.Hidden {
			mode = 0o700
		}
		err := os.Mkdir(dir, mode)
		if errors.Is(err, fs.ErrNotExist) {
			err = mkdir(filepath.Dir(dir))
			if err == nil {
				err = os.Mkdir(dir, mode)
			}
		}
		if err == nil {
			made = append(made, dir)
		}
		return err
	}
	for _, name := range layer.values(grant.Write) {
		if to, err := b.existing(name); errors.Is(err, fs.ErrNotExist) {
			if err := mkdir(to.real); err != nil {
				return made, err
			}
		}
	}
	return made, nil
}
