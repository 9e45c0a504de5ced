#!/bin/sh
# Prints the size of the trusted computing base: the lines of Go in each of its
# directories, for all systems, with comments and blank lines but without tests.
set -eu
cd "$(dirname "$0")/.."

total=0
for dir in policy seatbelt session linuxbox nd7exec \
	internal/linux internal/darwin/libsandbox internal/darwin/codesign internal/proxy \
	internal/sys internal/rules/grant internal/rules/hostname; do
	if [ ! -d "pkg/$dir" ]; then
		echo "$0: pkg/$dir does not exist" >&2
		missing=true
		continue
	fi
	lines=$(find "pkg/$dir" -name '*.go' ! -name '*_test.go' -exec cat {} + | wc -l)
	printf '%6d  pkg/%s\n' $((lines)) "$dir"
	total=$((total + lines))
done
printf '%6d  total\n' "$total"
[ -z "${missing-}" ]
