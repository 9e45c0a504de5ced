#!/bin/bash
# Boots Debian's 6.1 and 6.12 kernels in qemu, and runs checks.sh in each.
# $1 is a directory that holds nd7 and nd7-exec for linux/amd64.
# It needs Debian on x86-64, because the guest uses this machine's /usr. It needs neither root nor KVM.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
bin=${1:?usage: run.sh DIRECTORY}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/nd7/kernels
seconds=${ND7_KERNEL_SECONDS:-300}
PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "test-kernels: $*" >&2
	exit 1
}

[ "$(uname -sm)" = "Linux x86_64" ] || die "it needs Debian on x86-64"
for program in qemu-system-x86_64 busybox cpio modinfo xz apt-get; do
	command -v "$program" >/dev/null ||
		die "it needs $program: on Debian, install qemu-system-x86 busybox-static cpio kmod xz-utils"
done

mkdir -p "$cache"
scratch=$(mktemp -d "$cache/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# Debian 12's security suite has both kernels. A private package index lets any
# Debian release read that suite from its own mirror, and changes nothing in /etc.
apt_options=(-o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=/dev/null
	-o "Dir::State::Lists=$scratch/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$scratch"
	-o APT::Default-Release= -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)")

update_index() {
	local mirror
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian-Security' | sed -n 1p)
	[ -n "$mirror" ] || die "apt knows no mirror of Debian's security archive: on Debian, run apt-get update"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror bookworm-security main" >"$scratch/sources.list"
	mkdir -p "$scratch/lists/partial"
	timeout 300 apt-get "${apt_options[@]}" -qq --error-on=any update
}

# add_module TREE NAME OUT copies a module and its dependencies to OUT, and lists them in load order.
add_module() {
	local file dependency
	[ ! -e "$3/$2.ko" ] || return 0
	file=$(find "$1" -name "$2.ko" -o -name "$2.ko.xz")
	[ -n "$file" ] || return 0 # The module is built into the kernel.
	xz -dcf "$file" >"$3/$2.ko"
	for dependency in $(modinfo -F depends "$3/$2.ko" | tr , ' '); do
		add_module "$1" "$dependency" "$3"
	done
	echo "$2.ko" >>"$3/order"
}

# download SERIES METAPACKAGE caches the point release that the metapackage names today.
download() {
	local package module out=$scratch/download-$1
	[ -d "$scratch/lists" ] || update_index
	package=$(apt-cache "${apt_options[@]}" depends "$2" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p')
	[[ $package == linux-image-$1.* ]] || die "$2 does not name a $1 kernel: '$package'"
	echo "downloading $package, once"
	mkdir -p "$out/kernel/modules"
	(cd "$out" && timeout 600 apt-get "${apt_options[@]}" -qq download "$package")
	dpkg-deb -x "$out"/*.deb "$out/tree"
	cp "$out"/tree/boot/vmlinuz-* "$out/kernel/vmlinuz"
	for module in virtio_pci 9pnet_virtio 9p overlay; do
		add_module "$out/tree" "$module" "$out/kernel/modules"
	done
	rm -rf "${cache:?}/$1"
	mv -T "$out/kernel" "$cache/$1"
	rm -rf "$out"
}

# boot SERIES ABI succeeds only if the guest reports that every check passed.
# The binaries go in the initramfs, so the guest's user needs no access to the checkout.
boot() {
	local root=$scratch/root-$1 log=$scratch/console-$1 status=0
	install -D -m 755 "$(command -v busybox)" "$root/bin/busybox"
	install -m 755 "$here/init.sh" "$root/init"
	install -m 755 "$here/checks.sh" "$bin/nd7" "$bin/nd7-exec" "$root/"
	cp -r "$cache/$1/modules" "$root/"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$root.cpio"

	echo "=== Linux $1"
	# Without address randomization, qemu can reuse the code that it has translated.
	timeout --foreground -k 5 "$seconds" qemu-system-x86_64 -accel tcg -smp 1 -m 1024 -nic none \
		-nodefaults -display none -serial stdio -no-reboot \
		-virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap \
		-kernel "$cache/$1/vmlinuz" -initrd "$root.cpio" \
		-append "console=ttyS0 quiet panic=-1 norandmaps -- $1 $2" </dev/null | tr -d '\r' | tee "$log" || status=$?
	case $status in
	0) ;;
	124 | 137) die "Linux $1 did not finish in $seconds seconds" ;;
	*) die "qemu exited with status $status on Linux $1" ;;
	esac
	grep -q '^guest: exit status ' "$log" || die "Linux $1 stopped without reporting a result"
	grep -qx 'guest: exit status 0' "$log" || die "a check failed on Linux $1"
}

[ -e "$cache/6.1/modules/overlay.ko" ] || download 6.1 linux-image-amd64
[ -e "$cache/6.12/modules/overlay.ko" ] || download 6.12 linux-image-6.12-amd64
boot 6.1 2
boot 6.12 6
echo "test-kernels: every check passed on Linux 6.1 and 6.12"
