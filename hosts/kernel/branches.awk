# Reads QEMU's log of `in_asm,exec,nochain`, and counts what the hook calls ran: all from an entry to
# sys_open or net_receive until its caller goes on. It starts at the first sys_open, after boot.

# A block as QEMU translated it, and so as patched.
/^IN:/ { block = "" }
/^0x/ {
    if (block == "") { block = substr($1, 3, 8); kind[block] = "" }
    if (/ (call|jmp)[a-z]* +\*/) kind[block] = "indirect"
    if (/ ret/) kind[block] = "return"
    if (/ iret/) kind[block] = "iret"
}

# A block that runs.
/^Trace/ {
    split($4, field, "/")
    pc = substr(field[2], 9)
    symbol = $5
    if (!(pc in kind)) { print "no code was logged for " pc; exit 1 }
    if (symbol == "sys_open") booted = 1
    if (symbol == "timer_entry") line = "timer"

    if (line in caller && symbol == caller[line]) delete caller[line]
    if (booted && !(line in caller) && symbol ~ /^(sys_open|net_receive)$/) {
        caller[line] = previous[line]
        calls[line]++
    }
    if (line in caller) {
        if (symbol ~ /patch.*slots/) slots++
        if (kind[pc] == "indirect" || (kind[pc] == "return" && symbol ~ /retpoline/)) indirect++
        if (kind[pc] == "return" && symbol != "__x86_return_thunk") bare++
    }

    previous[line] = symbol
    if (kind[pc] == "iret") line = "main"
}

BEGIN { line = "main" }
END {
    printf "main=%d timer=%d slots=%d indirect=%d bare_returns=%d\n",
        calls["main"], calls["timer"], slots, indirect, bare
}
