#!/bin/sh
# This is swift, xcodebuild or xcrun, by its name. It starts the next program of that name on PATH, with
# the options that keep SwiftPM and Xcode from applying a sandbox of their own, which macOS refuses inside nd7's.

# With its directory off PATH, no other wrapper can lead back here.
nd7_path=:$PATH:
while :; do
	case $nd7_path in
	*:"${0%/*}":*) nd7_path=${nd7_path%%:"${0%/*}":*}:${nd7_path#*:"${0%/*}":} ;;
	*) break ;;
	esac
done
nd7_path=${nd7_path#:}
PATH=${nd7_path%:}

# The whole command is moved, word by word, from the front of the list to its end.
set -- "${0##*/}" "$@"
# SwiftPM takes this option only by itself.
case $* in *'swift package --version') exec "$@" ;; esac
nd7_state=tool nd7_tool='' nd7_flags=''
for nd7_word do
	shift
	case $nd7_state:$nd7_word in
	tool:xcrun) nd7_state=xcrun ;;
	xcrun:-sdk | xcrun:--sdk | xcrun:-toolchain | xcrun:--toolchain) nd7_state=value ;;
	value:*) nd7_state=xcrun ;;
	xcrun:-f | xcrun:-find | xcrun:--find) nd7_state=other ;;
	xcrun:-*) ;;
	tool:* | xcrun:*) nd7_state=$nd7_word nd7_tool=$nd7_word ;;

	# The option goes right after the subcommand, since later words may be those of a program or a plugin.
	swift:build | swift:test | swift:run | swift:package)
		set -- "$@" "$nd7_word"
		# SwiftPM fails a download for which it cannot search the keychain.
		[ -r "$HOME/Library/Keychains" ] || set -- "$@" --disable-keychain
		# Swift Build, the default from Swift 6.4, links in the user's own temporary directory, whatever the environment says.
		[ -z "${DIRHELPER_USER_DIR_SUFFIX-}" ] || [ "$nd7_word" = package ] || set -- "$@" --build-system native
		nd7_state=other nd7_word=--disable-sandbox
		;;
	swift:*) nd7_state=other ;;

	# These load no project, and some refuse an option that they do not know.
	xcodebuild:-version | xcodebuild:-usage | xcodebuild:-help | xcodebuild:-license | xcodebuild:-showsdks | xcodebuild:-find* | \
		xcodebuild:-create-xcframework | xcodebuild:-exportArchive | xcodebuild:-exportNotarizedApp | xcodebuild:-*FirstLaunch* | \
		xcodebuild:-*Platform | xcodebuild:-downloadAllPlatforms | xcodebuild:-*Component)
		nd7_tool=''
		;;
	xcodebuild:OTHER_SWIFT_FLAGS=*) nd7_flags=$nd7_word nd7_word="$nd7_word -disable-sandbox" ;;
	esac
	set -- "$@" "$nd7_word"
done

if [ "$nd7_tool" = xcodebuild ]; then
	set -- "$@" -IDEPackageSupportDisableManifestSandbox=1 -IDEPackageSupportDisablePluginExecutionSandbox=1 ENABLE_USER_SCRIPT_SANDBOXING=NO
	[ -z "${ND7_DERIVED_DATA-}" ] || set -- "$@" "-IDECustomDerivedDataLocation=$ND7_DERIVED_DATA"
	[ -n "$nd7_flags" ] || set -- "$@" 'OTHER_SWIFT_FLAGS=$(inherited) -disable-sandbox'
fi
exec "$@"
