//! Entries and variables that are set from text.

use lsm_modules::Errno;
use lsm_modules::bpf::{Error, Loader, Object};

use crate::host::*;

fn tables() -> Object {
    Loader::new().load(&object_file("tables")).unwrap()
}

#[test]
fn each_spelling_gives_the_same_bytes() {
    let expected = *b"\xc0\x00\x02\x01\x01\xbb\xfe\0\x04\0\0\0a,\0\0";
    for text in [
        r#"endpoints[web]={192.0.2.1, 443, -2, AUDIT, "a,"}"#,
        r#"endpoints["w\x65b"]={.note="a,",.address=0xc0000201,0o673,-0x2,4,}"#,
        "\u{feff} endpoints [ web ] = hex:c000020101BBfe0004000000612c0000\r\n",
        "endpoints[hex:7765620000000000]={192.0.2.1, 443, -2, 4, {97, 44}}",
    ] {
        let object = tables();
        object.assign(text).unwrap();
        let found = object.map("endpoints").unwrap().get(&padded::<8>("web"));
        assert_eq!(found.unwrap().unwrap(), expected, "{text}");
    }
    for text in ["10.1.0.0/16", "10.1.2.3/16", "{16, 10.1.0.0}"] {
        let object = tables();
        object.assign(&format!("networks[{text}]=true")).unwrap();
        let keys = object.map("networks").unwrap().keys().unwrap();
        assert_eq!(keys, [[16, 0, 0, 0, 10, 1, 0, 0]], "{text}");
    }
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let object = tables();
    for (text, cause) in [
        ("", "MAP[KEY]=VALUE"),
        ("shared[1]", "MAP[KEY]=VALUE"),
        ("shared[1=2", "`]` is missing"),
        ("shared[]=2", "is missing"),
        ("shared=2", "shared[KEY]=VALUE"),
        ("groups[1]=2", "groups[KEY][KEY]=VALUE"),
        ("groups[1][2]=x", "not a 64-bit number"),
        ("shard[1]=2", "the maps are: "),
        ("tasks[1]=2", "no entries to set"),
        ("shared[-1]=0", "does not fit an unsigned integer of 4"),
        ("shared[1]=2147483648", "does not fit a signed integer of 4"),
        ("shared[0644]=0", "leading zero"),
        ("shared[::1]=0", "given for 4 bytes"),
        ("shared[hex:00]=0", "not 4 bytes in hex"),
        ("shared[1]=\"1\"", "not text"),
        ("networks[10.0.0/8]=0", "not an address"),
        ("networks[10.0.0.0/]=0", "no number of bits"),
        ("networks[10.0.0.0/33]=0", "longer than the key"),
        ("endpoints[12345678]={}", "longer than 7 bytes"),
        ("endpoints['web']={}", "quote text"),
        ("endpoints[\"\\q\"]={}", "backslash"),
        ("endpoints[a]=1", "use braces"),
        ("endpoints[a]={.prot=1}", "no member `prot`"),
        ("endpoints[a]={1,2,3,4,a,6}", "more than 5 items"),
        ("endpoints[a]={} x", "follows the value"),
        (&format!("wanted={}", "{".repeat(100_000)), "nest more than"),
        ("wanted=a\nb", r"`a\nb`"),
    ] {
        let error = object.assign(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    for map in ["shared", "groups", "networks", "endpoints"] {
        assert_eq!(object.map(map).unwrap().keys().unwrap().len(), 0);
    }
}

#[test]
fn only_the_loader_sets_a_constant() {
    let loader = Loader::new().assign("verdict=-13").assign("wanted=3");
    let (object, stack) = (loader.load(&object_file("tables")).unwrap(), stack());
    let _link = object.only("constant").unwrap().attach(&stack);
    assert_eq!(
        (open(&stack), int(&object, "wanted")),
        (Err(Errno::EACCES), 3)
    );
    assert!(matches!(
        object.assign("verdict=0"),
        Err(Error::Constant(_))
    ));
}
