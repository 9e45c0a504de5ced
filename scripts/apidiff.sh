#!/bin/sh
# Fails if the API of a released package has changed incompatibly, on Linux or
# macOS. Added names are allowed. The released API is kept as export data in
# scripts/api, so the check needs no git history.
# `scripts/apidiff.sh write DIR` replaces that data with the API of the checkout in DIR.
set -eu
cd "$(dirname "$0")/.."

apidiff=$(scripts/tool.sh apidiff)
data=$PWD/scripts/api
packages="policy seatbelt linuxbox session hook sandbox"
export CGO_ENABLED=0 GOARCH=amd64 GOFLAGS=-trimpath

status=0
for GOOS in linux darwin; do
	export GOOS
	for package in $packages; do
		file=$data/$GOOS/$package.export
		if [ "${1-}" = write ]; then
			mkdir -p "$data/$GOOS"
			(cd "$2" && "$apidiff" -w "$file" "./pkg/$package")
			continue
		fi
		# apidiff exits 0 even when it finds a change, so its output decides.
		changes=$("$apidiff" -incompatible "$file" "./pkg/$package")
		if [ -n "$changes" ]; then
			printf 'pkg/%s has incompatible changes on %s:\n%s\n' "$package" "$GOOS" "$changes" >&2
			status=1
		fi
	done
done
exit $status
