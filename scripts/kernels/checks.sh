#!/bin/bash
# Runs in the guest. $1 is the expected kernel series and $2 its Landlock ABI.
# It starts as root in order to set a sysctl, and runs nd7 only as another user.
set -euo pipefail
export PATH=/opt/nd7/bin:/opt/nd7/libexec:/usr/bin:/usr/sbin NO_COLOR=1
series=$1 abi=$2

fail() {
	echo "FAILED: $*"
	exit 1
}

# check_doctor FLAG... requires that doctor succeeds, on the expected ABI, and that every guarantee holds.
check_doctor() {
	local status=0
	echo "--- nd7 doctor $*"
	nd7 doctor "$@" >~/report 2>&1 || status=$?
	cat ~/report
	[ "$status" = 0 ] || fail "doctor exited with status $status"
	grep -Eq "Landlock +ABI $abi\$" ~/report || fail "the Landlock ABI is not $abi"
	grep -Eq ' ([1-9][0-9]*) of \1 [a-z]+ hold' ~/report || fail "doctor did not report that every guarantee holds"
}

# in_session COMMAND runs a command through nd7-exec, and sets $answer to its exit status.
in_session() {
	echo "$1" >&3
	read -r answer <&4 || fail "the session ended at: $1"
}

check_live_grant() {
	local session
	echo "--- a live grant"
	mkdir ~/data
	mkfifo ~/commands ~/answers
	# shellcheck disable=SC2016
	nd7 run --quiet bash -c 'while read -r c; do nd7-exec -c "$c" </dev/null >/dev/null; echo $?; done' <~/commands >~/answers &
	session=$!
	exec 3>~/commands 4<~/answers

	in_session 'touch control'
	[[ $answer == 0 && -e control ]] || fail "the session cannot write to its project"
	in_session "grep -q 'while read' /proc/$session/cmdline"
	[[ $answer == 0 ]] || fail "the program does not have the pid of nd7 run"
	in_session 'touch ~/data/before'
	[[ $answer == 1 && ! -e ~/data/before ]] || fail "a write before the grant was not refused"
	nd7 allow ~/data || fail "nd7 allow failed"
	in_session 'touch ~/data/granted'
	[[ $answer == 0 && -e ~/data/granted ]] || fail "a write after the grant did not work"
	nd7 revoke ~/data || fail "nd7 revoke failed"
	in_session 'touch ~/data/after'
	[[ $answer == 1 && ! -e ~/data/after ]] || fail "a write after the revocation was not refused"

	exec 3>&-
	wait "$session" || fail "the session exited with status $?"
}

check_layer() {
	echo "--- a layer over a cache"
	mkdir -p ~/.npm
	echo users >~/.npm/file
	nd7 run --quiet bash -c 'echo sessions >>~/.npm/file' || fail "the session cannot write its cache"
	[[ $(cat ~/.npm/file) == users ]] || fail "the session changed the user's cache"
	[[ $(nd7 run --quiet cat ~/.npm/file) == $'users\nsessions' ]] || fail "the layer lacks the user's file or the session's change"
}

check_namespaces_off() {
	local status=0
	echo "--- nd7 doctor, with kernel.unprivileged_userns_clone=0"
	nd7 doctor >~/report 2>&1 || status=$?
	grep -A1 ' namespaces  ' ~/report || cat ~/report
	[ "$status" = 1 ] || fail "doctor exited with status $status"
	grep -q 'kernel.unprivileged_userns_clone=1' ~/report || fail "doctor's fix does not name the sysctl"
}

as_tester() {
	setpriv --reuid 1000 --regid 1000 --clear-groups env HOME=/home/tester SHELL=/bin/bash "$0" "$series" "$abi" "$1" </dev/null
}

case ${3-root} in
root)
	echo "kernel $(uname -r)"
	[[ $(uname -r) == "$series".* ]] || fail "the kernel is not $series"
	as_tester namespaces-on
	echo 0 >/proc/sys/kernel/unprivileged_userns_clone
	as_tester namespaces-off
	;;
namespaces-on)
	echo "user $(id)"
	mkdir ~/project
	cd ~/project
	check_doctor
	! grep -Eq '^[a-z]+ +reduced ' ~/report || fail "doctor tested the reduced sandbox in place of the full one"
	check_doctor --reduced
	grep -Eq '^[a-z]+ +reduced ' ~/report || fail "doctor --reduced did not test the reduced sandbox"
	check_live_grant
	check_layer
	;;
namespaces-off)
	cd ~/project
	check_namespaces_off
	;;
esac
