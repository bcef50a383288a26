# Turns features.conf into a policy without MLS.
/# MLS$/d
s/(_t):s[0-9][^;]*/\1/
s/ level .*;/;/
