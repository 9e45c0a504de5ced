package sbpleval

import "strings"

// A source is a public profile, or a generator of profiles, that uses a word.
// Seatbelt rejects a whole profile for one unknown word, so a word is added
// here only with a source.
type source struct {
	repo string // owner/name on GitHub
	path string
}

var (
	bazel     = source{"bazelbuild/bazel", "src/main/java/com/google/devtools/build/lib/sandbox/DarwinSandboxedSpawnRunner.java"}
	cups      = source{"OpenPrinting/cups", "scheduler/process.c"}
	homebrew  = source{"Homebrew/brew", "Library/Homebrew/sandbox.rb"}
	nix       = source{"NixOS/nix", "src/libstore/darwin/build/sandbox-defaults.sb"}
	safehouse = source{"eugene1g/agent-safehouse", "profiles/00-base.sb"}
	sandy     = source{"bisq-network/sandy", "crates/sandy-macos/src/profile.rs"}
	srt       = source{"anthropic-experimental/sandbox-runtime", "src/sandbox/macos-sandbox-utils.ts"}
	webkit    = source{"WebKit/WebKit", "Source/WebKit/WebProcess/com.apple.WebProcess.sb.in"}

	// uncited marks a word that was seen only in excerpts of public code whose
	// repository and path are not known.
	uncited = source{}
)

// A subject is a set of the things that a filter can test.
type subject uint8

const (
	onPath subject = 1 << iota
	onAddress
	onService
	onSysctl
	onIoctl
	onProcess
)

var operations = map[Operation]struct {
	subjects subject
	source   source
}{
	"default":              {0, nix},
	"process-fork":         {0, nix},
	"process-exec":         {onPath, cups},
	"process-info*":        {onProcess, srt},
	"process-info-pidinfo": {onProcess, webkit},
	"signal":               {onProcess, nix},
	"sysctl-read":          {onSysctl, webkit},
	"file-ioctl":           {onPath | onIoctl, sandy},
	"file-read*":           {onPath, webkit},
	"file-read-data":       {onPath, webkit},
	"file-read-metadata":   {onPath, webkit},
	"file-read-xattr":      {onPath, webkit},
	"file-test-existence":  {onPath, sandy},
	"file-write*":          {onPath, webkit},
	"file-write-acl":       {onPath, uncited},
	"file-write-create":    {onPath, webkit},
	"file-write-data":      {onPath, webkit},
	"file-write-flags":     {onPath, uncited},
	"file-write-mode":      {onPath, homebrew},
	"file-write-owner":     {onPath, uncited},
	"file-write-setugid":   {onPath, homebrew},
	"file-write-unlink":    {onPath, srt},
	"file-write-xattr":     {onPath, webkit},
	"file-link":            {onPath, sandy},
	"file-clone":           {onPath, sandy},
	"mach-lookup":          {onService, webkit},
	"pseudo-tty":           {0, srt},
	"ipc-posix-sem":        {0, cups},
	"ipc-posix-shm":        {0, cups},
	"network-outbound":     {onPath | onAddress, cups},
	"network-bind":         {onPath | onAddress, srt},
	"network-inbound":      {onPath | onAddress, nix},
}

// filters is keyed by a filter's leading symbols.
var filters = map[string]struct {
	subject subject
	compile compiler
	source  source
}{
	"subpath":     {onPath, ofPath(within), webkit},
	"literal":     {onPath, ofPath(samePath), webkit},
	"prefix":      {onPath, ofPath(strings.HasPrefix), safehouse},
	"regex":       {onPath, pathRegex, nix},
	"global-name": {onService, ofString(globalName), webkit},
	"remote tcp":  {onAddress, ofString(remoteAddress), cups},
	"remote ip":   {onAddress, ofString(remoteAddress), bazel},
	"local ip":    {onAddress, ofString(localAddress), bazel},
	// TIOCSTI, by number, since older compilers do not know its name.
	"ioctl-command 2147578994": {onIoctl, bare(nameIs("TIOCSTI")), sandy},
	"sysctl-name-regex":        {onSysctl, nameRegex, webkit},
	"target same-sandbox":      {onProcess, bare(sameSandbox), nix},
}

var modifiers = map[string]source{
	"no-sandbox": bazel,
	"message":    srt,
	"report":     uncited,
}

var imports = map[string]source{
	"system.sb": cups,
}
