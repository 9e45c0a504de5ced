package mac

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// swiftPackage has a manifest and a build plugin, each of which SwiftPM would run in a sandbox of its own.
var swiftPackage = map[string]string{
	"Package.swift": `// swift-tools-version:5.9
import PackageDescription
let package = Package(name: "app", targets: [
	.executableTarget(name: "app", plugins: ["idle"]), .plugin(name: "idle", capability: .buildTool()), .testTarget(name: "checks")])`,
	"Tests/checks/checks.swift": "import XCTest\nclass Checks: XCTestCase { func testNothing() {} }\n",
	"Sources/app/main.swift":    `print("built")`,
	"Plugins/idle/idle.swift": `import PackagePlugin
@main struct Idle: BuildToolPlugin {
	func createBuildCommands(context: PluginContext, target: Target) throws -> [Command] { [] }
}`,
}

// work is something that a user does every day. Its script prints want, with or without nd7.
type work struct {
	needs        string
	files        map[string]string
	flags        []string
	script, want string
}

var everyday = map[string]work{
	"mktemp":         {needs: "mktemp", script: `for f in "$(mktemp)" "$(mktemp -d)/f" "$(mktemp -t nd7.XXXXXX)"; do echo x >"$f" && rm "$f" && printf made, || exit; done`, want: "made,made,made,"},
	"here-documents": {needs: "zsh", script: "for sh in /bin/bash /bin/sh zsh; do $sh -c 'cat <<E\nx\nE'; done 2>&1", want: "x\nx\nx\n"},
	"Apple's git":    {needs: "/usr/bin/git", script: `/usr/bin/git init -q r 2>&1 | grep -v hint:; echo "[$(/usr/bin/git -C r status --short 2>&1)]"`, want: "[]"},
	"--exec git":     {needs: "/usr/bin/git", flags: []string{"--exec", "/usr/bin/git"}, script: "/usr/bin/git --version", want: "git version"},
	"--exec python3": {needs: "/usr/bin/python3", flags: []string{"--exec", "/usr/bin/python3"}, script: "/usr/bin/python3 -c 'print(6 * 7)'", want: "42"},
	"clang's modules": {
		needs: "xcrun", files: map[string]string{"m.m": "@import Foundation;\nint main(void) { puts(\"built\"); }\n"},
		script: "cc -fmodules m.m -o m && ./m", want: "built",
	},
	"Foundation's temporary directory": {
		needs: "swiftc", files: map[string]string{"t.swift": "import Foundation\ntry \"x\".write(toFile: NSTemporaryDirectory() + \"f\", atomically: true, encoding: .utf8)\nprint(\"written\")\n"},
		script: "swiftc t.swift && ./t", want: "written",
	},
	"swift build": {needs: "swift", files: swiftPackage, script: "swift build && swift test list && xcrun swift run", want: "built"},
	"xcodebuild": {
		needs: "xcodebuild", files: swiftPackage,
		script: "xcodebuild -list -json && xcodebuild -resolvePackageDependencies && " +
			"xcodebuild -scheme app -destination platform=macOS -derivedDataPath build -skipPackagePluginValidation build", want: "BUILD SUCCEEDED",
	},
	// This pasteboard is not the one that holds what the user has copied.
	"pbcopy": {needs: "pbcopy", flags: []string{"--preset", "clipboard"}, script: `echo $$ | pbcopy -pboard ruler && [ "$(pbpaste -pboard ruler)" = $$ ] && echo pasted`, want: "pasted"},
	// LMDB locks its database with these.
	"System V semaphores": {needs: "perl", script: `perl -e '$id = semget(0, 1, 0600) // die $!; semop($id, pack "s!3", 0, 1, 0) or die $!; semctl($id, 0, 0, 0); print "locked"'`, want: "locked"},
	"a file watcher": {
		needs: "node", script: `node -e 'fs.watch(".", {recursive: true}, () => { console.log("seen"); process.exit() }); setInterval(() => fs.writeFileSync("f", ""), 100); setTimeout(process.exit, 60000)'`,
		want: "seen",
	},
}

