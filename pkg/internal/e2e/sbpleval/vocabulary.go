package sbpleval

import "strings"

// A source is a public profile or generator of profiles that uses a word, or a
// public table of the compiler's words that lists it.
// Seatbelt rejects a whole profile for one unknown word, so a word is added
// here only with a source.
type source struct {
	repo string // owner/name on GitHub
	path string
}

var (
	bazel     = source{"bazelbuild/bazel", "src/main/java/com/google/devtools/build/lib/sandbox/DarwinSandboxedSpawnRunner.java"}
	chromium  = source{"eugene1g/agent-safehouse", "profiles/55-integrations-optional/chromium-headless.sb"}
	codex     = source{"openai/codex", "codex-rs/sandboxing/src/seatbelt_base_policy.sbpl"}
	cups      = source{"OpenPrinting/cups", "scheduler/process.c"}
	homebrew  = source{"Homebrew/brew", "Library/Homebrew/sandbox.rb"}
	lmdb      = source{"eugene1g/agent-safehouse", "profiles/40-shared/ipc-sysv-sem.sb"}
	nix       = source{"NixOS/nix", "src/libstore/darwin/build/sandbox-defaults.sb"}
	safehouse = source{"eugene1g/agent-safehouse", "profiles/00-base.sb"}
	sandy     = source{"bisq-network/sandy", "crates/sandy-macos/src/profile.rs"}
	srt       = source{"anthropic-experimental/sandbox-runtime", "src/sandbox/macos-sandbox-utils.ts"}
	webkit    = source{"WebKit/WebKit", "Source/WebKit/WebProcess/com.apple.WebProcess.sb.in"}

	// These tables were extracted from Apple's libsandbox.
	operationTable = source{"Protonk/SANDBOX_LORE", "book/graph/mappings/vocab/ops.json"}
	modifierTable  = source{"0x3c3e/sandblaster", "sandblaster/misc/modifiers.json"}
	filterTable    = source{"Protonk/SANDBOX_LORE", "book/graph/mappings/vocab/filters.json"}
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
	onFcntl
	onDriver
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
	"system-fcntl":         {onFcntl, sandy},
	"file-read*":           {onPath, webkit},
	"file-read-data":       {onPath, webkit},
	"file-read-metadata":   {onPath, webkit},
	"file-read-xattr":      {onPath, webkit},
	"file-test-existence":  {onPath, sandy},
	"file-write*":          {onPath, webkit},
	"file-write-acl":       {onPath, operationTable},
	"file-write-create":    {onPath, webkit},
	"file-write-data":      {onPath, webkit},
	"file-write-flags":     {onPath, operationTable},
	"file-write-mode":      {onPath, homebrew},
	"file-write-owner":     {onPath, operationTable},
	"file-write-setugid":   {onPath, homebrew},
	"file-write-unlink":    {onPath, srt},
	"file-write-xattr":     {onPath, webkit},
	"file-link":            {onPath, sandy},
	"file-clone":           {onPath, sandy},
	"mach-lookup":          {onService, webkit},
	"mach-register":        {onService, chromium},
	"iokit-open":           {onDriver, chromium},
	"pseudo-tty":           {0, srt},
	"ipc-posix-sem":        {0, cups},
	"ipc-posix-shm":        {0, cups},
	"ipc-sysv-sem":         {0, lmdb},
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
	"extension":   {onPath, ofString(extension), codex},
	"global-name": {onService, ofString(globalName), webkit},
	"remote tcp":  {onAddress, ofString(remoteAddress), cups},
	"remote ip":   {onAddress, ofString(remoteAddress), bazel},
	"local ip":    {onAddress, ofString(localAddress), bazel},
	// TIOCSTI, by number, since older compilers do not know its name.
	"ioctl-command 2147578994": {onIoctl, bare(nameIs("TIOCSTI")), sandy},
	"vnode-type DIRECTORY":     {onPath, bare(func(r Request) bool { return r.Directory }), filterTable},
	"fcntl-command":            {onFcntl, fcntlCommands, sandy},
	"xpc-service-name-prefix":  {onService, ofString(xpcServicePrefix), sandy},
	"global-name-prefix":       {onService, ofString(globalNamePrefix), chromium},
	"iokit-user-client-class":  {onDriver, ofString(driverClass), chromium},
	"sysctl-name-regex":        {onSysctl, nameRegex, webkit},
	"target same-sandbox":      {onProcess, bare(sameSandbox), nix},
}

var modifiers = map[string]source{
	"no-sandbox": bazel,
	"message":    srt,
	"report":     modifierTable,
	"errno":      modifierTable,
}

// errnos holds the arguments of the errno modifier.
var errnos = map[string]source{
	"ENOENT": modifierTable,
	"EXDEV":  modifierTable,
}

var imports = map[string]source{
	"system.sb": cups,
}
