package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/doctor"
	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/layers"
)

// inCache enters npm's cache, wherever the session has it.
const inCache = `mkdir -p "${npm_config_cache:=$HOME/.npm}" && cd "$npm_config_cache" && `

func layersOf(w *harness.Workspace) layers.Store { return layers.In(w.Path("~/.cache/nd7/layers")) }

func TestALayerLastsAndBelongsToOneProjectAndOneSession(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Write("~/.npm/yours", "yours")
		first := w.Start()
		first.Floor(inCache + "echo first > note").OK()
		first.Command(inCache + "cat note").Prints("first\n")
		// The namespace after a grant has the same mount, so both see each change at once.
		first.Allow("--write", "~/outside").OK()
		first.Command(inCache + "! test -e later && echo again >> note").OK()
		first.Floor(inCache + "touch later && cat note").Prints("first\nagain\n")
		first.Command(inCache + "test -e later").OK()

		w.Run(inCache + "! test -e note && echo second > note").OK()
		first.Command(inCache + "cat note").Prints("first\nagain\n")
		first.End().OK()
		w.Run(inCache + "cat note").OK().Prints("first\nagain\n")
		w.Absent("~/.npm/note")

		const search = "grep -rsh again ~/.cache; true"
		w.Sh(search).Prints("again\n")
		w.Dir = w.Mkdir("~/other")
		w.Run(inCache + "! test -e note").OK()
		w.Run(search, "--read", "~").OK().Prints("")
		w.Run(search, "--without", "all").OK().Prints("")
	})
}

func TestAGrantToWriteACacheSharesIt(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Mkdir("~/.npm")
		w.Run(inCache+"touch start", "--write", "~/.npm").OK()
		w.Holds("~/.npm/start", "")
		s := w.Start()
		s.Allow("--write", "~/.npm").OK()
		s.Command("echo shared > ~/.npm/live").OK()
		w.Holds("~/.npm/live", "shared\n")
		s.Revoke("--write", "~/.npm").OK()
		s.Command("touch ~/.npm/revoked")
		w.Absent("~/.npm/revoked")
	})
}

func TestTheRulesInsideALayeredCacheHold(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.npm/yours", "yours")
	w.Write("~/.npm/deep/er/key", secret)
	w.Mkdir("~/.npm/shared")
	w.Dir = w.Mkdir("~/.npm/a/project")
	s := w.Start("--hide", "~/.npm/deep/er/key", "--hide", "~/.npm/**/*.pem", "--write", "~/.npm/shared")
	s.Command("! cat ~/.npm/late.pem").OK()
	w.Write("~/.npm/late.pem", secret)
	s.Command("cat ~/.npm/late.pem").Refused()
	w.Sh("cd ~/.npm/deep/er && cp key new && mv new key").OK()
	for _, do := range s.Profiles() {
		do("cd ~/.npm; cat yours deep/er/key; cp -r deep copy; cat copy/er/key; rm -r copy").Says("yours").Lacks(secret)
		do("touch ~/.npm/deep/new ~/.npm/a/new ~/.npm/shared/new work").OK()
	}
	s.Command("cd ~/.npm; rm yours; mv deep moved; grep -r . moved").Lacks(secret)
	w.Holds("~/.npm/yours", "yours")
	w.Holds("~/.npm/deep/er/key", secret)
	w.Absent("~/.npm/deep/new", "~/.npm/a/new", "~/.npm/moved")
	w.Sh("ls ~/.npm/shared/new ~/.npm/a/project/work").OK()
	w.ND7("why", "write", "~/.npm/new").OK().Says("the project's own layer")
	w.ND7("policy", "--all").OK().Says("~/.npm (layered)")
}

