#!/bin/busybox sh
# shellcheck shell=sh
# This is the guest's first process. It builds a root file system around the host's
# /usr, runs checks.sh there, reports its exit status and powers off.
# An error ends this process, which makes the kernel panic and qemu exit.
set -eu
/bin/busybox --install -s /bin
export PATH=/bin

while read -r module; do
	insmod "/modules/$module"
done </modules/order

mkdir /new
mount -t tmpfs -o mode=755 root /new
cd /new
mkdir -p usr proc sys dev etc run root home/tester opt/nd7/bin opt/nd7/libexec var
mkdir -m 1777 tmp var/tmp
for directory in bin sbin lib lib64; do
	ln -s "usr/$directory" "$directory"
done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=262144 usr usr
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts -o ptmxmode=666 devpts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
ip link set lo up

printf '%s\n' root:x:0:0::/root:/bin/bash tester:x:1000:1000::/home/tester:/bin/bash >etc/passwd
printf '%s\n' root:x:0: tester:x:1000: >etc/group
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' >etc/hosts
chown 1000:1000 home/tester
cp /nd7 opt/nd7/bin/
cp /nd7-exec opt/nd7/libexec/
cp /checks.sh /bin/busybox opt/

# A process in a chroot may not make user namespaces, so the root itself is replaced.
# shellcheck disable=SC2016
exec switch_root /new /bin/bash -c '/opt/checks.sh "$@"; echo "guest: exit status $?"; /opt/busybox poweroff -f' init "$@"
