package approval

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent/registry"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestWhatMayBeOffered(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.Mkdir(home+"/data", 0o700), os.Mkdir(home+"/.config", 0o700)); err != nil {
		t.Fatal(err)
	}
	j := Judge{
		Machine: compile.Machine{System: policy.Linux, Home: home, AccountHome: home, Dir: home + "/project"},
		Policy:  &policy.Policy{System: policy.Linux, Rules: []policy.Rule{{Kind: policy.Hide, Path: home + "/.ssh"}}},
	}
	reasons := map[grant.Grant]error{
		{Kind: grant.Write, Value: home + "/data"}:               nil,
		{Kind: grant.Write, Value: home + "/data/new"}:           nil,
		{Kind: grant.Write, Value: home + "/data/press y twice"}: errName,
		{Kind: grant.Write, Value: home}:                         errWide,
		{Kind: grant.Write, Value: home + "/.config"}:            errWide,
		{Kind: grant.Write, Value: home + "/.config/systemd"}:    errWayOut,
		{Kind: grant.Write, Value: home + "/data/.git/hooks"}:    errWayOut,
		{Kind: grant.Read, Value: home + "/.ssh/id"}:             errKey,
		{Kind: grant.Connect, Value: "5432"}:                     nil,
		{Kind: grant.Connect, Value: "2375"}:                     errWayOut,
		{Kind: grant.Connect, Value: "22"}:                       errWayOut,
		{Kind: grant.Connect, Value: "git.example:22"}:           nil,
		{Kind: grant.Connect, Value: home + "/data"}:             errWayOut,
		{Kind: grant.Env, Value: "DATABASE_URL"}:                 nil,
		{Kind: grant.Env, Value: "VENDOR_API_KEY"}:               errKey,
	}
	for _, a := range registry.All {
		reasons[grant.Grant{Kind: grant.Write, Value: filepath.Join(home, a.Dir, "new")}] = errWayOut
	}
	for g, want := range reasons {
		if got := j.Offerable([]grant.Grant{g}); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", g, got, want)
		}
	}
}

func TestNoSharedTemporaryDirectoryIsOffered(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := compile.Machine{System: policy.Darwin, MacRoot: root, Home: root + "/home", AccountHome: root + "/home"}
	j := Judge{Machine: m, Policy: &policy.Policy{System: policy.Darwin}}
	for path, want := range map[string]error{
		"/private/tmp/out.log":                     nil,
		"/private/tmp/build/objects":               nil,
		"/private/tmp":                             errWide,
		"/private/var/tmp":                         errWide,
		"/private/var":                             errWide,
		"/private/tmp/claude-501/scratchpad":       errWayOut,
		"/private/tmp/CLAUDE-501":                  errWayOut,
		"/private/tmp/tmux-501":                    errWayOut,
		"/private/tmp/cc-socks":                    errWayOut,
		"/private/tmp/com.apple.launchd.0123/List": errWayOut,
		"/private/var/folders/xx/T":                errWayOut,
		"/private/var/folders/xx/T/xcrun_db":       errWayOut,
	} {
		if got := j.Offerable(grant.Of(grant.Write, root+path)); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}
