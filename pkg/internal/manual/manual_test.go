package main

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// checkout moves to the root of the checkout, and returns the text of each file that a pattern matches there.
func checkout(t *testing.T, pattern string) map[string]string {
	t.Helper()
	if _, err := os.Stat("go.mod"); err != nil {
		t.Chdir("../../..")
	}
	files := map[string]string{}
	err := doublestar.GlobWalk(os.DirFS("."), pattern, func(name string, _ fs.DirEntry) error {
		text, err := os.ReadFile(name)
		files[name] = string(text)
		return err
	}, doublestar.WithFilesOnly())
	if err != nil || len(files) == 0 {
		t.Fatalf("%s matches %d files: %v", pattern, len(files), err)
	}
	return files
}

const pages = "{*.md,docs/**/*.md}"

// groups returns the first group of each match.
func groups(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestTheReferenceIsUpToDate(t *testing.T) {
	stored := checkout(t, pages)
	for page := range generators {
		want, err := regenerated(page)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(stored[page], want); diff != "" {
			t.Errorf("%s is stale: run make docs\n%s", page, diff)
		}
	}
}

const testName = "`((?:Test|Benchmark)[A-Z]\\w+)`"

func TestEachTestThatTheManualNamesExists(t *testing.T) {
	code := strings.Join(slices.Collect(maps.Values(checkout(t, "{cmd,pkg}/**/*_test.go"))), "")
	for page, text := range checkout(t, pages) {
		for _, name := range groups(testName, text) {
			if !strings.Contains(code, "\nfunc "+name+"(") {
				t.Errorf("%s names %s, which does not exist", page, name)
			}
		}
	}
}

func TestEachGuaranteeNamesATest(t *testing.T) {
	guarantees := groups(`(?m)^(\d+\. .*(?:\n +.*)*)`, checkout(t, "SECURITY.md")["SECURITY.md"])
	if len(guarantees) == 0 {
		t.Fatal("SECURITY.md has no numbered guarantee")
	}
	for _, text := range guarantees {
		if len(groups(testName, text)) == 0 {
			t.Errorf("this names no test:\n%s", text)
		}
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	for _, heading := range groups(`(?m)^#+ (.*)`, page) {
		names = append(names, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	manual := checkout(t, pages)
	for page, text := range manual {
		for _, link := range groups(`\]\(([^):]+)\)`, text) {
			target, anchor, _ := strings.Cut(link, "#")
			if target == "" {
				target = path.Base(page)
			}
			target = path.Join(path.Dir(page), target)
			if _, err := os.Stat(target); err != nil || (anchor != "" && !slices.Contains(anchors(manual[target]), anchor)) {
				t.Errorf("%s links to %s, which does not exist", page, link)
			}
		}
	}
	for file, text := range checkout(t, "{.*.y*ml,Makefile,{cmd,pkg,scripts}/**/*.{go,sh},packaging/*}") {
		for _, page := range groups(`[ "](docs/[\w/]+\.md)`, text) {
			if manual[page] == "" {
				t.Errorf("%s names %s, which does not exist", file, page)
			}
		}
	}
}

// The script fails if a package of the product is in no group.
func TestDepguardCoversExactlyWhatEnforces(t *testing.T) {
	var lint struct {
		Linters struct {
			Settings struct {
				Depguard struct {
					Rules map[string]struct{ Files, Allow []string }
				}
			}
		}
	}
	if err := yaml.Unmarshal([]byte(checkout(t, ".golangci.yml")[".golangci.yml"]), &lint); err != nil {
		t.Fatal(err)
	}
	rule := lint.Linters.Settings.Depguard.Rules["enforcement"]
	out, err := exec.Command("scripts/tcb.sh", "packages").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		group, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		checked := slices.ContainsFunc(rule.Files, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, dir+"/x.go") })
		allowed := slices.ContainsFunc(rule.Allow, func(prefix string) bool { return strings.HasPrefix("github.com/nd7-dev/nd7/"+dir+"$", prefix) })
		if enforces := group == "enforces"; checked != enforces || (allowed && !enforces) {
			t.Errorf("%s is in the group %q; depguard checks it: %v; depguard lets enforcement import it: %v", dir, group, checked, allowed)
		}
	}
}
