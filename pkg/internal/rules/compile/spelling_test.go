package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/darwin/spelling"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const composed, decomposed = "Caf\u00e9", "cAFE\u0301"

// ignoringCase gives a machine a volume like a Mac's, and returns the paths that it is asked about.
func ignoringCase(m *Machine) *[]string {
	asked := new([]string)
	m.Volume = func(path string) string {
		*asked = append(*asked, path)
		entries, _ := os.ReadDir(filepath.Dir(path))
		if i := slices.IndexFunc(entries, func(e os.DirEntry) bool { return spelling.Same(e.Name(), filepath.Base(path)) }); i >= 0 {
			return entries[i].Name()
		}
		return ""
	}
	return asked
}

func TestPathsAreSpelledAsTheVolumeHasThem(t *testing.T) {
	m := machine(t, policy.Darwin, "App", composed+"/Inner")
	ignoringCase(&m)
	must(t, os.Symlink(decomposed, m.Home+"/Link"))
	if got, want := m.Real("~/link/INNER/New"), m.Home+"/"+composed+"/Inner/New"; got != want {
		t.Errorf("the path is %q, not %q", got, want)
	}
	built, err := Build(m, Options{Project: m.Home + "/app", Layers: []Layer{{Source: policy.FromFlag, Grants: slices.Concat(grant.Of(grant.Without, "all"), grant.Of(grant.Hide, "~/"+decomposed))}}})
	must(t, err)
	if p := &built.Policy; p.Project != m.Dir || p.Access(policy.Floor, m.Home+"/"+composed+"/Inner") != policy.Hidden {
		t.Errorf("the project is %s, and the rules are %v", p.Project, p.Rules)
	}
}

func TestAnotherNameIsNoSpelling(t *testing.T) {
	m := machine(t, policy.Darwin, "mount")
	m.Volume = func(string) string { return "Macintosh HD" }
	if got := m.Real("~/mount"); got != m.Dir {
		t.Errorf("the path is %q", got)
	}
}

func TestNoSpellingRevealsWhatIsHidden(t *testing.T) {
	m := machine(t, policy.Darwin, "app", composed+"/Secret")
	hidden := m.Home + "/" + composed
	must(t, os.Symlink("Secret", hidden+"/link"))
	built, err := Build(m, Options{Layers: []Layer{layerOf(policy.FromFlag, "without home, hide "+hidden)}})
	must(t, err)
	asked := ignoringCase(&m)
	for _, dir := range []string{composed, strings.ToUpper(composed), decomposed} {
		for _, name := range []string{"secret", "link"} {
			if seen := m.Seen(&built.Policy, "~/"+dir+"/"+name); filepath.Base(seen) != name || built.Policy.Access(policy.Command, seen) != policy.Hidden {
				t.Errorf("%s in %+q is seen as %+q", name, dir, seen)
			}
		}
	}
	if want := m.Home + "/" + decomposed; !slices.Equal(*asked, []string{want, want}) {
		t.Errorf("the volume was asked about %+q", *asked)
	}
}
