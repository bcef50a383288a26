//! From a literal to the bytes of one of the object's types.

use std::net::IpAddr;

use aya_obj::btf::BtfKind;

use super::syntax::Literal;
use crate::bpf::types::btf::{Btf, Part, Type};

/// Structs within structs.
const MOST_DEPTH: usize = 32;

pub struct Encoder<'a>(pub &'a Btf<'a>);

type Encoded = Result<(), String>;

impl Encoder<'_> {
    pub fn encode(&self, part: Part, literal: &Literal<'_>) -> Result<Vec<u8>, String> {
        let mut bytes = vec![0; part.size as usize];
        self.write(part.ty, literal, &mut bytes, 0).map(|()| bytes)
    }

    /// A trie's key: a number of bits, then the data.
    pub fn prefix(&self, part: Part, literal: &Literal<'_>) -> Result<Vec<u8>, String> {
        let mut key = vec![0; part.size as usize];
        let (length, data) = key.split_at_mut(size_of::<u32>());
        let text_bits = |text: &[u8], data: &mut [u8]| match self.is_plain_key(part.ty) {
            true => copy(text, data).map(|()| 8 * text.len()),
            false => Err("the key has more than a length and text: use braces".into()),
        };
        let bits = match literal {
            Literal::Quoted(text) => text_bits(text, data)?,
            Literal::Bare(text) if !text.starts_with("hex:") => {
                let (address, bits) = text.split_once('/').unwrap_or((text, ""));
                match address.parse() {
                    Ok(parsed) => {
                        write_address(parsed, data)?;
                        let whole = (address == *text).then_some(8 * data.len());
                        let bits = whole.or(bits.parse::<u16>().ok().map(usize::from));
                        bits.ok_or_else(|| format!("`{text}` has no number of bits"))?
                    }
                    // A mistyped address must not be stored as text.
                    Err(_) if !self.ends_in_text(part.ty) && !text.starts_with('/') => {
                        return Err(format!(
                            "`{text}` is not an address; quote it if it is text"
                        ));
                    }
                    Err(_) => text_bits(text.as_bytes(), data)?,
                }
            }
            _ => return self.encode(part, literal),
        };
        length.copy_from_slice(&(bits as u32).to_le_bytes());
        Ok(key)
    }

    /// Whether a trie's key has nothing between its length and its last member.
    fn is_plain_key(&self, id: Option<u32>) -> bool {
        let last = id.and_then(|id| self.0.resolve(id)?.members().last());
        last.is_none_or(|member| member.bit_offset <= u32::BITS)
    }

    fn ends_in_text(&self, id: Option<u32>) -> bool {
        let last = id.and_then(|id| self.0.resolve(id)?.members().last());
        last.is_some_and(|member| self.is_text(member.ty))
    }

    fn element(&self, id: u32) -> Option<u32> {
        Some(self.0.resolve(id)?.array()?.0)
    }

    fn is_text(&self, id: u32) -> bool {
        (self.element(id)).is_some_and(|element| self.0.names(element).any(|name| name == "char"))
    }

    /// `out` is zeroed, and has the type's size. With no type, that size is all there is to go by.
    fn write(
        &self,
        id: Option<u32>,
        literal: &Literal<'_>,
        out: &mut [u8],
        depth: usize,
    ) -> Encoded {
        let ty = id.and_then(|id| self.0.resolve(id));
        let is_text = id.is_some_and(|id| self.is_text(id));
        let is_bytes = match id {
            Some(id) => self.element(id).and_then(|id| self.0.size(id)) == Some(1),
            None => true,
        };
        let only_member = ty.and_then(|ty| ty.member(0).filter(|_| ty.member(1).is_none()));
        match (literal, ty, only_member) {
            _ if depth > MOST_DEPTH => Err("the type is nested too deeply".into()),
            (Literal::Bare(text), ..) if text.starts_with("hex:") => {
                let size = out.len();
                hex::decode_to_slice(&text[4..], out)
                    .map_err(|_| format!("`{text}` is not {size} bytes in hex"))
            }
            (Literal::List(items), Some(ty), _) => self.list(ty, items, out, depth),
            (Literal::List(_), None, _) => Err("the map declares no type: use `hex:`".into()),
            (.., Some(member)) if member.bits == 0 => {
                self.within(member.ty, 0, literal, out, depth)
            }
            (Literal::Quoted(text), ..) if is_bytes => write_text(text, is_text, out),
            (Literal::Quoted(_), ..) => Err("text is given for something that is not text".into()),
            (Literal::Bare(text), ..) if is_text => write_text(text.as_bytes(), true, out),
            (Literal::Bare(text), ..) => self.bare(id, text, is_bytes, out),
        }
    }

    fn bare(&self, id: Option<u32>, text: &str, is_bytes: bool, out: &mut [u8]) -> Encoded {
        use BtfKind::{Enum, Enum64, Int};
        if let Ok(address) = text.parse() {
            return write_address(address, out);
        }
        match id.and_then(|id| Some((id, self.0.resolve(id)?))) {
            Some((id, ty)) if matches!(ty.kind, Int | Enum | Enum64) => {
                let named = ty
                    .values()
                    .find(|&(name, _)| self.0.string(name) == Some(text));
                let value = match named {
                    Some((_, value)) if ty.is_signed() => value.into(),
                    Some((_, value)) => (value as u64).into(),
                    None => integer(text)?,
                };
                if ty.is_bool() && !matches!(value, 0 | 1) {
                    return Err(format!("`{text}` is neither true nor false"));
                }
                write_integer(value, ty.is_signed(), out)?;
                if self
                    .0
                    .names(id)
                    .any(|name| matches!(name, "__be16" | "__be32" | "__be64"))
                {
                    out.reverse();
                }
                Ok(())
            }
            None if matches!(out.len(), 1 | 2 | 4 | 8) => {
                let value = integer(text)?;
                write_integer(value, value < 0, out)
            }
            _ if is_bytes && text.starts_with('/') => write_text(text.as_bytes(), false, out),
            _ if is_bytes => Err(format!(
                "`{text}` is not an address; quote it if it is text"
            )),
            _ => Err(format!(
                "`{text}` stands for a struct or an array: use braces"
            )),
        }
    }

    fn list(
        &self,
        ty: Type<'_>,
        items: &[(Option<&str>, Literal<'_>)],
        out: &mut [u8],
        depth: usize,
    ) -> Encoded {
        let mut next = 0;
        for (name, literal) in items {
            if let Some(name) = *name {
                let found = ty
                    .members()
                    .position(|m| self.0.string(m.name) == Some(name));
                next = found.ok_or_else(|| format!("there is no member `{name}`"))?;
            }
            let (id, offset) = match (ty.array(), ty.member(next)) {
                (Some((element, len)), _) if next < len as usize => {
                    (element, next as u64 * self.0.size(element).unwrap_or(0))
                }
                (_, Some(member)) if member.bits == 0 => {
                    (member.ty, (member.bit_offset / 8).into())
                }
                (_, Some(_)) => return Err("a bitfield cannot be set alone: use `hex:`".into()),
                _ => return Err(format!("more than {next} items are in braces")),
            };
            self.within(id, offset, literal, out, depth)?;
            next += 1;
        }
        Ok(())
    }

    fn within(
        &self,
        id: u32,
        offset: u64,
        literal: &Literal<'_>,
        out: &mut [u8],
        depth: usize,
    ) -> Encoded {
        let range = self.0.size(id).and_then(|size| {
            Some(usize::try_from(offset).ok()?..usize::try_from(offset + size).ok()?)
        });
        let out = range.and_then(|range| out.get_mut(range));
        let out = out.ok_or("the object's types are damaged")?;
        out.fill(0);
        self.write(Some(id), literal, out, depth + 1)
    }
}

fn integer(text: &str) -> Result<i128, String> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (digits, radix) = match digits.split_at_checked(2) {
        _ if matches!(text, "true" | "false") => return Ok((text == "true").into()),
        Some(("0x" | "0X", rest)) => (rest, 16),
        Some(("0o", rest)) => (rest, 8),
        Some(_) if digits.starts_with('0') => {
            return Err(format!(
                "`{text}` has a leading zero: write octal as `0o644`"
            ));
        }
        _ => (digits, 10),
    };
    let value = u64::from_str_radix(digits, radix);
    let value = i128::from(value.map_err(|_| format!("`{text}` is not a 64-bit number"))?);
    Ok(if text.starts_with('-') { -value } else { value })
}

