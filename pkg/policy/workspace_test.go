package policy

import "testing"

func TestAWorkspaceHasTheSameAccessAtItsOrigin(t *testing.T) {
	w := &Workspace{Name: "a", Dir: "/home/copies/app/a", Origin: "/home/src/app"}
	own := []Rule{
		{Kind: Seal, Path: w.Origin, Source: FromWorkspace}, {Kind: Hide, Path: "/home/copies", Source: FromWorkspace}, {Kind: Read, Path: w.Dir, Source: FromWorkspace},
		{Kind: Write, Path: w.Dir + "/sub"}, {Kind: Hide, Path: w.Dir + "/sub/key"}, {Kind: Protect, Path: w.Dir + "/sub/hooks"},
	}
	want := map[string]Access{"": ReadOnly, "/file": ReadOnly, "/sub/file": Writable, "/sub/key": Hidden, "/sub/hooks": ReadOnly, "/sub/moved": Hidden, "/out": Writable}
	for _, above := range []Kind{Write, Read, Close, Private, Protect, Hide} {
		p := &Policy{
			System: Linux, Project: w.Dir + "/sub", Workspace: w, Rules: append([]Rule{{Kind: above, Path: "/home"}}, own...),
			Grants: []Rule{{Kind: Write, Path: w.Dir + "/out"}}, Moves: []Move{{From: w.Dir + "/sub/key", To: w.Dir + "/sub/moved"}},
		}
		inside := p.AsInside()
		for name, access := range want {
			if copied, seen := p.Access(Command, w.Dir+name), inside.Access(Command, w.Origin+name); copied != access || seen != access {
				t.Errorf("below a rule to %s, %q has the access %v in the copy and %v inside, want %v", above, name, copied, seen, access)
			}
		}
		if got := inside.Access(Command, w.Dir+"b/file"); got != Hidden && got != Own {
			t.Errorf("below a rule to %s, another workspace has the access %v", above, got)
		}
	}
}

func TestAWorkspaceLiesApartFromItsOrigin(t *testing.T) {
	for dir, valid := range map[string]bool{"/src/app2": true, "/src/app/copy": false, "/src": false, "copy": false} {
		p := Policy{System: Linux, Network: NetworkOff, Project: "/project", Exit: "/exit", Workspace: &Workspace{Name: "a", Dir: dir, Origin: "/src/app"}}
		if err := p.Validate(); (err == nil) != valid {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}
