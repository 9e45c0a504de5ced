#!/bin/bash
# Runs each fuzz target for a time, such as 30s. `make test` runs only their seeds.
set -euo pipefail
status=0
while IFS=: read -r file target; do
	echo "$(dirname "$file") $target"
	go test "./$(dirname "$file")" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 2s | tail -n 12 | grep -v '^fuzz: ' || status=1
done < <(git grep -oE '^func Fuzz[A-Za-z]+' -- '*_test.go' | sed 's/func //')
exit $status
