package compile

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/linux/mounts"
	"github.com/nd7-dev/nd7/pkg/policy"
)

const linuxTemp = "/tmp"

// OwnPrefix begins the names of a Mac session's own directories.
const OwnPrefix = "nd7-own-"

// suffixVariable makes confstr(3) return the subdirectory of that name in each of the user's folders.
// Apple's mktemp, xcrun, Foundation and Java ask it, and ignore TMPDIR. WebKit and Chromium confine their processes by it too.
const suffixVariable = "DIRHELPER_USER_DIR_SUFFIX"

// userFolders are the user's temporary directory and those beside it, for caches and for other data.
var userFolders = []string{"T", "C", "0"}

func randomName() string { return strings.ToLower(rand.Text()[:8]) }

// temp adds the core rules for temporary files.
func (b *builder) temp() (err error) {
	switch b.backend().Kind {
	case backend.LandlockOnly:
		b.Scratch = b.Real(linuxTemp) + "/nd7-" + randomName()
		b.add(core(policy.Write, b.Scratch), core(policy.Hide, mounts.DevDir)) // all of /dev would let root read the disk
		for _, name := range append([]string{"ptmx", "pts", "shm"}, mounts.Devices...) {
			b.add(core(policy.Read, mounts.DevDir+"/"+name), core(policy.Write, mounts.DevDir+"/"+name))
		}
		b.useTemp(b.Scratch, "TMPDIR")
	case backend.Namespaces:
		b.add(core(policy.Private, linuxTemp), core(policy.Private, mounts.DevDir))
		b.useTemp(linuxTemp)
	case backend.Seatbelt:
		b.userFolder, err = b.findUserFolder()
		if err != nil {
			return err
		}
		// Its path is short enough for the sockets inside.
		b.Scratch = filepath.Join(b.macTemp(), OwnPrefix+randomName())
		b.add(b.sharedTempRules()...)
		b.useTemp(filepath.Join(b.userFolder, "T"), "TMPDIR")
	}
	return nil
}

// sharedTempRules let a Mac session write the user's temporary directory, and its agent's names in /tmp.
func (b *builder) sharedTempRules() []policy.Rule {
	return []policy.Rule{
		{Kind: policy.Write, Path: filepath.Join(b.userFolder, "T"), Sockets: true, Source: policy.FromCore},
		{Kind: policy.Write, Path: filepath.Join(b.macTemp(), b.stateOwner().TempPrefix), Prefix: true, Source: policy.FromCore},
	}
}

// useTemp makes dir the temporary directory. It sets some variables, and each that names another, read-only, one.
func (b *builder) useTemp(dir string, always ...string) {
	b.Temp = dir
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		if given := b.Machine.Env.Get(name); (given != "" || slices.Contains(always, name)) && b.Real(cmp.Or(given, "/")) != dir {
			b.Result.Env = b.Result.Env.With(name, dir)
		}
	}
	if b.backend().Profiles { // zsh's here-documents would go to /tmp.
		b.Result.Env = b.Result.Env.With("TMPPREFIX", filepath.Join(dir, "zsh"))
	}
}

// ownTemp takes the shared temporary directories from a Mac session, and gives it its own, which other sessions cannot see.
func (b *builder) ownTemp(source policy.Source) {
	if !b.backend().Profiles {
		return
	}
	shared := b.sharedTempRules()
	b.Policy.Rules = slices.DeleteFunc(b.Policy.Rules, func(r policy.Rule) bool { return slices.Contains(shared, r) })
	name := filepath.Base(b.Scratch)
	for _, folder := range userFolders {
		b.MoreScratch = append(b.MoreScratch, filepath.Join(b.userFolder, folder, name))
	}
	for _, dir := range append([]string{b.Scratch}, b.MoreScratch...) {
		b.add(policy.Rule{Kind: policy.Hide, Path: filepath.Dir(dir), Pattern: OwnPrefix + "*", Source: source}, policy.Rule{Kind: policy.Read, Path: dir, Source: source})
	}
	b.useTemp(filepath.Join(b.Scratch, "tmp"), "TMPDIR")
	for _, dir := range append([]string{b.Temp}, b.MoreScratch...) {
		b.add(policy.Rule{Kind: policy.Write, Path: dir, Make: true, Sockets: true, Source: source})
	}
	b.Result.Env = b.Result.Env.With(suffixVariable, name)
	if variable := b.stateOwner().TempVariable; variable != "" && b.Machine.Env.Get(variable) == "" {
		b.Result.Env = b.Result.Env.With(variable, b.Temp)
	}
}

// TempIsOwn reports whether the session's temporary directory is removed with it.
func (r *Result) TempIsOwn() bool {
	return r.Scratch == "" || r.Policy.System.Within(r.Temp, r.Scratch)
}

// macTemp returns the real path of /tmp on a Mac.
func (m Machine) macTemp() string { return m.MacRoot + "/private/tmp" }

// MacFolders returns the directory that holds each user's folders on a Mac.
func (m Machine) MacFolders() string { return m.MacRoot + "/private/var/folders" }

// findUserFolder returns the directory that holds the userFolders.
func (m Machine) findUserFolder() (string, error) {
	const name = "DARWIN_USER_TEMP_DIR"
	if runtime.GOOS != "darwin" || m.MacRoot != "" {
		return m.MacFolders() + "/xx", nil
	}
	getconf := exec.Command("/usr/bin/getconf", name)
	getconf.Env = []string{} // The answer must not have a suffix.
	out, err := getconf.Output()
	if dir := strings.TrimSpace(string(out)); err == nil && filepath.IsAbs(dir) {
		return filepath.Dir(m.Real(dir)), nil
	}
	return "", fmt.Errorf("getconf does not know %s, the user's temporary directory", name)
}

// SharedTemps returns the directories in which all of the user's programs keep their temporary files and sockets.
func (m Machine) SharedTemps() []string {
	if m.System == policy.Darwin {
		return []string{m.macTemp(), m.MacRoot + "/private/var/tmp", m.MacFolders()}
	}
	return []string{linuxTemp, "/var/tmp"}
}

// holdsOthersSockets reports whether a directory is or holds one in which the user's other programs listen.
func (b *builder) holdsOthersSockets(dir string) bool {
	return b.HoldsHome(dir) || slices.ContainsFunc(append(b.SharedTemps(), b.Temp), func(temp string) bool { return b.System.Within(temp, dir) })
}
