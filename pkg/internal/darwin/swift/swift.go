// Package swift has the front ends that switch off the sandboxes of SwiftPM and Xcode, since one
// Seatbelt profile cannot be applied inside another. SwiftPM has no variable or setting for that.
package swift

import (
	_ "embed" // for the script
	"os"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

const (
	// Preset is the one that brings the front ends.
	Preset = "swift"
	// Interpreter is the program that runs them.
	Interpreter = "/bin/sh"
)

//go:embed frontend.sh
var script []byte

// WriteFrontEnds puts one in a directory for each tool that can run, and returns their names.
// They work while that directory is on PATH, before the tools' own.
func WriteFrontEnds(dir string, canRun func(name string) bool) (names []string, err error) {
	for _, name := range []string{"swift", "xcodebuild", "xcrun"} {
		if !canRun(name) {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if err := safefile.Write(filepath.Join(dir, name), script, 0o700); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}
