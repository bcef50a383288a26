# Runs every plan under the guest's own SELinux and audit, or its own BPF.
set -eu
[ "${LSM_GUEST-}" ] || { echo "this loads policies into the kernel, so it is for .ci/guest only" >&2; exit 1; }
uname -r > out/kernel
sysctl -qw fs.protected_hardlinks=1

if [ -f policy ]; then
    attribute=security.selinux
    run() { ./calls run /t selinux; }
    mount -t selinuxfs selinuxfs /sys/fs/selinux
    dd if=policy of=/sys/fs/selinux/load bs=16M
    echo 1 > /sys/fs/selinux/enforce
    printf '%s\n' 'log_file = /job/out/log' 'log_format = RAW' 'flush = NONE' 'max_log_file_action = IGNORE' \
        'space_left = 2' 'space_left_action = IGNORE' 'admin_space_left = 1' > /etc/audit/auditd.conf
    auditctl -b 32000
    auditd
    until auditctl -s | grep -q '^pid [1-9]'; do sleep 0.2; done
else
    attribute=-
    run() { ./attach programs.o ./calls run /t; }
    mount -t tracefs tracefs /sys/kernel/tracing
    echo 16000 > /sys/kernel/tracing/buffer_size_kb
fi

for plan in *.plan; do
    rules=${plan%.plan}.rules
    ./calls make /t $attribute < "$plan"
    ./calls describe /t $attribute < "$plan" >> out/before
    [ ! -f "$rules" ] || auditctl -R "$rules"
    run < "$plan" >> out/results
    [ ! -f "$rules" ] || auditctl -D
    ./calls describe /t $attribute < "$plan" >> out/after
done

if [ -f policy ]; then
    auditctl -m 'the last record'
    until grep -q 'the last record' out/log; do sleep 0.2; done
    auditctl -s | grep -x 'lost 0'
else
    cat /sys/kernel/tracing/trace > out/log
    grep -x 'overrun: 0' /sys/kernel/tracing/per_cpu/cpu0/stats
fi
