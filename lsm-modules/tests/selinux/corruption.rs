//! Damaged policies give errors.

use crate::exercise::{load, load_and_question};
use crate::tools::debian;
use crate::{EMBEDDED, FEATURES, FEATURES_35};
use fastrand::Rng;
use lsm_modules::selinux::{Error, Policy};

const AWKWARD: [u32; 9] = [0, 1, 2, 33, 64, 0xffff, 0x1_0000, 0x7fff_ffc0, u32::MAX];

fn mutate(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..bytes.len() - 16);
        match rng.u8(..8) {
            0..3 => bytes[at] ^= 1 << rng.u8(..8),
            3 => bytes[at] = rng.u8(..),
            4 | 5 => bytes[at..at + 4].copy_from_slice(&rng.choice(AWKWARD).unwrap().to_le_bytes()),
            6 => bytes.copy_within(at..at + 12, rng.usize(..original.len() - 100)),
            _ => drop(bytes.drain(at..at + rng.usize(1..16))),
        }
    }
    bytes
}

#[test]
fn every_truncation_is_an_error() {
    let cuts = |policy: &'static [u8]| (4..policy.len()).map(move |len| &policy[..len]);
    for cut in cuts(FEATURES).chain(cuts(FEATURES_35)) {
        let (len, result) = (cut.len(), Policy::from_bytes(cut));
        assert!(
            matches!(result, Err(Error::CorruptPolicy { .. })),
            "{len}: {result:?}"
        );
    }
    assert!(Policy::from_bytes(&[FEATURES, &[0]].concat()).is_err());
}

#[test]
fn mutated_policies_fail_or_stay_usable() {
    let mut rng = Rng::with_seed(1);
    let loaded = (0..1000)
        .filter(|_| load_and_question(&mutate(&mut rng, FEATURES)))
        .count();
    assert!((20..500).contains(&loaded), "{loaded}");
}

#[test]
fn a_huge_count_anywhere_allocates_little() {
    let refused = (0..FEATURES.len() - 4).filter(|&at| {
        let mut bytes = FEATURES.to_vec();
        bytes[at..at + 4].copy_from_slice(&0x0fff_ffc0_u32.to_le_bytes());
        load(&bytes).is_none()
    });
    assert!(refused.count() > FEATURES.len() * 3 / 4);
}

#[test]
#[ignore = "needs Debian's policies"]
fn large_policies_survive_mutation() {
    let mut rng = Rng::with_seed(2);
    let debian = std::fs::read(debian("default", "policy.33")).unwrap();
    for (original, rounds) in [
        (FEATURES, 15_000),
        (FEATURES_35, 2000),
        (EMBEDDED, 500),
        (&debian, 25),
    ] {
        let loaded = (0..rounds)
            .filter(|_| load_and_question(&mutate(&mut rng, original)))
            .count();
        assert!(loaded < rounds);
        assert!(Policy::from_bytes(&original[..rng.usize(..original.len())]).is_err());
    }
}

#[test]
fn other_files_are_named_with_a_remedy() {
    let version = |number: u8| [&FEATURES[..16], &[number], &FEATURES[17..]].concat();
    let cases: [(&[u8], &str, &str); 9] = [
        (&version(29), "version 29", "checkpolicy -b -M -c 33"),
        (&version(36), "version 36", "secilc -c 35"),
        (include_bytes!("features.conf"), "text", "checkpolicy"),
        (b"\xef\xbb\xbf(type a_t)\r\n", "text", "secilc"),
        (b"\x8f\xff\x7c\xf9\x01\0\0\0", ".pp", "hll/pp"),
        (b"\x8d\xff\x7c\xf9\x0f\0\0\0", ".mod", "checkmodule"),
        (b"BZh91AY&SY", ".pp.bz2", "bzip2 -dc"),
        (b"\x7fELF\x02\x01", "not an SELinux", "checkpolicy"),
        (b"", "empty", ""),
    ];
    for (bytes, what, remedy) in cases {
        let message = Policy::from_bytes(bytes).unwrap_err().to_string();
        assert!(
            message.contains(what) && message.contains(remedy),
            "{message}"
        );
    }
}

#[test]
fn an_endless_file_is_refused() {
    assert!(matches!(
        Policy::open("/dev/zero"),
        Err(Error::Limit { .. })
    ));
}
