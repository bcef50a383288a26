//! What is refused at load, where, and with what advice.

use super::{compile, lines};

/// The text, with `^` where the mistake is; words of the message; words of the suggestion.
const MISTAKES: &str = r#"
    ^kye == "a"                          # no parameter `kye` # `key`?
    "é" == key && "a" in client.^grops   # Client has no field `grops` # `groups`?
    client.^_password == ""              # or the host skips it # choose from `admin`
    has(client.^certficate)              # no field # `certificate`?
    client.address.^prot == 1            # no field # `port`?
    access == ^"read"                    # Access has no variant `read` # `Read`?
    access in ["Read", ^"Wirte"]         # no variant # `Write`?
    access in ["Read"] + [^"Wirte"]      # no variant # `Write`?
    access == (true ? "Read" : ^"Wirte") # no variant # `Write`?
    ^"Png" in commands                   # no variant # `Ping`?
    has(command.^Sett)                   # no variant # `Set`?
    by_access[^"Red"].subject == ""      # no variant # `Read`?
    access ^== 1                         # Access cannot be compared with int # variant's name
    command ^== commands[0]              # cannot be compared # variant's name
    size ^== "1"                         # uint cannot be compared with string # `int(..)`
    size in [1, ^"2"]                    # uint cannot be compared with string #
    size ^+ 1 > 2                        # `+` does not take (uint, int) # `1u`
    age ^> 5                             # have no order # duration("90s")
    value.^startsWith("a")               # does not take (bytes, string) # b".."
    client.address ^== ip("10.0.0.1")    # cannot be compared # `.ip`
    client.address in ^cidr("10.0.0.0/8") # expected a list or a map # containsIP
    "a" in ^key                          # expected a list or a map # `contains`
    ports[^0] == 1                       # set(uint) has no index #
    ports ^== [80, 443]                  # cannot be compared # `in`
    ^client == client                    # as a whole # fields
    ^size                                # expected bool, found uint # compare
    true && ^owner                       # found optional(string) # `has(..)`
    owner == ^null                       # `null` is not supported # `has(..)`
    has(^key)                            # string is not optional # `Option`
    has(limits^["a"])                    # takes a parameter or a field # `key in map`
    key.^startswith("a")                 # no function `startswith` # `startsWith`?
    ^startsWith(key, "a")                # not called like this # value.startsWith
    key.^startsWith()                    # does not take (string) # (string, string)
    ^_H_(owner)                          # no such function #
    size(tries.^filter(t, true)) > 0     # not supported # `exists`
    (true ^? 1 : "a") == 1               # one branch is int #
    key.matches(^"(")                    # bad pattern: unclosed group # raw string
    key.matches(^key)                    # constant #
    key.matches(^"\d")                   # # raw string
    cidr(^"10.0.0.0/33").containsIP(key) # not a valid cidr # 10.0.0.0/8
    cidr(^"10.0.0.0/08").containsIP(key) # not a valid cidr #
    cidr(^"::ffff:a00:0/104").containsIP(key) # not a valid cidr #
    cidr("::/0").containsIP(^"10.0.0")   # not a valid ip # 10.0.0.1
    false && ip(^"010.0.0.1").isLoopback() # not a valid ip #
    age > duration(^"1d")                # not a valid duration # 1h30m
    when > timestamp(^"2030-01-01")      # not a valid timestamp # T00:00:00Z
    when > timestamp(^"2030-02-30T00:00:00Z") # not a valid timestamp #
    when > timestamp(^"2016-12-31T23:59:60Z") # not a valid timestamp #
    key in ^{"a": 1, "a": 2}             # a key twice #
    "é" == key ^and true                 # 'and' # `&&`
    size ^= 1                            # # `==`
    size > ^é                            # #
    size >^                              # ends too soon # operator
    key.startsWith("a"^                  # ends too soon # bracket
    ^                                    # is empty # `true`
    size > ^)                            # unexpected ')' #
    not ^client.admin                    # unexpected 'client' # `!`
    key == ^“a”                          # # straight quotes
    ^namespace == "a"                    # reserves `namespace` # `__namespace__`
    ^__key__ == "a"                      # no parameter #
    tries.^exists(t > 1)                 # a name for each element # list.exists(x, condition)
    tries.^all(1, true)                  # a name for each element # list.all(x, condition)
"#;

#[test]
fn a_mistake_has_its_place_and_advice() {
    let mut wrong = Vec::new();
    for line in lines(MISTAKES) {
        let columns: Vec<_> = line.split('#').map(str::trim).collect();
        for start in ["", "// é\r\n  "] {
            let marked = format!("{start}{}", columns[0]);
            let mistake = compile(&marked.replace('^', "")).err().expect(line);
            let suggestion = mistake.suggestion.as_deref().unwrap_or_default();
            if Some(mistake.offset) != marked.find('^')
                || !mistake.message.contains(columns[1])
                || !suggestion.contains(columns[2])
            {
                wrong.push(format!("{marked}: {mistake:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
