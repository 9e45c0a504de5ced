package policy

import (
	"slices"
	"strings"
	"testing"
)

func TestRulesThatHideByName(t *testing.T) {
	deep := Rule{Kind: Hide, Path: "/p", Pattern: "**/*.pem", Prune: ".git", Backups: true}
	flat := Rule{Kind: Hide, Path: "/p", Pattern: "*.pem"}
	files := Rule{Kind: Hide, Path: "/p", Pattern: "**/.env*", FilesOnly: true, Except: "*.example"}
	backups := Rule{Kind: Hide, Path: "/p/key", Backups: true, FilesOnly: true}
	for _, c := range []struct {
		rule   Rule
		others []string
		// want holds paths by their access. A slash at the end marks a directory.
		want map[Access]string
	}{
		{deep, nil, map[Access]string{
			Hidden:   "/p/a.pem /p/x/y/a.pem /p/a.pem/ /p/a.pem/x /p/a.pem/.git/x /p/a.pem~ /p/x/.a.pem.swp",
			Writable: "/p/ /p/a.pem.txt /p/A.PEM /p/.git/a.pem /p/a.pem_new/ /p/a.pem_new/x", ReadOnly: "/q/a.pem /p.pem",
		}},
		{deep, []string{"read /p/x", "write /p/x"}, map[Access]string{Hidden: "/p/x/a.pem"}},
		{deep, []string{"write /p/a.pem"}, map[Access]string{Hidden: "/p/a.pem"}},
		{deep, []string{"read /p/a.pem"}, map[Access]string{ReadOnly: "/p/a.pem /p/a.pem/b.pem", Hidden: "/p/b.pem /p/a.pem~"}},
		{deep, []string{"read /p/a.pem/x", "write /p/a.pem/x"}, map[Access]string{Writable: "/p/a.pem/x", Hidden: "/p/a.pem/y"}},
		{deep, []string{"private /p/own"}, map[Access]string{Own: "/p/own/a.pem"}},
		{flat, nil, map[Access]string{Hidden: "/p/a.pem /p/a.pem/x", Writable: "/p/x/a.pem /p/a.pem~"}},
		{files, nil, map[Access]string{Hidden: "/p/.env /p/.env/.env", Writable: "/p/.env/ /p/.env/x /p/.env.example"}},
		{backups, nil, map[Access]string{Hidden: "/p/key /p/key/x /p/key.bak /p/#key#", Writable: "/p/key.bak/ /p/key.bak/x /p/keys /p/x/key.bak"}},
		{backups, []string{"read /p/key"}, map[Access]string{ReadOnly: "/p/key", Writable: "/p/key.tmp"}},
	} {
		p := sample(Linux, append(rules(append(c.others, "write /p")...), c.rule))
		if err := p.Validate(); err != nil {
			t.Fatal(err)
		}
		for want, paths := range c.want {
			for name := range strings.FieldsSeq(paths) {
				name, isDir := strings.CutSuffix(name, "/")
				if got, _ := p.at(Floor, Action{Path: name, Directory: isDir}).access(); got != want {
					t.Errorf("%s with %q: %s has access %d, want %d", c.rule, c.others, name, got, want)
				}
			}
		}
	}
	if sample(Darwin, []Rule{deep}).Access(Floor, "/P/A.PEM") != Hidden {
		t.Error("a pattern must ignore case on macOS")
	}
	if got := sample(Linux, []Rule{{Kind: Hide, Path: "/a/b", Pattern: "*"}}).Anchors(Floor); !slices.Contains(got, "/a/b") {
		t.Errorf("the directory of a pattern is not among the anchors %q", got)
	}
}

func TestAMovedFileKeepsItsAccess(t *testing.T) {
	for want, grants := range map[Access][]Rule{Hidden: rules("write /p/key"), ReadOnly: rules("read /p/key"), Writable: rules("read /p/key", "write /p/key")} {
		p := sample(Linux, rules("write /p", "hide /p/key"), grants...)
		p.Moves = []Move{{From: "/p/key", To: "/p/moved"}}
		if got, floor := p.Access(Command, "/p/moved"), p.Access(Floor, "/p/moved"); got != want || floor != min(want, ReadOnly) {
			t.Errorf("with %q a command has access %d, want %d, and the floor %d", grants, got, want, floor)
		}
	}
}

func TestABadPatternIsRefused(t *testing.T) {
	for cause, r := range map[string]Rule{
		"only a hide rule":  {Kind: Write, Path: "/a", Pattern: "*"},
		"has a /":           {Kind: Hide, Path: "/a", Pattern: "*/b"},
		"not closed":        {Kind: Hide, Path: "/a", Pattern: "*", Prune: "{"},
		"control character": {Kind: Hide, Path: "/a", Pattern: "*\n"},
		"do not go":         {Kind: Hide, Path: "/a", Pattern: "*", Except: "b"},
	} {
		if err := sample(Linux, []Rule{r}).Validate(); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %q", err, cause)
		}
	}
}
