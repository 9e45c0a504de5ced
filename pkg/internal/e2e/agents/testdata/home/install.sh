# Completes the home directory of files.txtar. $1 is the real mise, $2 the URL of pip's mirror, and $3 the directory that the mirrors serve.
set -eu
cd ~
# The toolchains are large, so they are linked where that is possible.
copy() { cp -RPTl "$1" "$2" 2>/dev/null || { rm -rf "$2" && cp -RPT "$1" "$2"; }; }
real() { readlink -f "$(command -v "$1")"; }
chmod +x .pyenv/libexec/pyenv .pyenv/shims/* .cargo/bin/rustup dotfiles/git-hooks/*

# The dotfiles.
mkdir -p .claude .local/bin .config/pip .config/mise
for name in zshrc bashrc gitconfig; do ln -s "dotfiles/$name" ".$name"; done
ln -s ~/dotfiles/claude/settings.json ~/dotfiles/claude/CLAUDE.md .claude/
printf '[global]\nindex-url = %s/simple\ntrusted-host = private.pip.home.example\ndisable-pip-version-check = true\n' "$2" > .config/pip/pip.conf

# Node, under nvm.
node=.nvm/versions/node/$(node --version)
mkdir -p "$node/bin" "$node/lib/node_modules" .nvm/alias
node --version > .nvm/alias/default
copy "$(real node)" "$node/bin/node"
copy "$(dirname "$(dirname "$(real npm)")")" "$node/lib/node_modules/npm"
ln -s ../lib/node_modules/npm/bin/npm-cli.js "$node/bin/npm"

# Python, under pyenv.
python3 -c 'import platform; print(platform.python_version())' > .pyenv/version
python=.pyenv/versions/$(cat .pyenv/version)
mkdir -p "$python/bin" "$python/lib" .pyenv/bin
copy "$(real python3)" "$python/bin/python3"
stdlib=$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
copy "$stdlib" "$python/lib/${stdlib##*/}"
ln -s ../libexec/pyenv .pyenv/bin/pyenv

# Rust, under rustup.
triple=$(rustc -vV | sed -n 's/^host: //p')
rust=.rustup/toolchains/stable-$triple
mkdir -p "$rust/bin" "$rust/lib/rustlib/$triple"
printf 'version = "12"\ndefault_toolchain = "stable-%s"\n' "$triple" > .rustup/settings.toml
for name in cargo rustc; do
	copy "$(real $name)" "$rust/bin/$name"
	ln -s rustup ".cargo/bin/$name"
done
driver=$(readlink -f "$(ldd "$(real rustc)" | awk '/librustc_driver/ {print $3}')")
copy "$driver" "$rust/lib/${driver##*/}"
cp -RL "$(rustc --print target-libdir)" "$rust/lib/rustlib/$triple/lib"

# Go, under mise.
version=$(go env GOVERSION | sed 's/^go//')
go=.local/share/mise/installs/go/$version
mkdir -p "$go"
for name in VERSION go.env bin pkg src; do copy "$(readlink -f "$(go env GOROOT)/$name")" "$go/$name"; done
copy "$(readlink -f "$1")" .local/bin/mise
printf '[tools]\ngo = "%s"\n' "$version" > .config/mise/config.toml

commit() { git -C "$1" init -q && git -C "$1" add -A && git -C "$1" commit -qm first && git -C "$1" tag first; }
for dir in dotfiles src/*; do commit "$dir"; done

# The mirrors, each with one package.
cd "$3"
mkdir -p npm package simple/lib lib-1.dist-info go/home.example/lib/@v module index/an/sw answer-1.0.0/src
echo asset > asset

echo '{"name": "lib", "version": "1.0.0"}' > package/package.json
echo 'module.exports = 42' > package/index.js
tar czf npm/lib.tgz package
echo '{"name": "lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
	{"name": "lib", "version": "1.0.0", "dist": {"tarball": "https://private.npm.home.example/npm/lib.tgz"}}}}' > npm/lib

echo 'answer = 42' > lib.py
printf 'Metadata-Version: 2.1\nName: lib\nVersion: 1\n' > lib-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > lib-1.dist-info/WHEEL
touch lib-1.dist-info/RECORD
python3 -m zipfile -c simple/lib/lib-1-py3-none-any.whl lib.py lib-1.dist-info

versions=$PWD/go/home.example/lib/@v
echo 'module home.example/lib' | tee module/go.mod > "$versions/v1.0.0.mod"
printf 'package lib\n\nconst Answer = 42\n' > module/lib.go
commit module
git -C module archive --prefix home.example/lib@v1.0.0/ -o "$versions/v1.0.0.zip" HEAD
echo v1.0.0 > "$versions/list"
echo '{"Version": "v1.0.0"}' > "$versions/v1.0.0.info"

printf '[package]\nname = "answer"\nversion = "1.0.0"\n' > answer-1.0.0/Cargo.toml
echo 'pub const ANSWER: u8 = 42;' > answer-1.0.0/src/lib.rs
tar czf answer.crate answer-1.0.0
echo '{"dl": "https://private.cargo.home.example/{crate}.crate"}' > index/config.json
printf '{"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%s"}\n' "$(sha256sum answer.crate | cut -c-64)" > index/an/sw/answer
commit index
git clone -q --bare index index.git
git -C index.git update-server-info
