package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// useUV also puts the tools that uv installs on the PATH.
func useUV(w *harness.Workspace) {
	useTools(w, "uv", "uvx")
	w.Setenv("PATH=" + w.Sh(`printf %s "$PATH"`).Out + ":" + w.Path("~/.local/bin"))
}

// makeWheel builds a package whose one program prints "tool ran".
const makeWheel = `mkdir -p w/tool-1.dist-info && cd w
echo 'def main(): print("tool ran")' > tool.py
printf 'Metadata-Version: 2.1\nName: tool\nVersion: 1\n' > tool-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > tool-1.dist-info/WHEEL
printf '[console_scripts]\ntool = tool:main\n' > tool-1.dist-info/entry_points.txt
touch tool-1.dist-info/RECORD
python3 -m zipfile -c ../tool-1-py3-none-any.whl tool.py tool-1.dist-info`

func TestUVXRunsAndInstalledToolsStayAsTheyAre(t *testing.T) {
	w := newWorkspace(t)
	useUV(w)
	w.Setenv("UV_OFFLINE=1")
	w.Sh(makeWheel).OK()
	const uvx = "uvx --from ./tool-1-py3-none-any.whl tool"
	w.Run(uvx, "--without", "python").Refused()
	w.Run(uvx).OK().Says("tool ran")
	w.Sh("uv tool install ./tool-1-py3-none-any.whl").OK()
	s := w.Start()
	s.Command(uvx + " && ~/.local/bin/tool").OK().Says("tool ran")
	s.Command("echo 'print(\"planted\")' > ~/.local/bin/tool && rm -r ~/.local/share/uv/tools/tool/lib").OK()
	w.Run(uvx+" && uvx tool && echo >> ~/.local/bin/tool", "--reduced").Refused().Prints("tool ran\ntool ran\n")
	w.Sh("tool").OK().Prints("tool ran\n")
}

const compileWithCcache = "echo 'int a;' > a.c && ccache gcc -c a.c"

func TestCachesOfRealTools(t *testing.T) {
	t.Parallel()
	for preset, c := range map[string]struct {
		programs             []string
		setUp, script, cache string
	}{
		"ccache": {[]string{"ccache", "gcc"}, "true", compileWithCcache, "$(ccache -k cache_dir)"},
		"pre-commit": {
			[]string{"pre-commit"},
			`cd ~/outside && echo '[{id: h, name: h, entry: "true", language: system}]' > .pre-commit-hooks.yaml &&
			git init -q && git add . && git commit -qm hook &&
			echo "repos: [{repo: $PWD, rev: '$(git rev-parse HEAD)', hooks: [{id: h}]}]" > ~/project/.pre-commit-config.yaml`,
			"pre-commit run --all-files", "~/.cache/pre-commit",
		},
		"ruby": {
			[]string{"bundle"},
			`cd ~/outside && echo 'Gem::Specification.new("lib", "1") { |s| s.summary = "s"; s.authors = ["a"] }' > lib.gemspec &&
			git init -q && git add . && git commit -qm gem && echo "gem 'lib', git: '$PWD', branch: 'main'" > ~/project/Gemfile`,
			"rm -f Gemfile.lock; BUNDLE_PATH=$(mktemp -d) BUNDLE_GLOBAL_GEM_CACHE=true bundle install", "~/.bundle/cache",
		},
	} {
		t.Run(preset, func(t *testing.T) {
			w := harness.Repository(t)
			w.Need(c.programs...)
			w.Sh(c.setUp).OK()
			// Bundler goes on with a temporary home, so the control goes by what was cached.
			filled := `test -n "$(ls ` + c.cache + `)"`
			w.Run(c.script, "--without", preset)
			w.Run(filled).Exits(1)
			w.Run(c.script).OK().Lacks("not writable")
			w.Run(filled).OK()
			w.Run(c.script, "--reduced").OK().Lacks("not writable")
			w.Sh(filled).Exits(1)
		})
	}
}

func TestASessionGoesOnWhenACacheIsRemoved(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("npm")
		const use = "npm cache verify --offline --no-update-notifier"
		w.Sh(use).OK()
		s := w.Start()
		s.Command(use).OK()
		s.Command("rm -rf ~/.npm").Exits(1)
		s.Command(use).OK()
		w.Sh("rm -r ~/.npm/_cacache ~/.npm").OK()
		s.Command(use).OK()
		w.Absent("~/.npm/_cacache")
		s.Command("mkdir ~/.cache/other").Refused()
		// A symlink in its place grants nothing.
		w.Sh("chmod -R u+rwX ~/.cache && rm -rf ~/.cache; ln -s outside ~/.cache").OK()
		s.Command("mkdir -p ~/.cache/node-gyp/a; true").OK()
		w.Absent("~/outside/node-gyp")
	})
}
