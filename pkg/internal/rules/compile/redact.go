package compile

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const credentialsPreset = "credentials"

var fromCredentials = policy.FromPreset(credentialsPreset)

// MaxSettingsSize bounds a file that a session gets a copy of.
const MaxSettingsSize = 1 << 20

const (
	// GitConfigVariable leads git to another file in place of the user's two.
	GitConfigVariable = "GIT_CONFIG_GLOBAL"
	// GitParametersVariable has git read more after a repository's config.
	GitParametersVariable = "GIT_CONFIG_PARAMETERS"
)

// RedactedFile is a file of which a session gets a copy without the secrets.
type RedactedFile struct {
	// Path is the file's real path, and Name the one by which its tool opens it.
	Path, Name string
	// Target is the file to read while Path is a symlink, or "".
	Target string
	Syntax redact.Syntax
	// Variable leads the tool to the copy, or to its directory if NamesDirectory is true. Without one, the copy is mounted at Path.
	Variable       string
	NamesDirectory bool
	// Included is true of a file that git's config includes.
	Included bool
}

// Redactor returns what takes the secrets out of a file for the session.
func (r *Result) Redactor() redact.Redactor {
	env := r.Env
	return redact.Redactor{Values: r.Secrets, Lacks: func(variable string) bool { return env.Get(variable) == "" }}
}

// GitConfigView returns what gives the session its view of a repository's config. That stays the same for the whole session.
func (r *Result) GitConfigView() func(config []byte) []byte {
	if !Redacts(&r.Policy) {
		return bytes.Clone
	}
	text := func(text []byte) []byte { return redact.Redactor{Values: r.Secrets}.Text(redact.Data, text) }
	return func(config []byte) []byte { return git.Conceal(config, text) }
}

// Redacts reports whether a session sees the user's settings without their secrets.
func Redacts(p *policy.Policy) bool { return slices.Contains(p.Presets, credentialsPreset) }

// HasCopy reports whether a session gets a copy without the secrets in place of a real path.
func (m Machine) HasCopy(p *policy.Policy, path string) bool {
	rule := p.Decide(policy.Command, policy.Action{Op: policy.OpRead, Path: path}).Rule
	if rule.Kind != policy.Hide || rule.Source != fromCredentials || rule.Path != path {
		return false
	}
	b := &builder{Machine: m, Result: Result{Policy: *p}}
	files := b.allSettings()
	for _, f := range files {
		b.settingsPaths = append(b.settingsPaths, b.Real(f.Path))
	}
	return slices.ContainsFunc(files, func(f settingsFile) bool {
		to := b.resolve(f.Path)
		return to.real == path && to.err == nil && ((b.backend().Mounts && !b.inReach(to)) || b.leadToCopy(f, files))
	})
}

// showSettings shows the tools' settings in the closed home directory, and keeps the secrets in them from the session.
func (b *builder) showSettings() {
	files := b.allSettings()
	for _, f := range files {
		// An earlier session may have left a symlink where nd7 looks for settings.
		if exists(filepath.Dir(f.Path)) && (!f.found || b.untouched(f.Path) || b.Real(f.Path) == f.Path) {
			b.reveal(f.Path)
		}
	}
	if !Redacts(&b.Policy) {
		return
	}
	b.Secrets = b.secretValues()
	var hidden []settingsFile
	for _, f := range files {
		if b.guardSettings(f) {
			hidden = append(hidden, f)
		}
		// The tools do not read those of the account's own home directory.
		if rest, inHome := strings.CutPrefix(f.Path, b.Home+"/"); inHome && b.AccountHome != b.Home && b.AccountHome != "" {
			b.hideFile(filepath.Join(b.AccountHome, rest), fromCredentials)
		}
	}
	for _, f := range hidden {
		if !b.leadToCopy(f, files) {
			warning := ui.Notef("%s has a secret, so it is hidden, and its settings, such as a registry, are not used; move the secret out of it, or let the session read that with", ui.Tilde(f.Path, b.Home))
			b.Warnings = append(b.Warnings, warning.Hint(shellword.Join("--read", b.Real(f.Path))))
		}
	}
	b.hideLaterSettings()
	b.guardRepositoryConfigs()
}

