//! Records that a host writes itself.

use lsm_modules::audit::Config;
use lsm_modules::record::{Log, Message, Outcome, RecordType};

use crate::host::*;

/// What stands between `msg='` and the last quote.
fn fields(message: &Message) -> String {
    let (log, records) = Log::to_consumer();
    log.write(None, message);
    let record = records.recv().unwrap();
    assert!(record.to_string().len() < 8970);
    let (sender, fields) = record.body().split_once(" msg='").unwrap();
    assert!(sender.starts_with(&format!("pid={} uid=", std::process::id())));
    fields.strip_suffix('\'').unwrap().into()
}

#[test]
fn no_byte_of_a_name_or_value_ends_it() {
    for c in (0..=u8::MAX).map(char::from) {
        let word = format!("a{c}b");
        let mut message = Message::new(Outcome::Failure);
        let text = fields(message.text(&word, &word).field(&word, &word));
        assert_eq!(text.matches([' ', '=', '\'']).count(), 5, "{text}");
        assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~')));
        assert!(text.ends_with(" res=failed"));
    }
}

#[test]
fn the_readers_names_are_kept_for_them() {
    let mut message = Message::new(Outcome::Success);
    for name in ["res", "res_", "client.uid", "features", "msg", "", "key"] {
        message.field(name, 0);
    }
    assert_eq!(
        fields(message.field("empty", "")),
        r#"res_=0 res__=0 client.uid_=0 features_=0 msg_=0 _=0 key=0 empty="" res=success"#
    );
    assert!(Message::of_type(RecordType::SYSCALL, Outcome::Success).is_none());
}

#[test]
fn long_values_give_way_to_short_ones_and_to_the_outcome() {
    let mut message = Message::new(Outcome::Failure);
    for name in ["a", "b", "c"] {
        message.text(name, [b' '; 100_000]);
    }
    let text = fields(message.text("user", "ann"));
    assert!(text.len() > 7000 && text.contains("20 a_len=100000 b=20"));
    assert!(text.ends_with(r#"20 c_len=100000 user="ann" res=failed"#));

    for number in 4..1000 {
        message.text(&format!("field{number}"), [b'x'; 100]);
    }
    let text = fields(&message);
    let shown = (text.split(' ').filter(|field| !field.contains("_len="))).count() - 2;
    assert!(text.ends_with(&format!(" omitted={} res=failed", 1000 - shown)));
}

#[test]
fn the_user_list_sees_the_sender() {
    let (log, records) = Log::to_consumer();
    let text = "-a never,user -F uid=5\n-a never,exclude -F msgtype=CONFIG_CHANGE";
    let host = Host::with(Config::new(log.clone()).rules(rules(text)));
    for uid in [5, 6] {
        log.write(Some(&host.task(9, uid)), &Message::new(Outcome::Success));
    }
    let record = records.try_recv().unwrap();
    assert_eq!(record.kind().to_string(), "TRUSTED_APP");
    assert_eq!(
        record.body(),
        "pid=9 uid=6 auid=1000 ses=3 msg='res=success'"
    );
    assert_eq!(records.try_recv(), None);
}

#[test]
fn a_test_of_the_task_never_drops_a_message_without_a_sender() {
    let never = "-a never,user -F msgtype=TRUSTED_APP";
    let own = format!("-F pid={}", std::process::id());
    for (text, is_kept) in [
        (format!("-a always,user {own}\n{never}"), true),
        (format!("-a never,user {own}"), true),
        (
            format!("-a always,user {own} -F msgtype=USER_AUTH\n{never}"),
            false,
        ),
    ] {
        let (log, records) = Log::to_consumer();
        let _host = Host::with(Config::new(log.clone()).rules(rules(&text)));
        while records.try_recv().is_some() {}
        log.write(None, &Message::new(Outcome::Failure));
        assert_eq!(records.try_recv().is_some(), is_kept, "{text}");
    }
}
