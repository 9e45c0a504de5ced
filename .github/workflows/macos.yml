# What a real Mac says about nd7. It needs no secret, so it also runs in a fork.
# Each step runs whatever failed before it, and the job fails if any did. .ci/macos has the steps.
name: macos

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  evidence:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-15, macos-26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 300
    env:
      RESULTS: /private/var/tmp/results
    steps:
      - uses: actions/checkout@v5
        timeout-minutes: 5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        with:
          go-version: stable
      - uses: actions/cache@v4
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        with:
          path: ~/.cache/nd7
          key: tools-${{ matrix.os }}-${{ hashFiles('scripts/tool.sh') }}

      - name: Build
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        run: .ci/macos build
      - name: The README's Homebrew lines
        if: ${{ !cancelled() }}
        timeout-minutes: 20
        run: .ci/macos homebrew
      - name: nd7 setup
        if: ${{ !cancelled() }}
        timeout-minutes: 5
        run: .ci/macos setup
      - name: nd7 doctor, with its questions about macOS
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        run: .ci/macos doctor
      - name: The demo
        if: ${{ !cancelled() }}
        timeout-minutes: 10
        run: .ci/macos demo
      - name: Claude Code against the scripted API
        if: ${{ !cancelled() }}
        timeout-minutes: 15
        run: .ci/macos claude
      - name: Apple's tools, and the guesses about them
        if: ${{ !cancelled() }}
        timeout-minutes: 30
        run: .ci/macos probes
      - name: The signed snapshot, by its formula
        if: ${{ !cancelled() }}
        timeout-minutes: 30
        run: .ci/macos snapshot
      - name: An account for the tests' second user
        if: ${{ !cancelled() }}
        timeout-minutes: 5
        run: .ci/macos account
      - name: make test
        if: ${{ !cancelled() }}
        timeout-minutes: 45
        run: .ci/macos test
      - name: make test-tools
        if: ${{ !cancelled() }}
        timeout-minutes: 30
        run: .ci/macos tools
      - name: make test-agents
        if: ${{ !cancelled() }}
        timeout-minutes: 30
        run: .ci/macos agents

      - name: Summary
        if: ${{ always() }}
        timeout-minutes: 5
        run: .ci/macos summary >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        timeout-minutes: 10
        with:
          name: ${{ matrix.os }}
          path: ${{ env.RESULTS }}
