# Runs every plan through `lsm mount`, as the first process of new mount and PID namespaces or in a guest.
#
# So that the machine does not show in the answers, SOURCE is a new ext4, the logs are in memory, and no
# other program takes process numbers.
set -eu
ulimit -c 0
umask 022
PATH=$PATH:/usr/sbin:/sbin

mkdir site
mount -t tmpfs -o mode=755 tmpfs site
mkdir site/source site/mount
if [ "${LSM_GUEST-}" ]; then
    mount --bind /t site/source
else
    truncate -s 1G site/image
    mke2fs -q -t ext4 -O ^has_journal -b 4096 -I 256 -N 60000 site/image
    mount -o loop,noatime site/image site/source
fi
mkdir site/source/t site/source/plain

# For machine.rs.
uname -r > out/kernel
./calls make site/source/plain - < probes
./calls run site/source/plain < probes > out/probed

attribute=-
[ ! -f policy ] || attribute=trusted.lsm.label

for plan in *.plan; do
    rules=${plan%.plan}.rules
    [ -f "$rules" ] || rules=
    ./calls make site/source/t $attribute < "$plan"
    ./calls describe site/source/t $attribute < "$plan" >> out/before

    : > site/report
    ./lsm mount site/source site/mount --allow-other --audit-log site/records $(cat flags) \
        ${rules:+--audit-rules "$rules"} >> site/report 2> site/messages &
    until grep -q '^serving' site/report; do
        kill -0 $! || { cat site/messages; exit 1; }
        sleep 0.05
    done
    ./calls run site/mount/t < "$plan" >> out/results
    kill $!
    # A domain that may not write loses what it stores in a mapping, and the server ends by saying so.
    wait $! || grep -q 'not all that clients stored was saved' site/messages || { tail site/messages; exit 1; }

    cat site/messages >> out/log
    ./calls describe site/source/t $attribute < "$plan" >> out/after
done
cat site/records >> out/log
