package tools

import (
	"fmt"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/layers"
)

// cachedTool is a tool that runs or compiles what is in its cache.
type cachedTool struct {
	programs []string
	// publish makes a package in ~/outside, which says "original". use fetches it in the working directory, and prints what it says.
	publish, use string
	// cache is a shell word for where the tool keeps it, and yours is the user's.
	cache, yours string
}

const commitAll = "git init -q && git add . && git commit -qm package"

var cachedTools = map[string]cachedTool{
	"go": {
		[]string{"go", "python3"},
		`mkdir -p example.com/lib/@v example.com/lib@v1.0.0 && echo 'module example.com/lib' | tee example.com/lib/@v/v1.0.0.mod > example.com/lib@v1.0.0/go.mod
		echo 'package lib; const Word = "original"' > example.com/lib@v1.0.0/lib.go
		python3 -c 'import glob, zipfile; z = zipfile.ZipFile("example.com/lib/@v/v1.0.0.zip", "w"); [z.write(f) for f in glob.glob("example.com/lib@*/*")]'`,
		`printf 'module m\nrequire example.com/lib v1.0.0\n' > go.mod && echo 'package m; import "example.com/lib"; const Word = lib.Word' > m.go &&
		GOPROXY=file://$HOME/outside GOSUMDB=off go build -mod=mod -o m.a . && grep -aoE 'original|planted' m.a`,
		"$(go env GOMODCACHE)", "~/go/pkg/mod",
	},
	"npx": {
		[]string{"npm"},
		`mkdir package && echo '{"name": "tool", "version": "1.0.0", "bin": "tool"}' > package/package.json && printf '#!/bin/sh\necho original\n' > package/tool && tar -czf tool.tgz package`,
		`touch package.json && npx --yes --offline --no-update-notifier --package ~/outside/tool.tgz tool`,
		"${npm_config_cache:-~/.npm}/_npx", "~/.npm",
	},
	"uv": {
		nil,
		makeWheel + `; echo 'print("original")' > tool.py && python3 -m zipfile -c ../tool-1-py3-none-any.whl tool.py tool-1.dist-info`,
		`touch pyproject.toml && rm -rf lib && uv pip install -q --offline --link-mode copy --target lib --no-index --find-links ~/outside tool && python3 lib/tool.py`,
		"$(uv cache dir)", "~/.cache/uv",
	},
	"cargo": {
		[]string{"cargo"},
		`mkdir src && printf '[package]\nname = "lib"\nversion = "0.1.0"\n' > Cargo.toml && echo 'compile_error!("original");' > src/lib.rs && ` + commitAll,
		`mkdir -p src && touch src/lib.rs && printf '[package]\nname = "m"\nversion = "0.1.0"\n[dependencies]\nlib = { git = "file://%s" }\n' ~/outside > Cargo.toml &&
		cargo build 2>&1 | grep ^error`,
		"${CARGO_HOME:-~/.cargo}/git/checkouts", "~/.cargo/git",
	},
	"pre-commit": {
		[]string{"pre-commit"},
		`echo '[{id: h, name: h, entry: hook, language: script, always_run: true, verbose: true}]' > .pre-commit-hooks.yaml
		printf '#!/bin/sh\necho original\n' > hook && chmod +x hook && ` + commitAll + ` && git tag v1.0`,
		`git init -q && echo "repos: [{repo: $HOME/outside, rev: v1.0, hooks: [{id: h}]}]" > .pre-commit-config.yaml && pre-commit run --all-files`,
		"${PRE_COMMIT_HOME:-~/.cache/pre-commit}", "~/.cache/pre-commit",
	},
}

// plant changes each text in a directory, as a session might.
func plant(dir string) string {
	return fmt.Sprintf(`eval dir=%s && for f in $(grep -rlI original $dir); do chmod u+w ${f%%/*} && sed -i s/original/planted/ $f || exit; done`, dir)
}

