#!/bin/busybox sh
# The guest's first process. It makes a root from the host's files, with every write kept in the guest's memory,
# and hands over to the agent. /settings is written by vm/initramfs.ts.
set -e
export PATH=/bin
. /settings

fail() {
	echo "init: $*"
	exit 1
}

# busybox finds its other commands through /proc/self/exe.
busybox mkdir -p /proc /host /changes /new
busybox mount -t proc proc /proc
for module in /modules/*.ko; do
	[ ! -e "$module" ] || insmod "$module"
done

mount -t virtiofs -o ro host /host || fail "the kernel needs CONFIG_VIRTIO_PCI and CONFIG_VIRTIO_FS"
mount -t tmpfs -o mode=755 changes /changes
mkdir /changes/root /changes/root.work /changes/modules /changes/modules.work
mount -t overlay -o "lowerdir=/host$root,upperdir=/changes/root,workdir=/changes/root.work" root /new ||
	fail "the kernel needs CONFIG_OVERLAY_FS"

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t devtmpfs devtmpfs /new/dev
mkdir -p /new/dev/pts /new/dev/shm /new/boot "/new/lib/modules/$release"
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /new/dev/pts
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
for folder in tmp var/tmp dev/shm; do mount -t tmpfs tmpfs /new/$folder; done
for folder in root run; do mount -t tmpfs -o mode=755 tmpfs /new/$folder; done
# A user's kernel may lack any of these.
mount -t tracefs tracefs /new/sys/kernel/tracing || true
mount -t debugfs debugfs /new/sys/kernel/debug || true
mount -t securityfs securityfs /new/sys/kernel/security || true
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup || true
ip link set lo up || true
hostname guest
# When an ordinary user runs the VM, that user's files are root's here, and the real root's belong to nobody.
chown 0:0 /new/usr /new/usr/lib /new/lib/ /new/lib/modules

eval "set -- $host_folders"
for folder; do
	mkdir -p "/new$folder"
	mount -o bind "/host$folder" "/new$folder"
done
for part in ${native:+addon bpf}; do mount -o bind "/host$native/$part" "/new$project/dist/$part"; done
mkdir -p "/new$shared"
mount -t virtiofs shared "/new$shared"
[ -z "$hidden" ] || mount -t tmpfs -o ro hidden "/new$hidden"
[ -z "$config" ] || cp "/host$config" "/new/boot/config-$release"
[ -z "$modules" ] ||
	mount -t overlay -o "lowerdir=/host$modules,upperdir=/changes/modules,workdir=/changes/modules.work" modules \
		"/new/lib/modules/$release"

# Tests start Node by the host's path.
[ -z "$root" ] || [ -e "/new$host_node" ] || { mkdir -p "/new${host_node%/*}" && ln -s "$node_folder/node" "/new$host_node"; }
cp -a /commands /new/run/bin
cp /agent /new/run/agent
# The port appears a moment after its driver has loaded.
for _ in $(seq 500); do
	for channel in /new/dev/vport*p1; do :; done
	[ ! -e "$channel" ] || break
	usleep 10000
done
[ -e "$channel" ] || fail "the kernel needs CONFIG_VIRTIO_CONSOLE"

export HOME=/root LANG=C.UTF-8 TERM=xterm-256color SHELL=/bin/bash
export PATH="/run/bin:$node_folder:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
exec switch_root /new /run/agent "${channel#/new}" "$jobs"
