name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  draft:
    runs-on: ubuntu-latest
    env:
      GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - name: Build, sign, check, and upload as a draft
        run: make release
        env:
          QUILL_SIGN_P12: ${{ secrets.QUILL_SIGN_P12 }}
          QUILL_SIGN_PASSWORD: ${{ secrets.QUILL_SIGN_PASSWORD }}
          QUILL_NOTARY_KEY: ${{ secrets.QUILL_NOTARY_KEY }}
          QUILL_NOTARY_KEY_ID: ${{ secrets.QUILL_NOTARY_KEY_ID }}
          QUILL_NOTARY_ISSUER: ${{ secrets.QUILL_NOTARY_ISSUER }}
      - uses: actions/upload-artifact@v4
        with:
          name: release
          if-no-files-found: error
          path: |
            dist/*_darwin_all.tar.gz
            dist/nd7.rb

  # Apple's notary accepts signatures that macOS then refuses, so only a launch shows that one works.
  launch:
    needs: draft
    permissions: {}
    strategy:
      matrix:
        os: [macos-26, macos-15-intel]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - name: Verify and launch the signed binaries
        run: |
          tar -xzf ./*_darwin_all.tar.gz
          # With --verbose, codesign also checks the designated requirement.
          codesign --verify --strict --verbose --all-architectures bin/nd7 libexec/nd7-exec
          bin/nd7 version
          status=0
          libexec/nd7-exec 2>usage || status=$?
          test "$status" = 2
          grep 'usage: nd7-exec' usage

  publish:
    needs: launch
    runs-on: ubuntu-latest
    env:
      GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - name: Publish
        run: gh release edit "$TAG" --draft=false
      - name: Update the formula
        if: ${{ !contains(github.ref_name, '-') }}
        run: |
          git switch main
          cp dist/nd7.rb Formula/nd7.rb
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -m "Update the formula to $TAG" Formula/nd7.rb
          git push origin main
