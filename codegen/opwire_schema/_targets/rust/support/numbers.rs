//! A codec for each number, and the fields that share one.

#![allow(dead_code)] // a schema uses only some of this

use crate::error::Located;
use crate::reader::{refuse, Read, Reader};
use crate::wire::Codec;
use crate::writer::{reject, Write, Writer};

/// The codec of an integer, which can also store a length, a version or bit fields.
pub trait Integer: Codec<Self::Value> {
    type Value: Copy;
    const MAX: u128;

    /// A negative value becomes one above `MAX`.
    fn widen(value: Self::Value) -> u128;
    fn narrow(value: u128) -> Self::Value;

    #[inline]
    fn read_count(&self, r: &mut Reader) -> Read<usize> {
        let start = r.offset();
        let count = Self::widen(self.read(r)?);
        if count > Self::MAX {
            refuse!("invalid_length", start, "the length is negative");
        }
        Ok(count.min(usize::MAX as u128) as usize)
    }

    #[inline]
    fn write_count(&self, w: &mut Writer, count: usize) -> Write {
        if count as u128 > Self::MAX {
            reject!("a length of {count} is more than its type can hold, {}", Self::MAX);
        }
        self.write(w, &Self::narrow(count as u128))
    }
}

macro_rules! integer {
    ($value:ty: $($codec:ident)+) => {$(
        impl Integer for $codec {
            type Value = $value;
            const MAX: u128 = <$value>::MAX as u128;

            #[inline]
            fn widen(value: $value) -> u128 {
                value as u128
            }

            #[inline]
            fn narrow(value: u128) -> $value {
                value as $value
            }
        }
    )+};
}

macro_rules! fixed {
    ($value:ty, $codec:ident, $from:ident, $to:ident) => {
        pub struct $codec;

        impl Codec<$value> for $codec {
            #[inline]
            fn read(&self, r: &mut Reader) -> Read<$value> {
                let mut bytes = [0; std::mem::size_of::<$value>()];
                bytes.copy_from_slice(r.take(std::mem::size_of::<$value>())?);
                Ok(<$value>::$from(bytes))
            }

            #[inline]
            fn write(&self, w: &mut Writer, value: &$value) -> Write {
                w.raw(&value.$to());
                Ok(())
            }
        }
    };
    ($($value:ty: $little:ident $big:ident),+) => {$(
        fixed!($value, $little, from_le_bytes, to_le_bytes);
        fixed!($value, $big, from_be_bytes, to_be_bytes);
    )+};
}

/// `$from` and `$to` convert between a value and the number that its LEB128 holds.
macro_rules! varint {
    ($codec:ident, $value:ty, $stored:ty, $from:expr, $to:expr) => {
        pub struct $codec;

        impl Codec<$value> for $codec {
            #[inline]
            fn read(&self, r: &mut Reader) -> Read<$value> {
                let stored = read_leb128(r, <$stored>::BITS, <$stored>::MIN != 0)?;
                Ok($from(stored as $stored))
            }

            #[inline]
            fn write(&self, w: &mut Writer, value: &$value) -> Write {
                write_leb128(w, $to(*value) as i128, <$stored>::MIN != 0);
                Ok(())
            }
        }
    };
}

/// Held as an `f32`, and rounded to the nearest even when written.
macro_rules! short_float {
    ($codec:ident, $bits:ident, $widen:ident, $narrow:ident) => {
        pub struct $codec;

        impl Codec<f32> for $codec {
            fn read(&self, r: &mut Reader) -> Read<f32> {
                $bits.read(r).map($widen)
            }

            fn write(&self, w: &mut Writer, value: &f32) -> Write {
                let bits = $narrow(*value);
                if value.is_finite() && !$widen(bits).is_finite() {
                    reject!("{value} is out of range for a float of 16 bits");
                }
                $bits.write(w, &bits)
            }
        }
    };
}

fixed!(u8: U8 U8Be, u16: U16 U16Be, u32: U32 U32Be, u64: U64 U64Be, u128: U128 U128Be);
fixed!(i8: I8 I8Be, i16: I16 I16Be, i32: I32 I32Be, i64: I64 I64Be, i128: I128 I128Be);
fixed!(f32: F32 F32Be, f64: F64 F64Be);
varint!(VarU32, u32, u32, u32::from, u32::from);
varint!(VarU64, u64, u64, u64::from, u64::from);
varint!(VarI32, i32, i32, i32::from, i32::from);
varint!(VarI64, i64, i64, i64::from, i64::from);
varint!(Zigzag32, i32, u32, |n: u32| from_zigzag(n.into()) as i32, |n: i32| to_zigzag(n.into()));
varint!(Zigzag64, i64, u64, from_zigzag, to_zigzag);
short_float!(F16, U16, from_half, to_half);
short_float!(F16Be, U16Be, from_half, to_half);
short_float!(Bf16, U16, from_bfloat, to_bfloat);
short_float!(Bf16Be, U16Be, from_bfloat, to_bfloat);
integer!(u8: U8);
integer!(u16: U16 U16Be);
integer!(u32: U32 U32Be VarU32);
integer!(u64: U64 U64Be VarU64);
integer!(u128: U128 U128Be);
integer!(i8: I8);
integer!(i16: I16 I16Be);
integer!(i32: I32 I32Be VarI32 Zigzag32);
integer!(i64: I64 I64Be VarI64 Zigzag64);
integer!(i128: I128 I128Be);

