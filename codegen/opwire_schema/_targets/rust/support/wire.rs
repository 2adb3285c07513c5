//! The codecs of strings, lists, maps and optionals. Each is built from those of its parts.

#![allow(dead_code)] // a schema uses only some of this

use crate::error::Located;
use crate::numbers::Integer;
use crate::reader::{refuse, Read, Reader};
use crate::writer::{reject, Write, Writer};
use crate::MAX_DEPTH;
use std::collections::HashSet;
use std::hash::Hash;
use std::mem::discriminant;

/// Of items that take no bytes, so that the size of the data cannot bound them.
pub const MAX_EMPTY_ITEMS: usize = 1_000_000;

/// One way to store a `T`.
pub trait Codec<T> {
    fn read(&self, r: &mut Reader) -> Read<T>;
    fn write(&self, w: &mut Writer, value: &T) -> Write;
}

/// A record, union or enum, as the schema lays it out.
pub struct Own;

/// Where a string or a list ends: after a stored integer's count, `Exactly`, or at the `Rest`.
pub trait Length {
    const IS_STORED: bool = false;

    fn read_length(&self, r: &mut Reader) -> Read<Option<usize>>;
    fn write_length(&self, w: &mut Writer, length: usize) -> Write;

    /// The length, of things that take at least a byte each.
    #[inline]
    fn read_fitting(&self, r: &mut Reader) -> Read<Option<usize>> {
        let start = r.offset();
        match self.read_length(r)? {
            Some(length) if Self::IS_STORED => r.fitting(length, start).map(Some),
            length => Ok(length),
        }
    }

    #[inline]
    fn read_bytes<'a>(&self, r: &mut Reader<'a>) -> Read<&'a [u8]> {
        let length = self.read_fitting(r)?;
        r.take(length.unwrap_or(r.rest().len()))
    }
}

pub struct Exactly(pub usize);
pub struct Rest;

impl<N: Integer> Length for N {
    const IS_STORED: bool = true;

    #[inline]
    fn read_length(&self, r: &mut Reader) -> Read<Option<usize>> {
        self.read_count(r).map(Some)
    }

    #[inline]
    fn write_length(&self, w: &mut Writer, length: usize) -> Write {
        self.write_count(w, length)
    }
}

impl Length for Exactly {
    fn read_length(&self, _: &mut Reader) -> Read<Option<usize>> {
        Ok(Some(self.0))
    }

    fn write_length(&self, _: &mut Writer, length: usize) -> Write {
        if length != self.0 {
            reject!("its length is {length}, and must be {}", self.0);
        }
        Ok(())
    }
}

impl Length for Rest {
    fn read_length(&self, _: &mut Reader) -> Read<Option<usize>> {
        Ok(None)
    }

    fn write_length(&self, _: &mut Writer, _: usize) -> Write {
        Ok(())
    }
}

/// A field that holds the length of later ones.
pub struct Count<N>(pub N);

impl<N: Integer> Codec<usize> for Count<N> {
    fn read(&self, r: &mut Reader) -> Read<usize> {
        self.0.read_count(r)
    }

    fn write(&self, w: &mut Writer, count: &usize) -> Write {
        self.0.write_count(w, *count)
    }
}

/// A slot that the variant does not use, and what it holds.
pub struct Unused<N: Integer>(pub N, pub N::Value);

impl<N: Integer> Codec<()> for Unused<N> {
    fn read(&self, r: &mut Reader) -> Read<()> {
        let start = r.offset();
        if N::widen(self.0.read(r)?) != N::widen(self.1) && !r.lenient {
            refuse!("unused_slot", start, "an unused slot has other contents");
        }
        Ok(())
    }

    fn write(&self, w: &mut Writer, _: &()) -> Write {
        self.0.write(w, &self.1)
    }
}

pub struct Bool;

impl Codec<bool> for Bool {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<bool> {
        r.flag("invalid_bool")
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &bool) -> Write {
        w.out.push(u8::from(*value));
        Ok(())
    }
}

pub struct Bytes<L>(pub L);

impl<L: Length> Codec<Vec<u8>> for Bytes<L> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<Vec<u8>> {
        self.0.read_bytes(r).map(<[u8]>::to_vec)
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &Vec<u8>) -> Write {
        self.0.write_length(w, value.len())?;
        w.raw(value);
        Ok(())
    }
}

pub struct Str<L>(pub L);

impl<L: Length> Codec<String> for Str<L> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<String> {
        let bytes = self.0.read_bytes(r)?;
        text(bytes, r.offset() - bytes.len())
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &String) -> Write {
        self.0.write_length(w, value.len())?;
        w.raw(value.as_bytes());
        Ok(())
    }
}

