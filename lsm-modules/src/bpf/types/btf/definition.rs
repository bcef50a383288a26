//! The definition of a map, which libbpf's macros write as the type of a variable.

use aya_obj::btf::BtfKind;

use super::read::{Btf, Type};

/// libbpf knows about a dozen.
const MOST_MEMBERS: usize = 64;

#[derive(Default)]
pub struct Definition {
    pub kind: u32,
    pub flags: u32,
    pub max_entries: u32,
    /// It is meant to be shared with other objects, by its name.
    pub is_pinned: bool,
    pub key: Part,
    pub value: Part,
    /// For a map of maps: the definition of those, and where the list of the first ones starts.
    pub inner: Option<(Box<Self>, u64)>,
}

/// A key or a value.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub size: u32,
    /// `None` if only the size is declared.
    pub ty: Option<u32>,
}

impl Definition {
    /// `id` is the variable's type.
    pub fn read(btf: &Btf<'_>, id: u32) -> Result<Self, String> {
        Self::read_level(btf, id, true)
    }

    fn read_level(btf: &Btf<'_>, id: u32, outermost: bool) -> Result<Self, String> {
        let record = btf.resolve(id).filter(|ty| ty.kind == BtfKind::Struct);
        let record = record.ok_or("its definition is not a struct")?;
        if record.member(MOST_MEMBERS).is_some() {
            return Err(format!(
                "its definition has more than {MOST_MEMBERS} members"
            ));
        }
        let mut map = Self::default();
        for member in record.members() {
            let name = btf.string(member.name).unwrap_or_default();
            let target = pointee(btf, member.ty);
            let number = || {
                let array = target.and_then(|id| btf.resolve(id)?.array());
                let (_, len) = array.ok_or_else(|| format!("declare `{name}` with `__uint`"))?;
                Ok::<_, String>(len)
            };
            let typed = || match target.and_then(|id| btf.size(id)) {
                Some(size) => Ok(Part {
                    size: size as u32,
                    ty: target,
                }),
                None => Err(format!("its {name} is too large, or has no size")),
            };
            match name {
                "type" => map.kind = number()?,
                "map_flags" => map.flags = number()?,
                "max_entries" => map.max_entries = number()?,
                "pinning" => map.is_pinned = number()? != 0,
                "key" => map.key = typed()?,
                "value" => map.value = typed()?,
                "key_size" => map.key.resize(number()?),
                "value_size" => map.value.resize(number()?),
                "values" if !outermost => return Err("an inner map cannot hold maps".into()),
                "values" => {
                    let array = btf.resolve(member.ty).as_ref().and_then(Type::array);
                    let inner = array.and_then(|(element, _)| pointee(btf, element));
                    let inner = inner.ok_or("declare `values` with `__array`")?;
                    // A table of programs is refused for its type.
                    if btf.size(inner).is_some() {
                        let inner = Self::read_level(btf, inner, false)?;
                        map.inner = Some((inner.into(), u64::from(member.bit_offset / 8)));
                    }
                }
                _ => {}
            }
        }
        Ok(map)
    }
}

impl Part {
    fn resize(&mut self, size: u32) {
        if self.ty.is_none() {
            self.size = size;
        }
    }
}

fn pointee(btf: &Btf<'_>, id: u32) -> Option<u32> {
    let pointer = btf.resolve(id).filter(|ty| ty.kind == BtfKind::Ptr)?;
    Some(pointer.size_or_type)
}
