#!/bin/sh
# Signs a universal binary with the hardened runtime: with the Developer ID in
# QUILL_SIGN_P12 if there is one, and otherwise ad hoc. docs/internals/releasing.md lists the variables.
set -eu

identity="dev.nd7.$(basename "$1")"
if [ -z "${QUILL_SIGN_P12-}" ]; then
	"$QUILL" sign --quiet --ad-hoc --identity "$identity" "$1"
	go run ./pkg/internal/release harden "$1"
else
	: "${QUILL_NOTARY_KEY:?a Developer ID is set, so the notary key must be too}"
	go run ./pkg/internal/release chain QUILL_SIGN_P12
	"$QUILL" sign-and-notarize --identity "$identity" "$1"
fi
chmod 755 "$1"
