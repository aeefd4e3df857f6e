# The tests make thousands of repositories and databases. In memory, they never wait for a disk.
TMPDIR=$(mktemp -d /tmp/XXX) # short, because the path of a socket is limited to 107 bytes
export TMPDIR
mount -t tmpfs -o size=6g tmpfs "$TMPDIR"
on_exit "umount --lazy $TMPDIR && rmdir $TMPDIR"
