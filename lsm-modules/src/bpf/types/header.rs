//! A host's types and hooks as a C header.

use std::collections::HashSet;

use super::btf::{self, Btf};
use super::ctype::{Declarations, Record, Type};
use super::pins;

pub struct Style<'a> {
    /// The first comment.
    pub title: &'a str,
    /// More C, which goes before the types.
    pub definitions: &'a str,
    /// They are a host's own, and may change, so each object is to record the ones that it was
    /// built for. Their values have helpers too.
    pub pinned: bool,
}

pub fn write<S>(declarations: &Declarations<S>, style: &Style<'_>) -> String {
    let mut header = Header {
        declarations: String::new(),
        typedefs: String::new(),
        records: String::new(),
        defined: HashSet::new(),
        pending: declarations.roots().collect(),
    };
    let mut next = 0;
    while let Some(&ty) = header.pending.get(next) {
        header.define(ty);
        next += 1;
    }
    let hooks = declarations.hooks.iter().map(|hook| {
        let parameters = hook.parameters.iter().map(|p| declare(p.ty, p.name, 0));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        let result = if hook.decides { "int" } else { "void" };
        format!(" * {result} {}({parameters});\n", hook.name)
    });
    let mut definitions = style.definitions.to_owned();
    if style.pinned {
        definitions += &pinned(declarations);
    }
    include_str!("header.h.in")
        .replace("@TITLE@", style.title)
        .replace("@DEFINITIONS@\n", &definitions)
        .replace("@DECLARATIONS@\n", &header.declarations)
        .replace("@TYPEDEFS@\n", &header.typedefs)
        .replace("@RECORDS@\n", &header.records)
        .replace("@HOOKS@\n", &hooks.collect::<String>())
}

fn pinned<S>(declarations: &Declarations<S>) -> String {
    let encoded = btf::encode(declarations);
    let types = Btf::parse(&encoded).expect("`encode` writes valid BTF");
    let lines = pins::lines(&types).map(|line| format!("\n\t\"{line}\\n\""));
    format!(
        "{}
{}/* What the object is built for. A host whose hooks differ refuses it. */
static const char __lsm_abi[] __attribute__((section(\"{}\"), used)) = \"\"{};

",
        include_str!("helpers.h"),
        errno_names(),
        pins::SECTION,
        lines.collect::<String>(),
    )
}

/// They are not macros, so a program may define its own as it likes, before the header or after.
fn errno_names() -> String {
    // Number 1 comes first, and `-` is a number with no name.
    let names = include_str!("errno_names.txt").split_ascii_whitespace();
    let aliases = [(11, "EWOULDBLOCK"), (95, "ENOTSUP")];
    let lines = ((1..).zip(names).chain(aliases))
        .filter(|&(_, name)| name != "-")
        .map(|(number, name)| format!("#ifndef {name}\n\t{name} = {number},\n#endif\n"));
    format!(
        "/* Linux's error numbers. A program with an enum of its own for them defines LSM_NO_ERRNO. */
#ifndef LSM_NO_ERRNO
enum {{
\t__LSM_NO_ERROR,
{}}};
#endif

",
        lines.collect::<String>()
    )
}

struct Header<S: 'static> {
    declarations: String,
    typedefs: String,
    records: String,
    /// Each name, after its keyword.
    defined: HashSet<(&'static str, &'static str)>,
    /// Types that are only pointed to so far, and so can wait.
    pending: Vec<Type<S>>,
}

impl<S> Header<S> {
    /// Defines `ty`, after everything that it holds by value.
    fn define(&mut self, ty: Type<S>) {
        match ty {
            Type::Const(&inner) | Type::Array(&inner, _) => self.define(inner),
            Type::Pointer(&inner) => self.pending.push(inner),
            Type::Opaque(name) if self.defined.insert(("opaque", name)) => {
                self.declarations += &format!("struct {name};\n");
            }
            Type::Typedef(name, &inner) if self.defined.insert(("typedef", name)) => {
                self.define(inner);
                self.typedefs += &format!("typedef {};\n", declare(inner, name, 0));
            }
            Type::Record(record)
                if record.name.is_empty()
                    || self.defined.insert((record.keyword(), record.name)) =>
            {
                record.members.iter().for_each(|m| self.define(m.ty));
                if !record.name.is_empty() {
                    let name = format!("{} {}", record.keyword(), record.name);
                    self.declarations += &format!("{name};\n");
                    self.records += &format!("{name} {};\n\n", body(record, 0));
                }
            }
            Type::Enum(values) if self.defined.insert(("enum", values.name)) => {
                let base = match (values.size, values.is_signed()) {
                    (8, true) => " : long long",
                    (8, false) => " : unsigned long long",
                    _ => "",
                };
                self.declarations += &format!("enum {}{base} {{\n", values.name);
                for &(name, value) in values.values {
                    // C has no literal for the least value.
                    self.declarations += &match value {
                        i64::MIN => format!("\t{name} = {} - 1,\n", value + 1),
                        _ => format!("\t{name} = {value},\n"),
                    };
                }
                self.declarations += "};\n";
            }
            _ => {}
        }
    }
}

fn declare<S>(ty: Type<S>, name: &str, depth: usize) -> String {
    match ty {
        Type::Void => format!("void {name}"),
        Type::Int { name: base, .. } | Type::Typedef(base, _) => format!("{base} {name}"),
        Type::Const(&inner) => format!("const {}", declare(inner, name, depth)),
        Type::Pointer(&inner) => declare(inner, &format!("*{name}"), depth),
        Type::Array(&inner, len) => declare(inner, &format!("{name}[{len}]"), depth),
        Type::Enum(values) => format!("enum {} {name}", values.name),
        Type::Opaque(tag) => format!("struct {tag} {name}"),
        Type::Record(record) if record.name.is_empty() => {
            format!("{} {} {name}", record.keyword(), body(record, depth))
        }
        Type::Record(record) => format!("{} {} {name}", record.keyword(), record.name),
    }
}

fn body<S>(record: &Record<S>, depth: usize) -> String {
    let indent = "\t".repeat(depth);
    let members = record.members.iter();
    let lines = members.map(|m| format!("{indent}\t{};\n", declare(m.ty, m.name, depth + 1)));
    format!("{{\n{}{indent}}}", lines.collect::<String>())
}
