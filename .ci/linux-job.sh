# What .ci/linux runs in each guest. The argument is the code writer that must be used.
set -eu
[ "${LSM_GUEST-}" ] || { echo "this is for .ci/guest" >&2; exit 1; }
writer=$1

fail() { echo "Linux $(uname -r): $*"; tail -n 20 /tmp/*.txt; exit 1; }
has() { grep -q "$2" "/tmp/$1.txt" || fail "$1 lacks '$2'"; }
user() { su user -c "$1"; }
is_mounted() { grep -q ' /t/mnt fuse' /proc/mounts; }

./quickstart secrets,quota > /tmp/quickstart.txt 2>&1 || fail "the example failed"
has quickstart "^code writer: $writer"
has quickstart '^back end: patched'
has quickstart '^read  *notes.txt  *allowed'
has quickstart '^read  *server.key  *\[secrets\] denied'
has quickstart '^write  *large.bin  *\[quota\] denied'

# As udev does on Debian.
chmod 666 /dev/fuse
mkdir -p /t/src/etc /t/mnt
echo hello > /t/src/notes
echo hunter2 > /t/src/etc/shadow
chown -R user:user /t/src /t/mnt
echo '-w /new -p w -k made' > /t/rules

serve() {
    : > /tmp/server.txt
    su user -c 'exec /job/lsm mount /t/src /t/mnt --context user_u:user_r:user_t:s0 --audit-rules /t/rules' \
        >> /tmp/server.txt 2>&1 &
    server=$!
    until grep -q '^serving' /tmp/server.txt; do
        kill -0 $server 2> /dev/null || fail "the server did not start"
        sleep 0.2
    done
}

serve
has server "^code writer: $writer"
grep -q ' /t/mnt fuse.*user_id=1000' /proc/mounts || fail "the mount is not the user's"
[ "$(user 'cat /t/mnt/notes')" = hello ] || fail "a file could not be read"
! user 'cat /t/mnt/etc/shadow' 2> /tmp/cat.txt || fail "the policy did not hold"
has cat 'Permission denied'
user 'echo made > /t/mnt/new' || fail "a file could not be made"
[ "$(cat /t/src/new)" = made ] || fail "a write did not reach SOURCE"
kill $server
wait $server || fail "the server did not stop cleanly"
! is_mounted || fail "the server left its mount"
has server 'avc:  denied  { read } .*secret_t'
has server '^type=SYSCALL .* uid=1000 .*key="made"'

serve
user 'fusermount3 -u /t/mnt' || fail "the user could not unmount"
wait $server || fail "the server did not end cleanly with its mount"

echo "Linux $(uname -r): the example and a user's mount work, with the code writer $writer"
