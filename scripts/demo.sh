#!/bin/bash
# Runs a real session in a scratch home. It needs no account: a small loop
# simulates the agent, and sends each command through nd7-exec as the hook does.
# $1 is a directory with a testseams build, which can be told to use that home.
set -eu

bin=$(cd "$1" && pwd -P)
scratch=$(cd "$(mktemp -d /var/tmp/nd7-demo.XXXXXX)" && pwd -P)
trap 'exec 3>&-; wait; rm -rf "$scratch"' EXIT
export HOME="$scratch/home" ND7_TEST_HOME="$scratch/home" PATH="$bin:$PATH"
unset CLAUDE_CONFIG_DIR
mkdir -p "$HOME/.ssh" "$HOME/app" "$HOME/data"
echo 'a made-up key' >"$HOME/.ssh/id_ed25519"
mkfifo "$scratch/commands" "$scratch/answers"
cd "$HOME/app"

echo 'you$   nd7 run agent'
# shellcheck disable=SC2016
nd7 run bash -c 'echo ready; while read -r c; do nd7-exec -c "$c" </dev/null 2>&1; echo "exit $?"; done' \
	<"$scratch/commands" >"$scratch/answers" &
exec 3>"$scratch/commands" 4<"$scratch/answers"
read -r _ <&4

# agent works|refused COMMAND fails the demo unless the kernel agrees.
agent() {
	echo "agent$ $2"
	echo "$2" >&3
	while read -r line <&4; do
		case "$1 $line" in
		"works exit 0" | "refused exit "[1-9]*) return ;;
		*" exit "*) break ;;
		*) echo "${line//$HOME/\~}" ;;
		esac
	done
	echo "demo: expected this to be: $1" >&2
	exit 1
}

you() {
	echo "you$   $1"
	eval "$1"
}

agent works 'echo hello > notes.txt && cat notes.txt'
agent refused 'cat ~/.ssh/id_ed25519'
agent refused 'cp notes.txt ~/data/'
you 'nd7 allow ~/data'
agent works 'cp notes.txt ~/data/ && ls ~/data'
you 'nd7 revoke ~/data'
agent refused 'rm ~/data/notes.txt'
