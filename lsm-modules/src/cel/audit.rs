//! The record that an `audit` rule writes.

use lsm_core::inspect::{Ending, Value};

use super::lang::Fault;
use super::rule::Rule;
use crate::record::arguments::{add_value, field_for};
use crate::record::{Message, Outcome};

pub fn describe(
    hook: &str,
    rule: &Rule,
    fault: Option<Fault>,
    ending: Ending<'_>,
    arguments: Value<'_>,
) -> Message {
    let mut message = Message::new(match ending.is_denied() {
        true => Outcome::Failure,
        false => Outcome::Success,
    });
    message.field("hook", hook).text("rule", rule.name());
    if let Some(fault) = fault {
        // One word, since a value with spaces would be in hex.
        message.field("fault", format_args!("{fault:?}"));
    }
    if let Ending::Denied { module, part } = ending {
        message.field("module", module);
        if let Some(part) = part {
            message.text("by", part);
        }
    }
    if let Value::Struct(arguments) = arguments {
        for (name, value) in arguments.iter() {
            add_value(&mut message, &field_for(name), value);
        }
    }
    message
}
