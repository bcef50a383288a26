//! The ELF file's sections, symbols and relocations.
//!
//! aya-obj's reader trusts sizes and offsets, and knows only some names of sections.

use std::collections::HashMap;

use object::elf::{EM_BPF, ET_REL};
use object::read::elf::{ElfFile64, ElfSection64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget};
use object::{SectionKind, SymbolKind};

use crate::bpf::error::Error;
use crate::bpf::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Programs.
    Programs,
    /// Functions that programs call.
    Functions,
    Maps,
    Data,
    Constants,
    Other,
}

pub struct Section<'a> {
    pub name: &'a str,
    pub role: Role,
    /// Empty for `.bss`.
    pub data: &'a [u8],
    pub size: u64,
    /// The symbol that each offset refers to. Read only for code, data and maps.
    pub relocations: HashMap<u64, usize>,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub kind: SymbolKind,
    /// `None` if the object does not define it.
    pub section: Option<usize>,
    /// With `size`, within its section.
    pub offset: u64,
    pub size: u64,
}

/// Sections and symbols are keyed by their ELF index.
pub struct Elf<'a> {
    pub sections: Vec<(usize, Section<'a>)>,
    pub symbols: HashMap<usize, Symbol<'a>>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        Error::check_limit("bytes in an object", bytes.len(), limits::OBJECT_BYTES)?;
        let file = ElfFile64::<LittleEndian>::parse(bytes).map_err(|e| not_bpf(bytes, e))?;
        let header = file.elf_header();
        if (header.e_machine(LittleEndian), header.e_type(LittleEndian)) != (EM_BPF, ET_REL) {
            return Err(not_bpf(bytes, "it is for another machine"));
        }
        Error::check_limit("sections", file.sections().count(), limits::SECTIONS)?;
        Error::check_limit("symbols", file.symbols().count(), limits::SYMBOLS)?;
        // Sections that share bytes would multiply the work.
        let stored = file.sections().filter_map(|section| section.file_range());
        if stored.fold(0_u64, |sum, (_, len)| sum.saturating_add(len)) > bytes.len() as u64 {
            return Err(Error::malformed("its sections are larger than the file"));
        }

        let mut elf = Self {
            sections: Vec::new(),
            symbols: HashMap::new(),
        };
        for section in file.sections() {
            elf.sections
                .push((section.index().0, Section::new(&section)?));
        }
        for symbol in file.symbols() {
            let name = checked_name(symbol.name())?;
            let section = symbol.section_index().map(|index| index.0);
            let (offset, size) = (symbol.address(), symbol.size());
            if let Some(index) = section
                && elf
                    .section(index)
                    .is_none_or(|s| offset.saturating_add(size) > s.size)
            {
                return Err(Error::Malformed(format!("`{name}` is outside its section")));
            }
            let kind = symbol.kind();
            let parsed = Symbol {
                name,
                kind,
                section,
                offset,
                size,
            };
            elf.symbols.insert(symbol.index().0, parsed);
        }
        elf.check_totals()?;
        Ok(elf)
    }

    fn check_totals(&self) -> Result<(), Error> {
        let data = self
            .sections
            .iter()
            .filter(|(_, section)| section.is_data());
        let data = data.fold(0_u64, |sum, (_, section)| sum.saturating_add(section.size));
        Error::check_limit("bytes in maps", data, limits::MAP_BYTES)?;
        let functions = self.symbols.values().filter(|s| s.kind == SymbolKind::Text);
        Error::check_limit("functions", functions.clone().count(), limits::FUNCTIONS)?;
        let code = functions.fold(0_u64, |sum, symbol| sum.saturating_add(symbol.size / 8));
        let most = limits::OBJECT_INSTRUCTIONS as u64;
        Error::check_limit("instructions in an object", code, most)
    }

    pub fn section(&self, index: usize) -> Option<&Section<'a>> {
        let position = self.sections.binary_search_by_key(&index, |(at, _)| *at);
        Some(&self.sections[position.ok()?].1)
    }

    /// The contents of the only section of this name.
    pub fn named(&self, name: &str) -> Result<Option<&'a [u8]>, Error> {
        let mut found = self.sections.iter().filter(|(_, s)| s.name == name);
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Error::Malformed(format!("two sections are named {name}"))),
            (first, None) => Ok(first.map(|(_, section)| section.data)),
        }
    }

    pub fn symbol(&self, index: usize) -> Result<&Symbol<'a>, Error> {
        let missing = || Error::malformed("a relocation names no symbol");
        self.symbols.get(&index).ok_or_else(missing)
    }

    /// The symbols of one kind in sections of some roles, in the order of the file.
    pub fn defined(&self, kind: SymbolKind, roles: &[Role]) -> Vec<(usize, &Symbol<'a>)> {
        let mut found: Vec<_> = (self.symbols.values())
            .filter(|symbol| symbol.kind == kind)
            .filter_map(|symbol| Some((symbol.section?, symbol)))
            .filter(|&(at, _)| self.section(at).is_some_and(|s| roles.contains(&s.role)))
            .collect();
        found.sort_by_key(|&(section, symbol)| (section, symbol.offset, symbol.name));
        found
    }
}

impl<'a> Section<'a> {
    fn new(section: &ElfSection64<'a, '_, LittleEndian>) -> Result<Self, Error> {
        let name = checked_name(section.name())?;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let role = match section.kind() {
            _ if name == ".maps" => Role::Maps,
            _ if starts(&["maps", ".maps"]) => {
                let advice = format!("section `{name}` is not supported: use SEC(\".maps\")");
                return Err(Error::Unsupported(advice));
            }
            _ if starts(&[".text"]) => Role::Functions,
            _ if starts(&[".data", ".bss"]) => Role::Data,
            _ if starts(&[".rodata"]) => Role::Constants,
            SectionKind::Text if section.size() > 0 => Role::Programs,
            _ => Role::Other,
        };
        let mut parsed = Self {
            name,
            role,
            data: section.data().map_err(Error::malformed)?,
            size: section.size(),
            relocations: HashMap::new(),
        };
        let is_code = matches!(role, Role::Programs | Role::Functions);
        if section.address() != 0 || (is_code && parsed.data.len() as u64 != parsed.size) {
            return Err(Error::Malformed(format!("section {name} is damaged")));
        }
        if role != Role::Other {
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    return Err(Error::malformed("a relocation names no symbol"));
                };
                parsed.relocations.insert(offset, symbol.0);
            }
        }
        Ok(parsed)
    }

    pub fn is_data(&self) -> bool {
        matches!(self.role, Role::Data | Role::Constants)
    }
}

fn checked_name(name: object::Result<&str>) -> Result<&str, Error> {
    let name = name.map_err(Error::malformed)?;
    Error::check_limit("bytes in a name", name.len(), limits::NAME_BYTES)?;
    Ok(name)
}

fn not_bpf(bytes: &[u8], cause: impl std::fmt::Display) -> Error {
    let advice = "compile with `clang -O2 -g -target bpf -c`";
    Error::Malformed(match bytes {
        [] => "the file is empty".into(),
        [0x7f, b'E', b'L', b'F', _, 2, ..] => "it is big-endian; use `-target bpfel`".into(),
        [0x7f, b'E', b'L', b'F', ..] => format!("{cause}; {advice}"),
        _ => format!("it is not an ELF file; {advice}"),
    })
}
