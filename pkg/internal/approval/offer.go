package approval

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/git/jj"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/rules/hostname"
	"github.com/nd7-dev/nd7/pkg/internal/rules/preset"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// These say why a grant takes more than one key. None tells whether a hidden path exists.
var (
	errKey    = errors.New("it may reveal a key or a login")
	errWayOut = errors.New("it may lead out of the sandbox")
	errWide   = errors.New("too many programs depend on that directory")
	errMuch   = errors.New("that directory holds too much; name a file or a directory in it")
	errName   = errors.New("the path does not exist, and its name is unusual")
)

// runOutside are the places whose content the user's own shell, editor, desktop or system runs.
var runOutside = []string{
	"~/.profile", "~/.bashrc", "~/.bash_profile", "~/.bashrc.d", "~/.zshenv", "~/.zshrc", "~/.zprofile", "~/.zsh", "~/.oh-my-zsh", "~/.gitconfig",
	"~/.vim", "~/.vimrc", "~/.emacs.d", "~/.tmux", "~/.vscode", "~/.vscode-server", "~/.cursor", "~/.docker",
	"~/.cargo/config.toml", "~/.gradle/init.d", "~/.local/bin", "~/.local/lib", "~/bin",
	"~/.config/git", "~/.config/fish", "~/.config/zsh", "~/.config/nvim", "~/.config/emacs", "~/.config/tmux", "~/.config/direnv", "~/.config/mise", "~/.config/jj",
	"~/.config/systemd", "~/.config/autostart", "~/.config/environment.d", "~/.config/Code", "~/.config/opencode",
	"~/.local/share/systemd", "~/.local/share/applications", "~/.local/share/dbus-1", "~/.local/share/nvim", "~/.local/share/direnv",
	"~/.local/state/mise/trusted-configs", "~/.local/state/mise/tracked-configs",
	"~/Library/LaunchAgents", "~/Library/Preferences", "~/Library/Application Support/Code", "~/Applications",
	"/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/run", "/dev", "/var/spool", "/var/lib", "/opt/homebrew", "/opt/nd7", "/Applications", "/Library",
}

// SSHPort is the port of ssh, which on this machine is a way out.
const SSHPort = 22

// controlsMachine reports whether a port is that of a service which runs any command for a client:
// Docker, the kubelet, X11, or the debugger of Chromium or Node.
func controlsMachine(port uint16) bool {
	return slices.Contains([]uint16{2375, 2376, 10250, 9222, 9229}, port) || (port >= 6000 && port <= 6063)
}

// plainName matches a file name that cannot pass for a sentence of nd7's.
var plainName = lazy.Regexp(`^[\pL\pN._@+-]{1,64}$`)

// Offerable returns nil if the user may be asked for some grants at the prompt, and otherwise why not.
// Their paths must be resolved. The user can still give any of them with `nd7 allow`, unless the managed policy forbids it.
func (j Judge) Offerable(grants []grant.Grant) error {
	for _, g := range grants {
		rule, err := g.Rule()
		switch {
		case err != nil:
		case g.Kind == grant.Preset:
			err = j.offerablePreset(g.Value)
		case g.Kind == grant.Secret:
			err = offerableSecret(g.Value)
		case g.Kind == grant.Env && (strings.Contains(strings.ToUpper(g.Value), "KEY") || strings.Contains(j.Env.Get(g.Value), "PRIVATE KEY")):
			err = errKey
		case g.Kind == grant.Env:
		case g.Kind.Spec().Reach == grant.StartOnly:
			err = fmt.Errorf("--%s can be given only at the start", g.Kind)
		case rule.Path != "":
			err = j.offerablePath(rule)
		default:
			err = offerableAddress(rule)
		}
		if err != nil {
			return err
		}
	}
	return j.Permits(j.Policy, grants...)
}