func TestEverydayWorkNeedsNoOtherFlag(t *testing.T) {
	t.Parallel()
	for name, c := range everyday {
		t.Run(name, func(t *testing.T) {
			// Each side has a home of its own, so that neither finds the other's results in a cache.
			w := harness.New(t)
			control := harness.NewIn(t, filepath.Dir(w.Home))
			w.Need(c.needs)
			for file, text := range c.files {
				control.Write(file, text)
				w.Write(file, text)
			}
			w.Start(c.flags...).Command(c.script).OK().Says(c.want)
			control.Sh(c.script).OK().Says(c.want)
		})
	}
}

// Bun clones each package from its cache, which works only if a refusal makes it copy instead.
func TestBunInstalls(t *testing.T) {
	w := harness.New(t)
	found, err := filepath.Glob(w.NPMPackage("bun") + "/@oven/*/bin/bun")
	if err != nil || len(found) == 0 {
		t.Fatalf("npm has installed no binary of Bun: %v", err)
	}
	w.Setenv("PATH=" + filepath.Dir(found[0]) + ":" + w.Bin + ":/usr/bin:/bin")
	w.Write("~/outside/package/package.json", `{"name": "lib", "version": "1.0.0"}`)
	w.Write("~/outside/package/deep/file.js", `console.log("installed")`)
	tarball := w.Sh("tar -czf - -C ~/outside package").OK().Out
	server := w.ServeAPI(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, tarball) }))
	w.Write("package.json", `{"dependencies": {"lib": "`+server+`/lib.tgz"}}`)
	const install = "rm -rf node_modules && bun install && bun node_modules/lib/deep/file.js"
	s := w.Start("--connect", strings.TrimPrefix(server, "http://"))
	for range 2 { // The second finds the package in the cache.
		s.Command(install).OK().Says("installed\n")
	}
	w.Sh(install).OK().Says("installed\n")
}

func TestCaffeinateKeepsTheMacAwake(t *testing.T) {
	w := harness.New(t)
	w.Need("caffeinate")
	s := w.Start()
	pid := strings.TrimSpace(s.Floor("caffeinate -i -t 300 >/dev/null 2>&1 & echo $!").OK().Out)
	w.Eventually("it holds an assertion", func() bool { return strings.Contains(w.Sh("pmset -g assertions").Out, "pid "+pid+"(caffeinate)") })
	s.Floor("kill " + pid).OK()
}

func TestPushSetsTheUpstream(t *testing.T) {
	w := harness.RepositoryWithOrigin(t)
	s := w.Start("--write", w.Outside)
	s.RunWithHook("git switch -qc topic && git push -u origin topic")
	s.End().OK()
	w.Sh("git rev-parse --abbrev-ref topic@{upstream}").Prints("origin/topic\n")
}

func TestATestThatCannotListenIsOfferedTheLoopback(t *testing.T) {
	t.Parallel()
	for tool, listen := range map[string]string{
		"node": `node -e 'net.createServer().listen(0, "127.0.0.1", process.exit)'`,
		// Its error names no address, so nd7 needs the system log's line in time.
		"rustc": `echo 'fn main() { std::net::TcpListener::bind("127.0.0.1:0").unwrap(); }' | rustc -o listen - && ./listen`,
	} {
		t.Run(tool, func(t *testing.T) {
			w := harness.New(t)
			w.Need("sandbox-exec", tool)
			w.Sh(listen).OK()
			w.Start().RetryAfterSuggestion(listen, "--preset loopback")
		})
	}
}

// A large file is stored as a clone, which keeps its content in an attribute if the original did.
func TestUndoRestoresACompressedFile(t *testing.T) {
	w := harness.New(t)
	w.Need("ditto")
	text := strings.Repeat("a line that compresses well\n", 100_000)
	w.Sh("ditto --hfsCompression " + w.Write("~/plain", text) + " file && ls -lO file").OK().Says("compressed")
	w.RunWithUndo("rm file").OK()
	w.ND7("undo", "--yes").OK()
	w.Sh("cmp ~/plain file").OK()
}
