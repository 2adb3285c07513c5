//! The bytes of a file as they are read: its head, tags and sized parts.

#![allow(dead_code)] // a schema uses only some of this

use crate::error::{DecodeError, Located};
use crate::numbers::{Integer, Word};
use crate::wire::{Codec, Size, MAX_EMPTY_ITEMS};
use std::fmt::Display;

pub type Read<T> = Result<T, DecodeError>;

/// Returns a `DecodeError` of a kind, at an offset, with a formatted problem.
macro_rules! refuse {
    ($kind:expr, $offset:expr, $($problem:tt)+) => {
        return Err($crate::DecodeError::new($kind, $offset, format_args!($($problem)+)))
    };
}
pub(crate) use refuse;

pub struct Reader<'a> {
    /// What is left of the innermost sized part, or of the file, and the offset where that ends.
    rest: &'a [u8],
    end: usize,
    pub lenient: bool,
    pub overlong: bool,
    pub depth: usize,
    version: u64,
    tag_offset: usize,
    empty_items: usize,
    /// The bytes that lists may still reserve ahead of their items, whose counts may be false.
    budget: usize,
}

impl<'a> Reader<'a> {
    pub fn new(data: &'a [u8], lenient: bool, overlong: bool) -> Self {
        Self {
            rest: data,
            end: data.len(),
            lenient,
            overlong: overlong || lenient,
            depth: 0,
            version: 0,
            tag_offset: 0,
            empty_items: 0,
            budget: data.len().saturating_mul(32),
        }
    }

    pub fn whole<T>(mut self, codec: impl Codec<T>) -> Read<T> {
        let value = codec.read(&mut self)?;
        self.expect_end()?;
        Ok(value)
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn take(&mut self, size: usize) -> Read<&'a [u8]> {
        let left = self.rest.len();
        if size > left {
            return Err(self.truncated(size));
        }
        let (taken, rest) = self.rest.split_at(size);
        self.rest = rest;
        Ok(taken)
    }

    #[cold]
    fn truncated(&self, size: usize) -> DecodeError {
        let left = self.rest.len();
        DecodeError::new(
            "truncated",
            self.offset(),
            format_args!("needs {size} bytes, {left} remain"),
        )
    }

    #[inline]
    pub fn field<T>(&mut self, name: &str, codec: impl Codec<T>) -> Read<T> {
        codec.read(self).map_err(|error| error.in_field(name))
    }

    pub fn magic(&mut self, wanted: &[u8]) -> Read<()> {
        let result = if wanted.iter().zip(self.rest).all(|(a, b)| a == b) {
            self.take(wanted.len()).map(drop)
        } else {
            Err(DecodeError::new("wrong_magic", 0, format_args!("it is another kind of file")))
        };
        result.map_err(|error| error.in_field("(magic)"))
    }

    pub fn begin_version<N: Integer>(&mut self, number: N, oldest: u64, newest: u64) -> Read<()> {
        let start = self.offset();
        let version = N::widen(self.field("(version)", number)?) as u64;
        let (kind, advice) = match version {
            _ if version > newest => ("newer_version", "update this program"),
            _ if version < oldest => ("older_version", "migrate the file"),
            _ => {
                self.version = version;
                return Ok(());
            }
        };
        let problem = format!("version {version} is not from {oldest} to {newest}; {advice}");
        Err(DecodeError::new(kind, start, format_args!("{problem}")).in_field("(version)"))
    }

    #[inline]
    pub fn since(&self, version: u64) -> bool {
        self.version >= version
    }

    #[inline]
    pub fn until(&self, version: u64) -> bool {
        self.version <= version
    }

    #[inline]
    pub fn tag<T>(&mut self, number: impl Codec<T>) -> Read<T> {
        self.tag_offset = self.offset();
        number.read(self)
    }

    #[cold]
    pub fn unknown_tag(&self, union: &str, tag: impl Display) -> DecodeError {
        DecodeError::new("unknown_tag", self.tag_offset, format_args!("{union} has no tag {tag}"))
    }

    #[cold]
    pub fn unknown_value(&self, name: &str, n: impl Display) -> DecodeError {
        DecodeError::new("unknown_value", self.tag_offset, format_args!("{name} has no value {n}"))
    }

    #[inline]
    pub fn flag(&mut self, kind: &'static str) -> Read<bool> {
        let byte = self.take(1)?[0];
        if byte > 1 && !self.lenient {
            refuse!(kind, self.offset() - 1, "the byte {byte} is neither 0 nor 1");
        }
        Ok(byte != 0)
    }

    /// The number that holds `used` bits of bit fields.
    pub fn bits<N: Integer>(&mut self, number: N, used: u32) -> Read<Word> {
        let start = self.offset();
        let word = N::widen(number.read(self)?);
        if word >> (used - 1) > 1 && !self.lenient {
            refuse!("unused_bits", start, "the bits from {used} up are unused, and not zero");
        }
        Ok(Word(word))
    }

    /// Reads a count of bytes, and a value that fills them.
    #[inline]
    pub fn framed<T>(
        &mut self,
        size: &Size<impl Integer>,
        read: impl FnOnce(&mut Self) -> Read<T>,
    ) -> Read<T> {
        let (start, Size(number, unit, plus)) = (self.offset(), size);
        let Some(units) = number.read_count(self)?.checked_sub(*plus) else {
            refuse!("invalid_length", start, "the size is below the least, {plus}");
        };
        let length = self.fitting(units.saturating_mul(*unit), start)?;
        let (outer, end) = (&self.rest[length..], self.end);
        (self.end, self.rest) = (self.offset() + length, &self.rest[..length]);
        let value = read(self)?;
        self.expect_end()?;
        (self.rest, self.end) = (outer, end);
        Ok(value)
    }

    /// Passes over the rest of a payload, which reads as `value`.
    pub fn skip<T>(&mut self, value: T) -> Read<T> {
        self.rest = &[];
        Ok(value)
    }

    /// Checks a length that was stored at `start` against the bytes that remain.
    #[inline]
    pub fn fitting(&self, length: usize, start: usize) -> Read<usize> {
        let left = self.rest.len();
        if length > left {
            refuse!("truncated", start, "the length is {length}, and {left} bytes remain");
        }
        Ok(length)
    }

    /// A list with room for `count` items, as far as the budget goes.
    #[inline]
    pub fn reserve<T>(&mut self, count: usize) -> Vec<T> {
        let size = std::mem::size_of::<T>().max(1);
        let room = count.min(self.budget / size);
        self.budget -= room * size;
        Vec::with_capacity(room)
    }

    pub fn spend_empty_items(&mut self, count: usize, start: usize) -> Read<()> {
        self.empty_items = self.empty_items.saturating_add(count);
        if self.empty_items > MAX_EMPTY_ITEMS {
            refuse!("too_many_items", start, "more than {MAX_EMPTY_ITEMS} items take no bytes");
        }
        Ok(())
    }

    fn expect_end(&self) -> Read<()> {
        match self.rest.len() {
            0 => Ok(()),
            extra => refuse!("trailing_bytes", self.offset(), "{extra} bytes follow the value"),
        }
    }
}
