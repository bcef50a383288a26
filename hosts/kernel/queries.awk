# Reads libsepol's answers twice. It writes each question to the file `questions`, with every permission
# that any answer names for its class, and prints what src/queries.rs should then answer.
BEGIN { FS = OFS = "\t" }

NR == FNR {
    count = split($4 "," $5 "," $6, named, ",")
    for (i = 1; NF == 6 && i <= count; i++)
        if (named[i] != "-" && !seen[$3, named[i]]++) all[$3] = add(all[$3], named[i])
    next
}

{ print $1, $2, $3, all[$3] > questions }
NF < 6 { print "answer: " $4; next }

{
    allowed = hidden = ""
    count = split(all[$3], named, ",")
    for (i = 1; i <= count; i++)
        if (has($4, named[i])) allowed = add(allowed, named[i])
        else if (has($6, named[i])) hidden = add(hidden, named[i])
    print "answer: " allowed, hidden
}

function add(list, name) { return list == "" ? name : list "," name }
function has(list, name) { return index("," list ",", "," name ",") }
