#!/bin/sh
# Prints how much code is trusted, and for what: the lines of Go in each package
# of the product, for all systems, with comments and blank lines but without tests.
# `scripts/tcb.sh packages` prints only each package's group and directory.
# Both fail if the list below and the product's packages differ.
set -euf
cd "$(dirname "$0")/.."

# A package is in the first group that describes any of its code. DIR/... includes the packages below DIR.
# The depguard rule "enforcement" in .golangci.yml repeats the first group, and a test compares the two.
list='
enforces: enforces a given policy
	cmd/nd7-exec pkg/nd7exec pkg/policy pkg/seatbelt pkg/session pkg/linuxbox
	linux/... darwin/libsandbox proxy/... rules/hostname
	sys/accept sys/account sys/ascii sys/backupfile sys/environ sys/fnmatch sys/interpreter
	sys/lazy sys/proc sys/safefile sys/seam sys/sig
chooses: chooses the policy, and starts a session under it
	cmd/nd7 pkg/cli pkg/sandbox pkg/hook packaging
	run control approval backend/... install darwin/codesign darwin/profile darwin/spelling darwin/swift agent/... git/...
	rules/compile rules/config rules/gnupg rules/grant rules/ledger rules/mention rules/mirror rules/preset rules/secret
	sys/dotenv sys/glob sys/loop sys/shellword sys/tool
handles: handles the data of a session, unconfined
	guard/... filesync layers checkpoint/... workspace/... vault rules/redact hint terminal drop auditlog journal digest report ui
	darwin/keychain darwin/unifiedlog sys/channel sys/treecopy sys/usage
remainder: the remainder
	doctor/... sys/pslist sys/title
'

module=$(go list -m)
packages=$(for os in linux darwin; do GOOS=$os CGO_ENABLED=0 go list -deps ./cmd/... ./pkg/sandbox || exit; done)

echo "$packages" | sed -n "s|^$module/||p" | LC_ALL=C sort -u | LIST=$list awk -v mode="${1-}" '
function fail(message) {
	print "scripts/tcb.sh: " message | "cat >&2"
	failed = 1
}
function lines(dir,    command, n) {
	command = "find " dir " -maxdepth 1 -name \"*.go\" ! -name \"*_test.go\" -exec cat {} + | wc -l"
	command | getline n
	close(command)
	return n + 0
}
BEGIN {
	rows = split(ENVIRON["LIST"], row, "\n")
	for (i = 1; i <= rows; i++) {
		if (split(row[i], heading, ": ") == 2) {
			name[++groups] = heading[1]
			title[groups] = heading[2]
			continue
		}
		# A name that does not begin at the root of the checkout is in pkg/internal.
		for (n = split(row[i], word, " "); n > 0; n--)
			groupOf[(word[n] ~ /^(cmd|pkg|packaging)/ ? "" : "pkg/internal/") word[n]] = groups
	}
}
{
	entry = $1
	for (dir = $1 "/"; !(entry in groupOf) && sub(/\/[^\/]*$/, "", dir);)
		entry = dir "/..."
	if (!(entry in groupOf)) {
		fail($1 " is in no group")
		next
	}
	used[entry] = 1
	group = groupOf[entry]
	if (mode == "packages") {
		print name[group], $1
		next
	}
	n = lines($1)
	sum[group] += n
	total += n
	table[group] = table[group] sprintf("%14d  %s\n", n, $1)
}
END {
	for (entry in groupOf)
		if (!(entry in used))
			fail(entry " is not in the product")
	if (mode != "packages") {
		for (group = 1; group <= groups; group++)
			printf "%6d  %s\n%s", sum[group], title[group], table[group]
		printf "%6d  in all\n", total
	}
	exit failed
}'
