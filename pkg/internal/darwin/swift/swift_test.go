package swift

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// recorder is a tool that prints its name and arguments, and then its PATH.
const recorder = "#!/bin/sh\nprintf '%s|' \"${0##*/}\" \"$@\"\necho \"$PATH\"\nexit 3\n"

func TestTheArgumentsThatTheToolsGet(t *testing.T) {
	tools, front := t.TempDir(), filepath.Join(t.TempDir(), "a [b]*")
	names, err := WriteFrontEnds(front, func(string) bool { return true })
	home := t.TempDir()
	err = errors.Join(err, os.MkdirAll(filepath.Join(home, "Library/Keychains"), 0o700))
	for _, name := range names {
		err = errors.Join(err, os.WriteFile(filepath.Join(tools, name), []byte(recorder), 0o700))
	}
	if err != nil {
		t.Fatal(err)
	}
	const (
		packages = "-IDEPackageSupportDisableManifestSandbox=1|-IDEPackageSupportDisablePluginExecutionSandbox=1|ENABLE_USER_SCRIPT_SANDBOXING=NO"
		all      = packages + "|OTHER_SWIFT_FLAGS=$(inherited) -disable-sandbox"
	)
	for command, want := range map[string]string{
		`swift`:                             "swift",
		`HOME=/nonexistent swift build`:     "swift|build|--disable-keychain|--disable-sandbox",
		`swift --version`:                   "swift|--version",
		`swift package --version`:           "swift|package|--version",
		`swift file.swift build`:            "swift|file.swift|build",
		`swift build -c release`:            "swift|build|--disable-sandbox|-c|release",
		`swift test --filter 'a b'`:         "swift|test|--disable-sandbox|--filter|a b",
		`swift run tool build '' '*' '$x'`:  "swift|run|--disable-sandbox|tool|build||*|$x",
		`swift package plugin format --all`: "swift|package|--disable-sandbox|plugin|format|--all",

		`DIRHELPER_USER_DIR_SUFFIX=own swift test`:            "swift|test|--build-system|native|--disable-sandbox",
		`DIRHELPER_USER_DIR_SUFFIX=own swift package resolve`: "swift|package|--disable-sandbox|resolve",

		`xcodebuild`:                                "xcodebuild|" + all,
		`xcodebuild -scheme 'My App' test`:          "xcodebuild|-scheme|My App|test|" + all,
		`xcodebuild -sdk macosx -version`:           "xcodebuild|-sdk|macosx|-version",
		`xcodebuild -create-xcframework -output a`:  "xcodebuild|-create-xcframework|-output|a",
		`xcodebuild 'OTHER_SWIFT_FLAGS=-D A' build`: "xcodebuild|OTHER_SWIFT_FLAGS=-D A -disable-sandbox|build|" + packages,

		`ND7_DERIVED_DATA='/a b' xcodebuild OTHER_SWIFT_FLAGS=`: "xcodebuild|OTHER_SWIFT_FLAGS= -disable-sandbox|" + packages + "|-IDECustomDerivedDataLocation=/a b",

		`xcrun --show-sdk-path`:               "xcrun|--show-sdk-path",
		`xcrun --find xcodebuild`:             "xcrun|--find|xcodebuild",
		`xcrun clang swift build`:             "xcrun|clang|swift|build",
		`xcrun --toolchain swift swift build`: "xcrun|--toolchain|swift|swift|build|--disable-sandbox",
		`xcrun -n xcodebuild build`:           "xcrun|-n|xcodebuild|build|" + all,
	} {
		cmd := exec.Command("/bin/sh", "-c", command)
		cmd.Env = []string{"HOME=" + home, "PATH=" + strings.Join([]string{front, "/nonexistent", front, front, tools}, ":")}
		out, _ := cmd.CombinedOutput() // The status is checked below.
		if want += "|/nonexistent:" + tools + "\n"; string(out) != want || cmd.ProcessState.ExitCode() != 3 {
			t.Errorf("%s: status %d, and\n%s\nwant\n%s", command, cmd.ProcessState.ExitCode(), out, want)
		}
	}
}