#[inline]
fn read_leb128(r: &mut Reader, bits: u32, is_signed: bool) -> Read<i128> {
    let (start, mut sum, mut before) = (r.offset(), 0, 0);
    for (shift, &byte) in (7..).step_by(7).zip(r.rest()) {
        sum |= i128::from(byte & 0x7F) << (shift - 7);
        if byte >= 0x80 && shift < bits {
            before = byte;
            continue;
        }
        if is_signed && byte & 0x40 != 0 {
            sum -= 1 << shift;
        }
        if byte >= 0x80 || (sum + (i128::from(is_signed) << (bits - 1))) >> bits != 0 {
            refuse!("invalid_varint", start, "the varint is too large for {bits} bits");
        }
        let needless = if is_signed && before & 0x40 != 0 {
            0x7F
        } else {
            0
        };
        if shift > 7 && byte == needless && !r.overlong {
            refuse!("overlong_varint", start, "the varint has more bytes than it needs");
        }
        r.take(shift as usize / 7)?;
        return Ok(sum);
    }
    refuse!("truncated", start, "the data ends inside a varint")
}

#[inline]
fn write_leb128(w: &mut Writer, mut number: i128, is_signed: bool) {
    let last = if is_signed {
        -64..64
    } else {
        0..128
    };
    while !last.contains(&number) {
        w.out.push(number as u8 | 0x80);
        number >>= 7;
    }
    w.out.push(number as u8 & 0x7F);
}

fn from_zigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

fn to_zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn from_half(half: u16) -> f32 {
    let (sign, rest) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7FFF) << 13);
    let size = match half & 0x7C00 {
        0x7C00 => rest | 0x7F80_0000,
        _ => (f32::from_bits(rest) * f32::from_bits((127 + 112) << 23)).to_bits(), // times 2^112
    };
    f32::from_bits(sign | size)
}

fn to_half(value: f32) -> u16 {
    let (sign, size) = ((value.to_bits() >> 16) & 0x8000, value.abs());
    let rest = match size {
        _ if size.is_nan() => 0x7E00,
        _ if size >= 65520.0 => 0x7C00,
        // The last place of 0.5 is that of a subnormal half, so the addition rounds.
        _ if size < 1.0 / 16384.0 => (size + 0.5).to_bits() - 0.5f32.to_bits(),
        _ => shift_to_even(size.to_bits() - (112 << 23), 13),
    };
    (sign | rest) as u16
}

fn from_bfloat(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

fn to_bfloat(value: f32) -> u16 {
    match value.to_bits() {
        bits if value.is_nan() => (bits >> 16) as u16 | 0x40,
        bits => shift_to_even(bits, 16) as u16,
    }
}

fn shift_to_even(bits: u32, shift: u32) -> u32 {
    (bits + (1 << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift
}

/// The number that a record's bit fields share.
pub struct Word(pub u128);

pub trait BitField: Copy + PartialEq + std::fmt::Display {
    /// From the `width` highest bits of a word.
    fn from_top(word: u128, width: u32) -> Self;
    fn bits(self) -> u128;
}

macro_rules! bit_field {
    ($wide:ty: $($value:ty)+) => {$(
        impl BitField for $value {
            fn from_top(word: u128, width: u32) -> Self {
                (word as $wide >> (128 - width)) as Self
            }

            fn bits(self) -> u128 {
                self as u128
            }
        }
    )+};
}

bit_field!(u128: u8 u16 u32 u64 u128);
bit_field!(i128: i8 i16 i32 i64 i128);

impl BitField for bool {
    fn from_top(word: u128, _: u32) -> Self {
        word >> 127 != 0
    }

    fn bits(self) -> u128 {
        self.into()
    }
}

impl Word {
    pub fn get<T: BitField>(&self, shift: u32, width: u32) -> T {
        T::from_top(self.0 << (128 - shift - width), width)
    }

    pub fn put<T: BitField>(&mut self, name: &str, shift: u32, width: u32, value: T) -> Write {
        self.0 |= (value.bits() & (u128::MAX >> (128 - width))) << shift;
        if self.get::<T>(shift, width) == value {
            return Ok(());
        }
        let problem = format!("{value} is out of range for {width} bits");
        Err(crate::EncodeError::new(format_args!("{problem}")).in_field(name))
    }
}