/// A string that ends with a zero byte.
pub struct CStr;

impl Codec<String> for CStr {
    fn read(&self, r: &mut Reader) -> Read<String> {
        let start = r.offset();
        let Some(length) = r.rest().iter().position(|&byte| byte == 0) else {
            refuse!("truncated", start, "no zero byte ends the string");
        };
        text(&r.take(length + 1)?[..length], start)
    }

    fn write(&self, w: &mut Writer, value: &String) -> Write {
        if value.contains('\0') {
            reject!("it holds a zero byte, which would end it early");
        }
        w.raw(value.as_bytes());
        w.raw(&[0]);
        Ok(())
    }
}

#[inline]
fn text(bytes: &[u8], start: usize) -> Read<String> {
    // The copy is aligned, which makes it quicker to check.
    String::from_utf8(bytes.to_vec()).or_else(|error| {
        let valid = error.utf8_error().valid_up_to();
        refuse!("invalid_utf8", start + valid, "it is not UTF-8")
    })
}

/// So many items, or else as many as remain.
#[inline]
fn read_items<T>(
    r: &mut Reader,
    count: Option<usize>,
    mut read: impl FnMut(&mut Reader) -> Read<T>,
) -> Read<Vec<T>> {
    let mut items = r.reserve(count.unwrap_or(0));
    while count.map_or(!r.rest().is_empty(), |count| items.len() < count) {
        items.push(read(r).map_err(|error| error.in_item(items.len()))?);
    }
    Ok(items)
}

#[inline]
fn write_items<'a, T>(items: &'a [T], mut write: impl FnMut(&'a T) -> Write) -> Write {
    for (index, item) in items.iter().enumerate() {
        write(item).map_err(|error| error.in_item(index))?;
    }
    Ok(())
}

pub struct List<C, L>(pub C, pub L);

impl<T, C: Codec<T>, L: Length> Codec<Vec<T>> for List<C, L> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<Vec<T>> {
        let count = self.1.read_fitting(r)?;
        read_items(r, count, |r| self.0.read(r))
    }

    #[inline]
    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        self.1.write_length(w, items.len())?;
        write_items(items, |item| self.0.write(w, item))
    }
}

/// A list whose items may take no bytes.
pub struct Units<C, L>(pub C, pub L);

impl<T, C: Codec<T>, L: Length> Codec<Vec<T>> for Units<C, L> {
    fn read(&self, r: &mut Reader) -> Read<Vec<T>> {
        let start = r.offset();
        let count = self.1.read_length(r)?;
        r.spend_empty_items(count.unwrap_or(0), start)?;
        read_items(r, count, |r| self.0.read(r))
    }

    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        self.1.write_length(w, items.len())?;
        w.empty_items = w.empty_items.saturating_add(items.len());
        if w.empty_items > MAX_EMPTY_ITEMS {
            reject!("more than {MAX_EMPTY_ITEMS} items take no bytes");
        }
        write_items(items, |item| self.0.write(w, item))
    }
}

/// A list that is closed by a variant, which is not among its items.
pub struct Until<C, T>(pub C, pub T);

impl<T, C: Codec<T>> Codec<Vec<T>> for Until<C, T> {
    fn read(&self, r: &mut Reader) -> Read<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let item = self.0.read(r).map_err(|error| error.in_item(items.len()))?;
            if discriminant(&item) == discriminant(&self.1) {
                return Ok(items);
            }
            items.push(item);
        }
    }

    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        write_items(items, |item| {
            if discriminant(item) == discriminant(&self.1) {
                reject!("it would end the list early; leave it out");
            }
            self.0.write(w, item)
        })?;
        self.0.write(w, &self.1)
    }
}

pub struct Array<C>(pub C);

impl<T: Copy, C: Codec<T>, const N: usize> Codec<[T; N]> for Array<C> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<[T; N]> {
        let mut items = [self.0.read(r).map_err(|error| error.in_item(0))?; N];
        for (index, item) in items.iter_mut().enumerate().skip(1) {
            *item = self.0.read(r).map_err(|error| error.in_item(index))?;
        }
        Ok(items)
    }

    #[inline]
    fn write(&self, w: &mut Writer, items: &[T; N]) -> Write {
        write_items(items, |item| self.0.write(w, item))
    }
}

/// Pairs in their order, with no key repeated.
pub struct Map<K, C, L>(pub K, pub C, pub L);