fn write_integer(value: i128, signed: bool, out: &mut [u8]) -> Encoded {
    let (size, bytes) = (out.len(), value.to_le_bytes());
    let fits = (1..=bytes.len()).contains(&size) && {
        let beyond = value >> (8 * size - usize::from(signed)).min(127);
        beyond == 0 || (signed && beyond == -1)
    };
    if !fits {
        let sign = if signed { "a signed" } else { "an unsigned" };
        return Err(format!(
            "{value} does not fit {sign} integer of {size} bytes"
        ));
    }
    out.copy_from_slice(&bytes[..size]);
    Ok(())
}

fn write_address(address: IpAddr, out: &mut [u8]) -> Encoded {
    match (address, out.len()) {
        (IpAddr::V4(address), 4) => copy(&address.octets(), out),
        (IpAddr::V6(address), 16) => copy(&address.octets(), out),
        (IpAddr::V4(_), 16) => Err(format!("16 bytes are needed, as in `::ffff:{address}`")),
        (_, size) => Err(format!("`{address}` is given for {size} bytes")),
    }
}

/// A string that fills its array would never match one that a program has read.
fn write_text(text: &[u8], terminated: bool, out: &mut [u8]) -> Encoded {
    let room = out.len().saturating_sub(terminated.into());
    copy(text, &mut out[..room])
}

fn copy(bytes: &[u8], out: &mut [u8]) -> Encoded {
    let room = out.len();
    let out = out.get_mut(..bytes.len());
    out.ok_or_else(|| format!("the text is longer than {room} bytes"))?
        .copy_from_slice(bytes);
    Ok(())
}