// offerablePreset also accepts one that the session has, and that can gain only a layer over its caches.
func (j Judge) offerablePreset(name string) error {
	p, err := preset.Get(name)
	if err == nil && !p.Offer && !j.CanLayer(j.Policy, p) {
		return fmt.Errorf("the preset %s reveals a login, or leads out of the sandbox", name)
	}
	return err
}

func offerableSecret(name string) error {
	spec, err := secret.Parse(name)
	switch {
	case spec.FromVariable:
		return errors.New("a session must not choose the host that a variable is sent to")
	case spec.Access == secret.All:
		return errors.New("with :all, the session could get a credential of its own")
	}
	for _, host := range spec.Hosts {
		r, _ := grant.Grant{Kind: grant.Connect, Value: host}.Rule()
		err = cmp.Or(err, offerableAddress(r))
	}
	return err
}

func offerableAddress(r policy.Rule) error {
	switch {
	case r.Kind == policy.Host && strings.HasPrefix(r.Host, "*"):
		return nil
	case hostname.Metadata(r.Host):
		return errKey
	case r.Kind == policy.Connect && (controlsMachine(r.Port) || (r.Port == SSHPort && r.Host == "")):
		return errWayOut
	}
	return nil
}

func (j Judge) offerablePath(r policy.Rule) error {
	_, missing := Nearest(r.Path)
	switch {
	case !filepath.IsAbs(r.Path) || j.Hidden(r.Path) || j.Hidden(j.Real(r.Path)):
		return errKey
	case j.Real(r.Path) != r.Path:
		return errors.New("the path is a symlink")
	case r.Kind == policy.Connect, j.System.Within(r.Path, "/dev"):
		return errWayOut // Behind a socket may be Docker, D-Bus or tmux.
	case missing != "" && !plainPath(strings.TrimPrefix(r.Path, filepath.Dir(missing))):
		return errName
	case r.Kind == policy.Read && j.Closed(policy.Command, r.Path):
		return j.readableWhole(r.Path)
	case r.Kind != policy.Write, compile.Restores(j.Policy, r.Path):
		return nil
	case j.TooWide(r.Path):
		return errWide
	case j.leadsOut(r.Path):
		return errWayOut
	}
	return nil
}

func plainPath(path string) bool {
	return !slices.ContainsFunc(strings.Split(strings.Trim(path, "/"), "/"), func(name string) bool { return !plainName().MatchString(name) })
}

// leadsOut reports whether what is written at or below a path is known to run outside the sandbox.
func (j Judge) leadsOut(path string) bool {
	if slices.ContainsFunc(j.Policy.Rules, func(r policy.Rule) bool {
		return (r.Kind == policy.Protect || r.Kind == policy.Freeze) && j.System.Within(path, r.Path)
	}) {
		return true
	}
	// A dotfile is some program's settings, and most such settings can name a command.
	info, err := os.Stat(path)
	if j.HoldsHome(filepath.Dir(path)) && strings.HasPrefix(filepath.Base(path), ".") && err == nil && !info.IsDir() {
		return true
	}
	if j.othersTemp(path) {
		return true
	}
	if parts := strings.Split(path, "/"); slices.Contains(parts, ".git") || slices.Contains(parts, jj.Name) {
		return true
	}
	places := slices.Concat(runOutside, filepath.SplitList(j.Env.Get("PATH")))
	for _, known := range registry.All {
		places = append(places, known.Files(j.AgentHost()).Dirs...)
	}
	return slices.ContainsFunc(places, func(place string) bool {
		if !filepath.IsAbs(place) && !strings.HasPrefix(place, "~/") {
			return false
		}
		place = j.Real(place)
		// Some systems keep the home directories in one of these places.
		return j.System.Within(place, path) || (j.System.Within(path, place) && !j.HoldsHome(place))
	})
}

