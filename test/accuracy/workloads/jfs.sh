# Nothing may depend on a clock: no timed writeback, and the file system's threads run only when the workload waits.
echo 0 > /proc/sys/vm/dirty_writeback_centisecs
for thread in $(grep -l '^jfs' /proc/[0-9]*/comm | cut -d/ -f3); do chrt -f -p 20 "$thread"; done
mkfs.jfs -q -s 4 /dev/ram0 > /dev/null
mkdir -p /run/jfs
for step in '' again; do
  mount -t jfs -o noatime /dev/ram0 /run/jfs
  env -C /run/jfs "$files" $step
  umount /run/jfs
done