func TestAProgramInACacheChangesOnlyInTheLayer(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.npm/bin/program", "#!/bin/bash\necho yours\n")
	w.Sh("chmod +x ~/.npm/bin/program").OK()
	w.Setenv("PATH=" + w.Bin + ":/usr/bin:/bin:" + w.Path("~/.npm/bin"))
	w.Run("echo echo planted >> ~/.npm/bin/program && program", "--exec", "~/.npm/bin").OK().Prints("yours\nplanted\n")
	w.Sh("program").Prints("yours\n")
}

func TestALivePresetGivesALayer(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.npm/yours", "yours")
	s := w.Start("--without", "node")
	s.Command("touch ~/.npm/new").Refused()
	s.Allow("--preset", "node").OK()
	s.Command("touch ~/.npm/new && cat ~/.npm/yours && echo changed > ~/.npm/yours").OK().Prints("yours")
	w.Absent("~/.npm/new")
	w.Holds("~/.npm/yours", "yours")
	s.End().OK()
	w.Start("--reduced", "--without", "node").Allow("--preset", "node").Fails(1, "only at the start")
}

func TestACacheThatTheUserRemovesTakesItsLayerAlong(t *testing.T) {
	w := newWorkspace(t)
	w.Mkdir("~/.npm")
	w.Run("touch ~/.npm/index").OK()
	w.Run("ls ~/.npm").OK().Prints("index\n")
	// What the session wrote over an empty cache stays when the user fills that, and when they empty it again.
	w.Write("~/.npm/yours", "")
	w.Run("ls ~/.npm && rm ~/.npm/yours").OK().Prints("index\nyours\n")
	w.Sh("rm ~/.npm/yours").OK()
	w.Run("ls ~/.npm").OK().Prints("index\n")
	w.Sh("rm -r ~/.npm && mkdir ~/.npm").OK()
	w.Run("ls ~/.npm").OK().Prints("")
}

func TestWithoutAnOverlayALayerStartsEmptyAndSaysSo(t *testing.T) {
	harness.NeedRoot(t)
	w := newWorkspace(t)
	w.Write("~/.npm/yours", "")
	// The kernel takes no overlay as an upper directory.
	w.Sh("mkdir ~/lower ~/upper ~/work").OK()
	w.MountAt("~/.cache", "-t overlay -o lowerdir=$HOME/lower,upperdir=$HOME/upper,workdir=$HOME/work overlay")
	w.Run("ls ~/.npm && touch ~/.npm/new").OK().Prints("").Says("without your files", "no overlay can be mounted")
	w.Run("ls ~/.npm").OK().Prints("new\n")
	w.Absent("~/.npm/new")
}

func TestWithoutALayerTheCachesAreReadOnly(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Mkdir("~/.npm")
		w.Write("~/.cache/nd7", "a file in the way")
		w.Run("touch ~/.npm/new").Refused().Says("the build caches are read-only")
	})
}

func TestASessionEvictsOldLayersAndDoctorShowsTheRest(t *testing.T) {
	harness.OnePass(t)
	w := newWorkspace(t)
	w.Mkdir("~/.npm")
	w.Run("mkdir -p ~/.npm/a/b && chmod 0 ~/.npm/a").OK()
	old := layersOf(w).Path(w.Project, 1)
	past := time.Now().Add(-layers.MaxAge - time.Hour)
	w.Must(os.Chtimes(filepath.Join(old, "lock"), past, past))
	w.Dir = w.Mkdir("~/other")
	s := w.Start()
	w.Eventually("the old layer has gone", func() bool { return strings.Count(w.Sh("ls -A ~/.cache/nd7/layers").Out, "\n") == 1 })
	w.Absent(old)
	s.Command("head -c 3200000 /dev/zero > ~/.npm/large").OK()
	s.End().OK()
	if c := w.DoctorCheck("cache layers", doctor.OK); !strings.Contains(c.Detail, "in 1 layer,") || !strings.Contains(c.Detail, " MiB for ~/other") {
		t.Errorf("doctor says %q", c.Detail)
	}
	w.Sh(layers.RemoveCommand(layersOf(w).Dir)).OK()
	w.Run("ls ~/.npm").OK().Prints("")
}
