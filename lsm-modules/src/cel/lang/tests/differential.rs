//! Generated conditions and arguments, judged here and by the `cel` crate.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cel::parser::PrattParser;
use cel::{Context, Env, Value, extensions};
use fastrand::Rng;
use lsm_core::Inspect;

use super::{Access, Condition, parameters, run};

/// For each type, its leaves and then its other forms. `$` and a letter stand for a type.
const GRAMMAR: &[(char, &str, &str)] = &[
    (
        'B',
        "true; false; flag; has(user.name); has(user.uid); has(limits.a); access == 'Read'; \
         access != 'Write'; access in ['Write']; i $R j; u $R v; i $R u; i $R $i; $u $R u; u $R $i; \
         s == $s; $s != s; s.startsWith($s); s.endsWith($s); $s in names; user.uid $R $i",
        "!$B; $B && $B; $B || $B; $B && $B && $B; $B || $B || $B; $B ? $B : $B; $B == $B; \
         $B && $B; $B || $B; $I $R $I; $U $R $U; $I $R $U; $D $R $D; $I < $D; $D >= $U; $S $R $S; \
         $Y $R $Y; $P $R $P; $T $R $T; $S.startsWith($S); $S.endsWith($S); $S.contains($S); \
         $S.matches('^a.*b'); $S.matches('(?i)é|[0-9]{2}'); $S in $L; $I in $N; $U in $N; $D in $N; \
         $S in $M; $L == $L; $N != $N; $M == $M; $L.exists(s, $B); $L.all(s, $B); \
         $N.exists(i, $B); $N.all(j, $B); $M.exists(s, $B); $M.all(s, $B); \
         cidr('10.0.0.0/9').containsIP($A); cidr('2001:db8::/32').containsIP($A); $A == $A; \
         $A.isLoopback()",
    ),
    (
        'I',
        "i; j; $i",
        "$I + $I; $I - $I; $I * $I; $I / $I; $I % $I; -$I; $B ? $I : $I; size($L); size($M); \
         size($S); $Y.size(); int($U); int($D); int($S); int($T); $N[$I]; $M[$S]; limits.a; \
         $A.family()",
    ),
    (
        'i',
        "0; 1; 2; -1; 64; 9223372036854775807; -9223372036854775808",
        "",
    ),
    (
        'U',
        "u; v; user.uid; $u",
        "$U + $U; $U - $U; $U * $U; $U / $U; $U % $U; uint($I); uint($S)",
    ),
    (
        'u',
        "0u; 1u; 64u; 9223372036854775808u; 18446744073709551615u",
        "",
    ),
    (
        'D',
        "d; d; 9223372036854775808.0; 0.0; 1.5; -2.0; 64.0; 1e300",
        "$D + $D; $D - $D; $D * $D; $D / $D; -$D; double($I); double($U)",
    ),
    (
        'S',
        "s; t; user.name; $s",
        "$S + $S; $B ? $S : $S; $S.lowerAscii(); string($I); string($U); string($Y); string($A); \
         $L[$I]",
    ),
    ('s', "''; 'a'; 'ab'; 'b'; 'É'; '64'", ""),
    ('Y', r"y; b''; b'ab'; b'\xff'", "$Y + $Y; bytes($S)"),
    (
        'P',
        "age; duration('0s'); duration('1m30s'); duration('-1.5ms')",
        "$P + $P; $P - $P; $T - $T",
    ),
    (
        'T',
        "when; timestamp('1970-01-01T01:01:30+01:00')",
        "$T + $P; $T - $P; $P + $T",
    ),
    ('A', "address; ip('10.0.0.1'); ip('::1')", ""),
    (
        'L',
        "names; ['a', 'b', 'a']; [$s, $s]",
        "[$S, $S]; $L + $L; $B ? $L : $L",
    ),
    ('N', "numbers; [$i, $i, $i]", "[$I]; $N + $N"),
    ('M', "limits; {'a': 1, 'ab': $i}", "{$S: $I}"),
    ('R', "==; !=; <; <=; >; >=", ""),
];

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn generate(rng: &mut Rng, ty: char, depth: u32) -> String {
    let (_, leaves, others) = GRAMMAR.iter().find(|rule| rule.0 == ty).unwrap();
    let is_leaf = depth == 0 || others.is_empty() || ty != 'B' && rng.bool();
    let forms = if is_leaf { leaves } else { others };
    let mut pieces = pick(rng, &forms.split("; ").collect::<Vec<_>>()).split('$');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let inner = piece.chars().next().unwrap();
        text += &(generate(rng, inner, depth.saturating_sub(1)) + &piece[1..]);
    }
    if ty == 'R' { text } else { format!("({text})") }
}

#[derive(Debug, Inspect)]
struct Arguments {
    flag: bool,
    user: User,
    access: Access,
    i: i64,
    j: i8,
    u: u64,
    v: u16,
    d: f64,
    s: &'static str,
    t: &'static str,
    y: &'static [u8],
    age: Duration,
    when: SystemTime,
    address: IpAddr,
    names: Vec<&'static str>,
    numbers: Vec<i64>,
    limits: BTreeMap<&'static str, i64>,
}

#[derive(Debug, Inspect)]
struct User {
    name: Option<&'static str>,
    uid: Option<u64>,
}

