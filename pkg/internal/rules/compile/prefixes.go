package compile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

// otherPrefixes are the installations that a session can use although they are not on PATH.
const otherPrefixes = "$NPM_CONFIG_PREFIX|$npm_config_prefix|$NVM_DIR/versions/node/*|~/.nvm/versions/node/*|" +
	"$VIRTUAL_ENV|$VIRTUALENVS|$CONDAS|$CONDAS/envs/*|~/.conda/envs/*"

var npmPrefix = lazy.Regexp(`(?m)^\W*?prefix[ \t]*=[ \t]*["']?([^"'\r\n;#]*[^\s"';#])`)

// installPrefixes returns the installations in the home directory that may have settings of their own.
// It leaves out those that a session could have written.
func (b *builder) installPrefixes() []string {
	if b.prefixPaths != nil {
		return b.prefixPaths
	}
	var dirs []string
	for _, entry := range append(filepath.SplitList(b.Machine.Env.Get("PATH")), filepath.Dir(b.Real(b.Program("node")))) {
		dirs = append(dirs, filepath.Dir(filepath.Clean(entry)))
	}
	if m := npmPrefix().FindStringSubmatch(withoutComments(agent.SettingsText(b.Npmrc()))); m != nil && b.own(b.npmrcName()) {
		dirs = append(dirs, b.expand(m[1]))
	}
	for _, pattern := range b.choices(otherPrefixes) {
		dirs = append(dirs, found(b.Abs(pattern))...)
	}
	b.prefixPaths = []string{}
	for _, dir := range slices.DeleteFunc(dirs, isRelative) {
		if actual := b.Real(dir); b.inHome(actual) && !b.HoldsHome(actual) && b.untouched(dir) && !slices.Contains(b.prefixPaths, b.Abs(dir)) {
			b.prefixPaths = append(b.prefixPaths, b.Abs(dir))
		}
	}
	return b.prefixPaths
}

// virtualenvs returns those environments of virtualenvwrapper and Pipenv that have the project's name, or point at it.
func (b *builder) virtualenvs() (dirs []string) {
	for _, pattern := range b.choices("$WORKON_HOME/*|~/.virtualenvs/*|$DATA/virtualenvs/*") {
		for _, dir := range found(b.Abs(pattern)) {
			project := strings.TrimSpace(agent.SettingsText(filepath.Join(dir, ".project")))
			if (project == "" && filepath.Base(dir) == filepath.Base(b.Workspace.InOrigin(b.Policy.Project))) || (project != "" && b.System.Within(b.Real(project), b.Policy.Project)) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