func TestWhatASessionWritesInACacheReachesNoOtherProject(t *testing.T) {
	t.Parallel()
	for name, tool := range cachedTools {
		t.Run(name, func(t *testing.T) {
			harness.OnePass(t)
			w := harness.Repository(t)
			w.Need(tool.programs...)
			if name == "uv" {
				useUV(w)
			}
			w.Sh("cd ~/outside && " + tool.publish).OK()
			elsewhere := "cd " + w.Mkdir("~/other") + " && " + tool.use
			w.Sh(elsewhere).OK().Says("original")
			change := tool.use + " && " + plant(tool.cache) + " && " + tool.use
			w.Run(change).OK().Says("planted")
			w.Run(change, "--reduced").OK().Says("planted")
			w.Run(plant(tool.yours), "--reduced").Refused()
			linux := w.Env
			w.PlayMac()
			w.Run(change).OK().Says("planted")
			w.Env = linux
			w.Sh(elsewhere).OK().Says("original").Lacks("planted")
			// The project itself takes the user's copy too.
			w.Sh(tool.use).OK().Says("original").Lacks("planted")

			w.Run(plant(tool.cache), "--write", tool.yours).OK()
			w.Sh(elsewhere).OK().Says("planted")
		})
	}
}

func TestASessionBuildsFromTheUsersWarmCaches(t *testing.T) {
	tool := cachedTools["go"]
	warm := func(w *harness.Workspace) {
		w.Need(tool.programs...)
		w.Sh("cd ~/outside && " + tool.publish).OK()
		w.Sh(tool.use + " && rm -r ~/outside/*").OK()
	}
	t.Run("overlay", func(t *testing.T) {
		w := newWorkspace(t)
		warm(w)
		w.Run(tool.use + " && go build -x ./... 2>&1").OK().Says("original").Lacks("compile ")
		w.Run(tool.use, "--reduced").Exits(1).Says("no such file")
	})
	t.Run("cleaned meanwhile", func(t *testing.T) {
		w := newWorkspace(t)
		w.Sh("cd ~/outside && " + tool.publish).OK()
		for _, flags := range [][]string{nil, {harness.OpenHome}} {
			w.Sh(tool.use).OK()
			s := w.Start(flags...)
			s.Command(tool.use).OK()
			w.Sh("go clean -cache -modcache").OK()
			s.Command(tool.use).OK().Says("original")
			s.End().OK()
		}
	})
	t.Run("clones", func(t *testing.T) {
		harness.NeedRoot(t)
		w := newWorkspace(t)
		w.Need("mkfs.xfs")
		w.Sh("truncate -s 320M ~/image && mkfs.xfs -q ~/image").OK()
		w.MountAt("~/volume", "-o loop ~/image")
		w = harness.NewIn(t, w.Path("~/volume"))
		warm(w)
		w.Write("~/go/pkg/mod/cache/vcs/a/config", secret)
		w.Sh("head -c 30000000 /dev/zero > ~/go/pkg/mod/large").OK()
		use := "! ls $GOMODCACHE/cache/vcs && " + tool.use + " && " + plant(tool.cache)
		w.Run(use, "--reduced").OK().Says("original")
		w.Run(tool.use, "--reduced").OK().Says("planted")
		if all := layers.In(w.Path("~/.cache/nd7/layers")).List(); len(all) != 1 || all[0].Size > 5<<20 {
			t.Errorf("the unchanged clones count: %+v", all)
		}
		// No clone is made of a cache with a hidden file.
		w.Sh("rm -r ~/.cache/nd7").OK()
		w.Run("ls $GOMODCACHE", "--reduced", "--hide", "~/go/pkg/mod/large").Exits(2)
		w.PlayMac()
		w.Run(use).OK().Says("original")
		w.Sh(tool.use).OK().Says("original")
	})
}

// Without mounts, a variable moves Cargo's whole directory.
func TestCargoKeepsItsSettingsInTheLayer(t *testing.T) {
	w := newWorkspace(t)
	w.Need("cargo")
	const alias = "[alias]\nours = [\"version\"]\n"
	w.Write("~/.cargo/config.toml", alias)
	w.Run("cargo ours", "--reduced").OK().Says("cargo 1.")
	w.Dir = harness.NewIn(t, "/var/tmp").Project
	w.Run(`cargo ours && rm $CARGO_HOME/config.toml && echo broken > $CARGO_HOME/config.toml`, "--reduced").OK().Says("cargo 1.")
	w.Write("~/.cargo/config.toml", alias+"[registry]\ntoken = \""+secret+"\"\n")
	w.Run("cargo ours && cat $CARGO_HOME/config.toml && mkdir -p $CARGO_HOME/registry/new", "--reduced").OK().Says("cargo 1.", "[registry]").Lacks(secret)
}