impl Arguments {
    fn generate(rng: &mut Rng) -> Self {
        let text = |rng: &mut Rng| pick(rng, &["", "a", "ab", "aB", "b", "éÉ", "64", "-1", "a🐱b"]);
        let int = |rng: &mut Rng| pick(rng, &[0, 1, 2, -1, 64, i64::MAX, i64::MIN]);
        let uint = |rng: &mut Rng| pick(rng, &[0, 1, 64, 1 << 63, u64::MAX]);
        let time = |rng: &mut Rng| Duration::from_millis(pick(rng, &[0, 1, 90_000, 1 << 40]));
        let address = pick(
            rng,
            &["10.0.0.1", "10.128.0.0", "127.0.0.2", "::1", "2001:db8::1"],
        );
        Self {
            flag: rng.bool(),
            i: int(rng),
            j: pick(rng, &[0, 1, -1, 64, i8::MIN]),
            u: uint(rng),
            v: pick(rng, &[0, 1, 64, u16::MAX]),
            d: pick(rng, &[0.0, -0.0, 1.0, 63.9, -1e19, f64::INFINITY, f64::NAN]),
            s: text(rng),
            t: text(rng),
            y: pick(rng, &[&b""[..], b"ab", b"\xff", b"\xc3\xa9"]),
            age: time(rng),
            when: SystemTime::UNIX_EPOCH + time(rng),
            address: address.parse().unwrap(),
            access: pick(rng, &[Access::Read, Access::Write]),
            user: User {
                name: rng.bool().then(|| text(rng)),
                uid: rng.bool().then(|| uint(rng)),
            },
            names: (0..rng.u8(..4)).map(|_| text(rng)).collect(),
            numbers: (0..rng.u8(..4)).map(|_| int(rng)).collect(),
            limits: (0..rng.u8(..4)).map(|_| (text(rng), int(rng))).collect(),
        }
    }

    fn context(&self, env: &Arc<Env>) -> Context<'static, 'static> {
        let mut context = Context::with_env(env.clone());
        let constant = |text: String| context.resolve(&PrattParser::new().parse(&text).unwrap());
        let since = self.when.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let [age, since] = [self.age, since].map(|d| format!("duration('{}ms')", d.as_millis()));
        let user = [
            self.user.name.map(|name| ("name", Value::from(name))),
            self.user.uid.map(|uid| ("uid", uid.into())),
        ];
        let variables: [(&str, Value); _] = [
            ("flag", self.flag.into()),
            ("i", self.i.into()),
            ("j", i64::from(self.j).into()),
            ("u", self.u.into()),
            ("v", u64::from(self.v).into()),
            ("d", self.d.into()),
            ("s", self.s.into()),
            ("t", self.t.into()),
            ("y", self.y.to_vec().into()),
            ("age", constant(age).unwrap()),
            ("when", constant(format!("timestamp(0) + {since}")).unwrap()),
            ("address", self.address.to_string().into()),
            ("access", format!("{:?}", self.access).into()),
            (
                "user",
                user.into_iter().flatten().collect::<HashMap<_, _>>().into(),
            ),
            ("names", self.names.clone().into()),
            ("numbers", self.numbers.clone().into()),
            (
                "limits",
                self.limits
                    .clone()
                    .into_iter()
                    .collect::<HashMap<_, _>>()
                    .into(),
            ),
        ];
        for (name, value) in variables {
            context.add_variable_from_value(name, value);
        }
        context
    }
}

/// `CEL_CONDITIONS` sets how many, for a longer run.
#[test]
fn the_cel_crate_agrees() {
    let count = std::env::var("CEL_CONDITIONS").map_or(3000, |count| count.parse().unwrap());
    let mut env = Env::stdlib();
    env.add_extension(extensions::strings).unwrap();
    env.add_extension(extensions::network).unwrap();
    let (env, mut rng) = (Arc::new(env), Rng::with_seed(22));
    let calls: Vec<_> = (0..200).map(|_| Arguments::generate(&mut rng)).collect();
    let contexts: Vec<_> = calls.iter().map(|call| call.context(&env)).collect();

    let (mut outcomes, mut differences) = (BTreeMap::<_, u32>::new(), Vec::new());
    for number in 0..count {
        let text = generate(&mut rng, 'B', number % 5);
        let ours = match Condition::compile(&text, parameters::<Arguments>()) {
            Err(mistake) if mistake.message.contains("not a valid") => continue,
            ours => ours.unwrap_or_else(|mistake| panic!("{text}: {mistake:?}")),
        };
        let theirs = PrattParser::new().parse(&text.replace("address", "ip(address)"));
        let theirs = theirs.unwrap();
        for _ in 0..8 {
            let call = rng.usize(..calls.len());
            let (ours, theirs) = (run(&ours, &calls[call]), contexts[call].resolve(&theirs));
            *outcomes.entry(ours.ok()).or_default() += 1;
            if ours.ok().map(Value::Bool).as_ref() != theirs.as_ref().ok() {
                differences.push(format!(
                    "{text}\n  {ours:?}, {theirs:?} on {:?}",
                    calls[call]
                ));
                break;
            }
        }
    }
    differences.sort_by_key(|text| text.find('\n'));
    let shortest = differences[..differences.len().min(12)].join("\n");
    assert!(differences.is_empty(), "{}:\n{shortest}", differences.len());
    // True, false and errors are each common.
    assert!(outcomes.len() == 3 && outcomes.values().all(|&seen| seen > count / 2));
}