// othersTemp reports whether a path is where other programs keep their scripts and sockets:
// anywhere in a Mac's folders for each user, or under one of the names that they take in a shared temporary directory.
func (j Judge) othersTemp(path string) bool {
	if j.System.Within(path, j.Home) {
		return false
	}
	names := []string{"tmux-", "ssh-", "com.apple.", "cc-socks", "nd7-", "zsh", "sh-thd"}
	for _, known := range registry.All {
		names = append(names, known.TempPrefix)
	}
	return j.System.Within(path, j.MacFolders()) || slices.ContainsFunc(j.SharedTemps(), func(temp string) bool {
		name, inside := strings.CutPrefix(strings.ToLower(path), strings.ToLower(temp)+"/")
		return inside && slices.ContainsFunc(names, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// ShownPath leaves out the part of a path that the session may have made up as a message to the user.
func (j Judge) ShownPath(path string) string {
	existing, missing := Nearest(path)
	if j.Hidden(path) || missing == "" || (missing == path && plainName().MatchString(filepath.Base(path))) {
		return path
	}
	return filepath.Join(existing, "…")
}

// TooWide reports whether a directory serves so many programs that one new file does not justify its grant.
func (j Judge) TooWide(dir string) bool {
	commands := []string{"~/.local/bin", "~/Library/LaunchAgents"}
	holdsTemp := slices.ContainsFunc(j.SharedTemps(), func(temp string) bool { return j.System.Within(temp, dir) })
	return j.Shared(dir) || holdsTemp || j.onPath(dir) || slices.Contains(commands, ui.Tilde(dir, j.Home))
}

func (j Judge) onPath(dir string) bool {
	return slices.ContainsFunc(filepath.SplitList(j.Env.Get("PATH")), func(entry string) bool { return filepath.IsAbs(entry) && j.Real(entry) == dir })
}

// RunsLaterWarning is for a path of which RunsLater is true.
const RunsLaterWarning = "what is written there may run later, outside the sandbox"

// RunsLater reports whether a path is where the user's other programs find their commands or settings.
func (j Judge) RunsLater(path string) bool {
	// Linux cannot keep a session from creating a config in a Jujutsu workspace.
	return jj.IsWorkspace(path) || j.onPath(path) || j.onPath(filepath.Dir(path)) || j.holdsSettings(path)
}

func secretWarning(name string) string {
	switch spec, _ := secret.Parse(name); {
	case spec.Profile != "":
		return "the agent cannot see the keys, but can do all that the profile may, and reach any account's buckets and servers there"
	case spec.Access == secret.Read:
		return "the agent cannot see the token, but can read all that the token can"
	case spec.Access == secret.Limited && spec.IsForge():
		return "the agent cannot see the token, but can read all that the token can, and work on its own branches, pull requests and issues in this project's repositories"
	}
	return "the agent cannot see the token, but can do there all that the token allows"
}

// WarnOf returns what a user should know before giving a grant, or "".
func (j Judge) WarnOf(g grant.Grant) string {
	rule, _ := g.Rule() // Offerable returns the error.
	switch {
	case g.Kind == grant.Env:
		return "the agent can then read its value, and send it on"
	case g.Kind == grant.Secret:
		return secretWarning(g.Value)
	case g.Kind == grant.Preset:
		if p, _ := preset.Get(g.Value); p.Gives != "" {
			return "it exposes " + p.Gives
		}
		return ""
	case rule.Path != "":
		actual := j.Real(g.Value)
		if written := filepath.Clean(j.Abs(g.Value)); actual != written {
			return strings.TrimSuffix("it leads to "+actual+"; "+j.WarnOf(grant.Grant{Kind: g.Kind, Value: actual}), "; ")
		}
		g.Value, rule.Path = actual, actual
	}
	if err := j.Offerable([]grant.Grant{g}); err != nil {
		return err.Error()
	}
	if g.Kind == grant.Write && j.RunsLater(g.Value) {
		return JoinWarnings(RunsLaterWarning, j.RevealWarning(rule))
	}
	return j.RevealWarning(rule)
}
