//! The description as a C header.

use std::collections::HashSet;

use super::ctype::{Record, Type};
use super::{HOOKS, root_types};

/// The `vmlinux.h` to compile programs against: the types that hooks pass, under Linux's names,
/// and each hook's parameters.
pub fn header() -> String {
    let mut header = Header::default();
    header.pending.extend(root_types());
    let mut next = 0;
    while let Some(&ty) = header.pending.get(next) {
        header.define(ty);
        next += 1;
    }
    let hooks = HOOKS.iter().map(|hook| {
        let parameters = hook.parameters.iter().map(|p| declare(p.ty, p.name, 0));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let result = if hook.decides { "int" } else { "void" };
        format!(" * {result} {}({parameters});\n", hook.name)
    });
    include_str!("vmlinux.h.in")
        .replace("@DECLARATIONS@\n", &header.declarations)
        .replace("@TYPEDEFS@\n", &header.typedefs)
        .replace("@RECORDS@\n", &header.records)
        .replace("@HOOKS@\n", &hooks.collect::<String>())
}

#[derive(Default)]
struct Header {
    declarations: String,
    typedefs: String,
    records: String,
    defined: HashSet<&'static str>,
    /// Types that are only pointed to so far, and so can wait.
    pending: Vec<Type>,
}

impl Header {
    /// Defines `ty`, after everything that it holds by value.
    fn define(&mut self, ty: Type) {
        match ty {
            Type::Const(&inner) | Type::Array(&inner, _) => self.define(inner),
            Type::Pointer(&inner) => self.pending.push(inner),
            Type::Opaque(name) if self.defined.insert(name) => {
                self.declarations += &format!("struct {name};\n");
            }
            Type::Typedef(name, &inner) if self.defined.insert(name) => {
                self.define(inner);
                self.typedefs += &format!("typedef {};\n", declare(inner, name, 0));
            }
            Type::Record(record) if record.name.is_empty() || self.defined.insert(record.name) => {
                record.members.iter().for_each(|m| self.define(m.ty));
                if !record.name.is_empty() {
                    let name = format!("{} {}", record.keyword(), record.name);
                    self.declarations += &format!("{name};\n");
                    self.records += &format!("{name} {};\n\n", body(record, 0));
                }
            }
            _ => {}
        }
    }
}

fn declare(ty: Type, name: &str, depth: usize) -> String {
    match ty {
        Type::Void => format!("void {name}"),
        Type::Int { name: base, .. } | Type::Typedef(base, _) => format!("{base} {name}"),
        Type::Const(&inner) => format!("const {}", declare(inner, name, depth)),
        Type::Pointer(&inner) => declare(inner, &format!("*{name}"), depth),
        Type::Array(&inner, len) => declare(inner, &format!("{name}[{len}]"), depth),
        Type::Opaque(tag) => format!("struct {tag} {name}"),
        Type::Record(record) if record.name.is_empty() => {
            format!("{} {} {name}", record.keyword(), body(record, depth))
        }
        Type::Record(record) => format!("{} {} {name}", record.keyword(), record.name),
    }
}

fn body(record: &Record, depth: usize) -> String {
    let indent = "\t".repeat(depth);
    let members = record.members.iter();
    let lines = members.map(|m| format!("{indent}\t{};\n", declare(m.ty, m.name, depth + 1)));
    format!("{{\n{}{indent}}}", lines.collect::<String>())
}
