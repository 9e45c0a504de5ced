name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Ubuntu's archive has no Debian kernels, so this part of .ci/run gets a Debian container.
  # qemu emulates in software, so the container needs no privileges.
  kernels:
    runs-on: ubuntu-24.04
    container: golang:bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - name: Doctor and a live grant, on Linux 6.1 and 6.12
        run: |
          git config --system safe.directory '*'
          .ci/run kernels

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: actions/cache@v4
        with:
          path: ~/.cache/nd7
          key: tools-ubuntu-24.04-${{ hashFiles('scripts/tool.sh') }}
      - uses: Homebrew/actions/setup-homebrew@main

      # As root, the tests run twice: as root and as another user. Their scratch
      # builds have no AppArmor profile, so the restriction is lifted for them.
      - name: The whole suite and the signed snapshot
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 dev.tty.legacy_tiocsti=1
          sudo git config --system safe.directory '*'
          brew install uv mise jj kubernetes-cli glab seaweedfs
          for tool in uv uvx mise jj kubectl glab weed; do sudo install -D -t /opt/test-tools "$(command -v "$tool")"; done
          sudo ln -s "$(command -v aws)" /opt/test-tools
          sudo env "PATH=$PATH" "XDG_CACHE_HOME=$HOME/.cache" ND7_TEST_TOOLS=/opt/test-tools .ci/run suite
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=1
          sudo chown -R "$USER" . ~/.cache

      - name: Install the snapshot by its formula
        run: |
          brew tap-new --no-git local/nd7
          ND7_RELEASE_URL="file://$PWD/dist" go run ./pkg/internal/release formula dist >"$(brew --repository local/nd7)/Formula/nd7.rb"
          brew install local/nd7/nd7
          brew test local/nd7/nd7
      - name: Set up, and prove the boundary
        run: |
          sudo chmod go-w /opt # the runners leave it open to all
          sudo "$(command -v nd7)" setup
          nd7 doctor
