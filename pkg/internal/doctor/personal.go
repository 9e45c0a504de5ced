package doctor

import (
	"cmp"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
)

// placeholder takes the place of each personal name.
const placeholder = "…"

// standardNames are the parts of a path that say nothing about its owner.
var standardNames = strings.Fields(`
	. .. Users home root opt usr local bin sbin lib libexec share private var tmp etc run folders T C System Library Volumes Data
	Applications homebrew linuxbrew .linuxbrew Cellar .local .config .cache node_modules versions go nd7 nd7-exec .nd7 sh bash zsh`)

// personal is what a bug report must not name.
type personal struct {
	homes []string
	// paths hold the names of directories and files, and words are the names of the user and the machine.
	paths, words []string
}

// personal gathers every path that a check can have started from, as it was typed and as it resolves.
func (d Doctor) personal() personal {
	p := personal{homes: d.Homes(), paths: append(d.Homes(), d.Dir, d.Self, d.Exit, d.Installed.Self, d.Store.Dir)}
	for _, a := range registry.All {
		p.paths = append(p.paths, d.Program(a.Name))
	}
	for _, l := range d.LayerStore().List() {
		p.paths = append(p.paths, l.Project)
	}
	for _, entry := range d.Env {
		_, value, _ := strings.Cut(entry, "=")
		if strings.IndexAny(value, "/~.") == 0 {
			p.paths = slices.Concat(p.paths, []string{value}, filepath.SplitList(value))
		}
	}
	for _, path := range p.paths {
		p.paths = append(p.paths, d.Real(path))
	}
	host, _ := os.Hostname()
	shortHost, _, _ := strings.Cut(host, ".")
	p.words = []string{host, shortHost, d.Env.Get("USER"), d.Env.Get("LOGNAME"), d.Env.Get("SUDO_USER")}
	if account, err := user.Current(); err == nil {
		p.words = append(p.words, account.Username, account.Name)
	}
	return p
}

// hider returns a function that takes the personal names out of a text. It goes by the single names
// in a path, so that it also finds them in a path's parents, and below ~ or another way to the same place.
func (p personal) hider() func(string) string {
	const end = `($|[^\pL\pN])`
	var names []string
	for _, path := range p.paths {
		names = append(names, strings.Split(path, "/")...)
	}
	rules := []struct {
		pattern *regexp.Regexp
		instead string
	}{
		{regexp.MustCompile(`(?i)(^|[\s'"=(])` + anySpelling(p.homes) + `(/)`), "$1~$2"},
		{regexp.MustCompile(`(/var/folders/)[\w+-]+/[\w+-]+`), "$1" + placeholder},
		// An ACL can name any account.
		{regexp.MustCompile(`(user:)\S+`), "$1" + placeholder},
		{regexp.MustCompile(`(?i)(/)` + anySpelling(withoutStandard(names)) + end), "$1" + placeholder + "$2"},
		{regexp.MustCompile(`(?i)(^|[^\pL\pN])` + anySpelling(withoutStandard(p.words)) + end), "$1" + placeholder + "$2"},
	}
	return func(text string) string {
		for _, r := range rules {
			// A match takes the separator after it, so a name that follows at once needs a second pass.
			for range 2 {
				text = r.pattern.ReplaceAllString(text, r.instead)
			}
		}
		return text
	}
}

func withoutStandard(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return name == "" || slices.Contains(standardNames, name) || registry.Named(name) != nil
	})
}

// anySpelling returns a pattern for the names as ui.Escape shows them, after a message has quoted them up to twice.
func anySpelling(names []string) string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	var all []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		forms := []string{name, norm.NFC.String(name), norm.NFD.String(name)}
		for range 2 {
			for _, form := range slices.Compact(slices.Sorted(slices.Values(forms))) {
				forms = append(forms, inner(strconv.Quote(form)), inner(shellword.Quote(form)), url.PathEscape(form), ui.Escape(form))
			}
		}
		for _, form := range forms {
			all = append(all, regexp.QuoteMeta(ui.Escape(form)))
		}
	}
	// The longest comes first, because one name can begin with another.
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	const nothing = `[^\s\S]`
	return "(?:" + strings.Join(append(slices.Compact(all), nothing), "|") + ")"
}