impl<Key: Clone + Eq + Hash, T, K: Codec<Key>, C: Codec<T>, L: Length> Codec<Vec<(Key, T)>>
    for Map<K, C, L>
{
    fn read(&self, r: &mut Reader) -> Read<Vec<(Key, T)>> {
        let (count, mut keys) = (self.2.read_fitting(r)?, HashSet::new());
        let mut read_key = |r: &mut Reader| {
            let (start, key) = (r.offset(), self.0.read(r)?);
            if !keys.insert(key.clone()) {
                refuse!("repeated_key", start, "the key is repeated");
            }
            Ok(key)
        };
        read_items(r, count, |r| {
            let key = read_key(r).map_err(|error| error.in_field("key"))?;
            Ok((key, self.1.read(r).map_err(|error| error.in_field("value"))?))
        })
    }

    fn write(&self, w: &mut Writer, pairs: &Vec<(Key, T)>) -> Write {
        let mut keys = HashSet::new();
        self.2.write_length(w, pairs.len())?;
        write_items(pairs, |(key, value)| {
            if !keys.insert(key) {
                reject!("its key is repeated");
            }
            self.0.write(w, key).map_err(|error| error.in_field("key"))?;
            self.1.write(w, value).map_err(|error| error.in_field("value"))
        })
    }
}

/// A flag, and then the value if there is one.
pub struct Opt<C>(pub C);

impl<T, C: Codec<T>> Codec<Option<T>> for Opt<C> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<Option<T>> {
        r.flag("invalid_flag")?.then(|| self.0.read(r)).transpose()
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &Option<T>) -> Write {
        Bool.write(w, &value.is_some())?;
        value.iter().try_for_each(|value| self.0.write(w, value))
    }
}

/// An optional that is present where bytes remain.
pub struct Trailing<C>(pub C);

impl<T, C: Codec<T>> Codec<Option<T>> for Trailing<C> {
    fn read(&self, r: &mut Reader) -> Read<Option<T>> {
        (!r.rest().is_empty()).then(|| self.0.read(r)).transpose()
    }

    fn write(&self, w: &mut Writer, value: &Option<T>) -> Write {
        value.iter().try_for_each(|value| self.0.write(w, value))
    }
}

/// How a count of bytes is stored: in an integer, as `bytes / unit + plus`.
pub struct Size<N>(pub N, pub usize, pub usize);

/// A sized part.
pub struct Framed<C, N>(pub C, pub Size<N>);

impl<T, C: Codec<T>, N: Integer> Codec<T> for Framed<C, N> {
    fn read(&self, r: &mut Reader) -> Read<T> {
        r.framed(&self.1, |r| self.0.read(r))
    }

    fn write(&self, w: &mut Writer, value: &T) -> Write {
        w.framed(&self.1, |w| self.0.write(w, value))
    }
}

/// A value, and then zeros up to a multiple of so many bytes.
pub struct Aligned<C>(pub C, pub usize);

impl<T, C: Codec<T>> Codec<T> for Aligned<C> {
    fn read(&self, r: &mut Reader) -> Read<T> {
        let (value, start) = (self.0.read(r)?, r.offset());
        let padding = r.take(start.next_multiple_of(self.1) - start)?;
        if padding.iter().any(|&byte| byte != 0) && !r.lenient {
            refuse!("invalid_padding", start, "the padding is not zero");
        }
        Ok(value)
    }

    fn write(&self, w: &mut Writer, value: &T) -> Write {
        self.0.write(w, value)?;
        w.out.resize(w.out.len().next_multiple_of(self.1), 0);
        Ok(())
    }
}

pub struct Boxed<C>(pub C);

impl<T, C: Codec<T>> Codec<Box<T>> for Boxed<C> {
    fn read(&self, r: &mut Reader) -> Read<Box<T>> {
        self.0.read(r).map(Box::new)
    }

    fn write(&self, w: &mut Writer, value: &Box<T>) -> Write {
        self.0.write(w, value)
    }
}

/// One level of a recursive type.
pub struct Nested<C>(pub C);

impl<T, C: Codec<T>> Codec<T> for Nested<C> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<T> {
        if r.depth == MAX_DEPTH {
            refuse!("too_deep", r.offset(), "nested more than {MAX_DEPTH} levels deep");
        }
        r.depth += 1;
        let value = self.0.read(r);
        r.depth -= 1;
        value
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &T) -> Write {
        if w.depth == MAX_DEPTH {
            reject!("nested more than {MAX_DEPTH} levels deep");
        }
        w.depth += 1;
        let written = self.0.write(w, value);
        w.depth -= 1;
        written
    }
}