// guardRepositoryConfigs keeps the secrets in the repositories' own configs from a session that gets no private copy of them.
func (b *builder) guardRepositoryConfigs() {
	copied := CopiedGitConfigs(&b.Policy)
	for _, path := range b.GitFiles {
		config := settingsFile{Settings: preset.Settings{Path: path}}
		if filepath.Base(path) != "config" || slices.Contains(copied, path) || b.opened(path) || b.hiddenOtherwise(path) || !b.hasSecret(config, path) {
			continue
		}
		warn := func(result string) {
			warning := ui.Notef("git: %s has a secret, %s", ui.Tilde(path, b.Home), result)
			b.Warnings = append(b.Warnings, warning.Hint("move the secret to a credential helper, and use --secret"))
		}
		file := RedactedFile{Path: path, Name: path}
		switch {
		case b.planted(path) || (!b.backend().Mounts && !git.CanBeIncluded(path)):
			warn("which the session can read, because git needs that file itself")
			continue
		case !b.backend().Mounts:
			warn("so it is hidden; git reads a copy, but `git remote get-url` and `git config --local` find nothing")
			file.Variable = GitParametersVariable
		}
		b.hideSettings(path, resolved{real: path})
		b.addRedacted(file)
	}
}

// allSettings returns the files of the session's agent and of every tool's preset, since leaving a tool's preset out must reveal no secret, and those that git's config includes.
func (b *builder) allSettings() (files []settingsFile) {
	for _, p := range preset.All() {
		if p.Finds != preset.Agent || slices.Contains(b.Policy.Presets, p.Name) {
			files = append(files, b.settingsOf(p)...)
		}
	}
	for _, name := range slices.Compact(b.Git().References(git.Repository{}, b.own).Includes) {
		files = append(files, settingsFile{Settings: preset.Settings{Path: name, Variable: GitConfigVariable}, included: true})
	}
	return files
}

// secretValues returns the values of the user's variables that are withheld or served.
func (b *builder) secretValues() (values []string) {
	for _, name := range b.Withheld {
		// The secret in an address is found where the address is.
		if value := b.Machine.Env.Get(name); redact.Holds(name, value) && !strings.Contains(value, "://") {
			values = append(values, value)
		}
	}
	for _, name := range secret.Names(b.Policy.Rules) {
		spec, _ := secret.Parse(name) // It has been read.
		for _, variable := range spec.Variables {
			values = append(values, b.Machine.Env.Get(variable))
		}
	}
	return values
}

// guardSettings puts a copy in a file's place where that is safe. Elsewhere it hides a file that has a secret, and reports that it did.
func (b *builder) guardSettings(f settingsFile) (hidden bool) {
	to := b.resolve(f.Path)
	if !b.canGuard(to.real) || isDir(to.real) || b.opened(to.real) || b.hiddenOtherwise(to.real) {
		return false
	}
	switch inReach := b.inReach(to); {
	// A file whose directory is missing is not revealed, so a copy would only slow the start.
	case !inReach && b.backend().Mounts && (!b.closesHome() || exists(filepath.Dir(f.Path))):
		b.hideSettings(f.Path, to)
		b.addRedacted(RedactedFile{Path: to.real, Name: f.Path, Syntax: f.Syntax})
		if link := b.ownName(f.Path); link != to.real && b.listed(link) {
			b.addRedacted(RedactedFile{Path: link, Name: f.Path, Target: to.real, Syntax: f.Syntax})
		}
	case !inReach && to.err != nil: // A sign-in may yet make it.
		b.hideSettings(f.Path, to)
	case b.hasSecret(f, to.real):
		b.hideSettings(f.Path, to)
		return true
	}
	return false
}

func (b *builder) hideSettings(name string, to resolved) {
	// An exception to the agent's own sandbox shows the copy, and not the file.
	if i := slices.Index(b.Policy.Rules, policy.Rule{Kind: policy.Read, Path: to.real, Source: FromAgentSandbox}); i >= 0 {
		b.Policy.Rules[i].Kind = policy.Show
	}
	b.guardResolved(policy.Rule{Kind: policy.Hide, Path: name, Source: fromCredentials}, to)
	b.settingsPaths = append(b.settingsPaths, to.real)
}

func (b *builder) addRedacted(file RedactedFile) {
	if !slices.ContainsFunc(b.Redacted, func(r RedactedFile) bool { return r.Path == file.Path && r.Variable == file.Variable }) {
		b.Redacted = append(b.Redacted, file)
	}
}

// opened reports whether a grant names a file, which the session then sees as it is.
func (b *builder) opened(path string) bool {
	return slices.ContainsFunc(b.Policy.Rules, func(r policy.Rule) bool {
		return r.Kind == policy.Read && r.Path == path && r.Source != policy.FromCore && r.Source != FromAgentSandbox
	})
}

// hiddenOtherwise reports whether a file is hidden for more than the secrets in it, so that no copy may show it.
func (b *builder) hiddenOtherwise(path string) bool {
	return b.Policy.Access(policy.Floor, path) == policy.Hidden && !slices.Contains(b.settingsPaths, path)
}

// inReach reports whether a session can change a file, or a symlink on its way, or commit it.
// git or an editor could then save a copy over the user's own.
func (b *builder) inReach(to resolved) bool {
	if b.planted(to.real) || b.planted(filepath.Dir(to.real)) || b.steered(to) {
		return true
	}
	if to.err != nil {
		return false
	}
	root := b.RepositoryRoot(filepath.Dir(to.real))
	return root != "" && canCommit(&b.Policy, root)
}

