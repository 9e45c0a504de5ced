package harness

import (
	"os"
	"os/exec"
	"runtime"
)

// Release is the released commit that nd7 must stay compatible with.
const Release = "2bc0805"

// ReleaseBin returns the directory of the release's binaries. It reports false
// if the checkout lacks the commit, as a shallow clone does.
func ReleaseBin() (string, bool) {
	dir, err := install("release")
	if err != nil {
		panic(err)
	}
	_, err = os.Stat(dir)
	return dir, err == nil
}

// installRelease builds the release's binaries from git history.
func installRelease() error {
	if exec.Command("git", "-C", Repo(), "cat-file", "-e", Release+"^{commit}").Run() != nil {
		return nil
	}
	dir, err := cached("release-"+Release+"-"+runtime.Version(), func(dir string) error {
		const script = `mkdir "$2/source" && git archive "$1" | tar -x -C "$2/source" &&
			GOFLAGS="$GOFLAGS -buildvcs=false" make -C "$2/source" build BIN="$2" TAGS=testseams VERSION="$1" && rm -r "$2/source"`
		return shell(script, Release, dir)
	})
	if err != nil {
		return err
	}
	return shell(`mkdir "$2" && cp "$1/nd7" "$1/nd7-exec" "$2" && chmod -R 755 "$2"`, dir, Work("release"))
}
