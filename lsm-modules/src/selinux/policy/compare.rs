//! How a part of a label stands to a name in an audit rule, as in `selinux_audit_rule_match`.

use super::Policy;
use super::label::{Label, Level};
use super::symbols::{Id, Table};
use crate::{LabelOrder, LabelPart};

impl Policy {
    pub(crate) fn compare(&self, label: &Label, part: LabelPart, name: &str) -> LabelOrder {
        let symbols = &self.db.symbols;
        match part {
            LabelPart::User => compare_names(&symbols.users, label.user, name),
            LabelPart::Role => compare_names(&symbols.roles, label.role, name),
            // An attribute is a name like any other, and never stands for its members.
            LabelPart::Type => compare_names(&symbols.types, label.ty, name),
            LabelPart::Low => self.compare_levels(&label.range.low, name),
            LabelPart::High => self.compare_levels(&label.range.high, name),
        }
    }

    fn compare_levels(&self, level: &Level, name: &str) -> LabelOrder {
        let symbols = &self.db.symbols;
        let is_level = symbols.mls && !name.contains('-');
        let Some(named) = symbols.parse_level(name).ok().filter(|_| is_level) else {
            return LabelOrder::Undefined;
        };
        match (level.dominates(&named), named.dominates(level)) {
            (true, true) => LabelOrder::Same,
            (true, false) => LabelOrder::Above,
            (false, true) => LabelOrder::Below,
            (false, false) => LabelOrder::Different,
        }
    }
}

fn compare_names<I: Id + PartialEq, T>(table: &Table<I, T>, id: I, name: &str) -> LabelOrder {
    match table.find(name) {
        Some(named) if named == id => LabelOrder::Same,
        Some(_) => LabelOrder::Different,
        None => LabelOrder::Undefined,
    }
}