// steered reports whether a session could have chosen where a path leads. A symlink that is protected now may be an earlier session's.
func (b *builder) steered(to resolved) bool {
	return slices.ContainsFunc(to.links, func(link string) bool { return b.planted(filepath.Dir(link)) })
}

// hasSecret is true of a file that is too large to tell.
func (b *builder) hasSecret(f settingsFile, path string) bool {
	r := b.Redactor()
	if f.Variable == "" { // A reference that fails is better than the public registry.
		r.Lacks = nil
	}
	data, err := safefile.Read(path, MaxSettingsSize)
	if err != nil {
		return isRegular(path) && !errors.Is(err, fs.ErrPermission)
	}
	return !bytes.Equal(data, r.Text(f.Syntax, data))
}

// leadToCopy reports whether a variable can lead a hidden file's tool to a copy, and to all else that it would read.
func (b *builder) leadToCopy(f settingsFile, all []settingsFile) bool {
	read := slices.DeleteFunc(slices.Clone(all), func(other settingsFile) bool {
		return other.variable() != f.variable() || !b.inUse(other)
	})
	switch {
	case f.variable() == "" || !slices.Contains(read, f):
		return false
	case f.Variable == GitConfigVariable: // The copies of git's files include each other.
	case slices.ContainsFunc(read, func(other settingsFile) bool { return other.named() != f.named() }):
		return false
	default:
		read = []settingsFile{f}
	}
	for _, file := range read {
		b.addRedacted(RedactedFile{
			Path: b.Real(file.Path), Name: file.Path, Syntax: file.Syntax,
			Variable: file.variable(), NamesDirectory: file.DirectoryVariable != "", Included: file.included,
		})
	}
	return true
}

// inUse reports whether a file's tool reads it, and the session may have a copy of it.
func (b *builder) inUse(f settingsFile) bool {
	to := b.resolve(f.Path)
	named := cmp.Or(b.Machine.Env.Get(f.variable()), b.Machine.Env.Get(strings.ToLower(f.variable())))
	return to.err == nil && !b.steered(to) && !b.hiddenOtherwise(to.real) &&
		(named == "" || f.included || b.Real(named) == b.Real(f.named()))
}

// hideLaterSettings hides the files that appear during the session in a directory of settings, since they have no copy.
func (b *builder) hideLaterSettings() {
	for _, p := range preset.All() {
		for _, name := range b.settingsPatterns(p) {
			dir, pattern := filepath.Split(name.Path)
			// The rule would also hide a symlink, and a file that is shown as it is.
			uncopied := func(file string) bool { return !isRegular(file) || !slices.Contains(b.settingsPaths, b.Real(file)) }
			if b.backend().Mounts && strings.Contains(pattern, "*") && isDir(dir) && !b.inReach(b.resolve(dir)) && !slices.ContainsFunc(matching(name.Path), uncopied) {
				b.add(policy.Rule{Kind: policy.Hide, Path: b.Real(dir), Pattern: pattern, FilesOnly: true, Source: fromCredentials})
			}
		}
	}
}

// readsOfSettings returns the rules that show the files themselves in place of their copies, where live grants bring them
// within the session's reach. As at the start, one that has a secret stays hidden.
func (b *builder) readsOfSettings(grants []policy.Rule) (reads []policy.Rule) {
	i := slices.IndexFunc(grants, func(r policy.Rule) bool { return r.Kind == policy.Write })
	if i < 0 || !Redacts(&b.Policy) || !b.backend().Mounts {
		return nil
	}
	unhidden := &builder{Machine: b.Machine, Result: Result{Policy: b.Policy, Env: b.Machine.Env}}
	unhidden.withhold()
	unhidden.Secrets = unhidden.secretValues()
	for _, f := range b.allSettings() {
		to := b.resolve(f.Path)
		hidesIt := func(r policy.Rule) bool {
			return r.Kind == policy.Hide && r.Source == fromCredentials && (r.Path == to.real || (r.Pattern != "" && r.Path == filepath.Dir(to.real)))
		}
		if to.err != nil || b.steered(to) || !slices.ContainsFunc(b.Policy.Rules, hidesIt) {
			continue
		}
		unhidden.Policy.Rules = slices.DeleteFunc(slices.Concat(b.Policy.Rules, grants), hidesIt)
		if unhidden.Policy.Access(policy.Command, to.real) != policy.Hidden && unhidden.inReach(to) && !unhidden.hasSecret(f, to.real) {
			reads = append(reads, policy.Rule{Kind: policy.Read, Path: to.real, Source: grants[i].Source})
		}
	}
	return reads
}
