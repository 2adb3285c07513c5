//! The bytes of a file as they are written: its head, tags and sized parts.

#![allow(dead_code)] // a schema uses only some of this

use crate::error::{EncodeError, Located};
use crate::numbers::{Integer, Word};
use crate::wire::{Codec, Size};
use std::fmt::Debug;

pub type Write = Result<(), EncodeError>;

/// Returns an `EncodeError` with a formatted problem.
macro_rules! reject {
    ($($problem:tt)+) => {
        return Err($crate::EncodeError::new(format_args!($($problem)+)))
    };
}
pub(crate) use reject;

#[derive(Default)]
pub struct Writer {
    pub out: Vec<u8>,
    pub depth: usize,
    pub empty_items: usize,
    version: u64,
}

impl Writer {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn whole<T>(mut self, codec: impl Codec<T>, value: &T) -> Result<Vec<u8>, EncodeError> {
        codec.write(&mut self, value)?;
        Ok(self.out)
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    #[inline]
    pub fn field<T>(&mut self, name: &str, codec: impl Codec<T>, value: &T) -> Write {
        codec.write(self, value).map_err(|error| error.in_field(name))
    }

    pub fn begin_version<N: Integer>(
        &mut self,
        number: N,
        version: N::Value,
        oldest: u64,
        newest: u64,
    ) -> Write {
        self.version = N::widen(version) as u64;
        if !(oldest..=newest).contains(&self.version) {
            let problem = format!("this schema writes versions {oldest} to {newest}");
            return Err(EncodeError::new(format_args!("{problem}")).in_field("(version)"));
        }
        number.write(self, &version)
    }

    #[inline]
    pub fn since(&self, version: u64) -> bool {
        self.version >= version
    }

    #[inline]
    pub fn until(&self, version: u64) -> bool {
        self.version <= version
    }

    /// Passes `value` on, unless this version lacks the variant or member of that name.
    pub fn stored<T>(&self, is_stored: bool, name: &str, value: T) -> Result<T, EncodeError> {
        if !is_stored {
            reject!("version {} has no {name}", self.version);
        }
        Ok(value)
    }

    /// A field that this version does not store, and so reads as its default.
    pub fn omit<T: PartialEq>(&self, name: &str, value: &T, default: &T) -> Write {
        if value == default {
            return Ok(());
        }
        let problem = format!("version {} does not store it", self.version);
        Err(EncodeError::new(format_args!("{problem}, so it must be the default")).in_field(name))
    }

    /// Unlike `==`, the text tells -0.0 from 0.0, and has all NaNs alike.
    pub fn omit_floats<T: Debug>(&self, name: &str, value: &T, default: &T) -> Write {
        self.omit(name, &format!("{value:?}"), &format!("{default:?}"))
    }

    pub fn bits<N: Integer>(&mut self, number: N, word: Word) -> Write {
        number.write(self, &N::narrow(word.0))
    }

    #[inline]
    pub fn variant<T>(
        &mut self,
        number: impl Codec<T>,
        tag: T,
        write: impl FnOnce(&mut Self) -> Write,
    ) -> Write {
        number.write(self, &tag)?;
        write(self)
    }

    #[inline]
    pub fn framed_variant<T>(
        &mut self,
        number: impl Codec<T>,
        tag: T,
        size: &Size<impl Integer>,
        write: impl FnOnce(&mut Self) -> Write,
    ) -> Write {
        number.write(self, &tag)?;
        self.framed(size, write)
    }

    pub fn unlisted<T>(
        &mut self,
        number: impl Codec<T>,
        tag: T,
        size: &Size<impl Integer>,
        payload: &[u8],
    ) -> Write {
        let written = self.framed_variant(number, tag, size, |w| {
            w.raw(payload);
            Ok(())
        });
        written.map_err(|error| error.in_field("payload"))
    }

    pub fn listed(&self, variant: &str) -> EncodeError {
        EncodeError::new(format_args!("it is the tag of {variant}; write that")).in_field("tag")
    }

    /// Writes a value after the count of its bytes.
    #[inline]
    pub fn framed(
        &mut self,
        size: &Size<impl Integer>,
        write: impl FnOnce(&mut Self) -> Write,
    ) -> Write {
        let (slot, Size(number, unit, plus)) = (self.out.len(), size);
        number.write_count(self, 0)?;
        let start = self.out.len();
        write(self)?;
        let end = self.out.len();
        let (units, spare) = ((end - start) / unit, (end - start) % unit);
        if spare > 0 {
            reject!("it takes {} bytes, which is no multiple of {unit}", end - start);
        }
        number.write_count(self, units + plus)?;
        let spelled = self.out.split_off(end);
        self.out.splice(slot..start, spelled);
        Ok(())
    }
}
