# Adds to features.conf what versions 34 and 35 brought. features.35 is the result, compiled by
# `checkpolicy -M -c 35` of release 3.11.
s/^class tcp_socket \{ name_bind/& nlmsg/
/^permissive lax_t;/a neveraudit child_t;
/^dontauditxperm /a allow domain { data_t log_t }:{ file dir } ioctl;\
allow app_t self:tcp_socket nlmsg;\
allowxperm domain app_t:tcp_socket nlmsg { 0x10-0x12 0x20 };\
if (c) { allowxperm app_t data:file ioctl 0x1234; }
