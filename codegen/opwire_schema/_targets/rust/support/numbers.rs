//@ Integer
/// The codec of an integer. It also serves any other integer type, checking the range.
pub trait Integer {
    type Value: Primitive;
    /// Whether the number lies in the file, and is not computed.
    const IS_STORED: bool = true;
    const USUAL_SIZE: usize = 1;

    fn get(&self, r: &mut Reader) -> Read<Self::Value>;
    fn put(&self, w: &mut Writer, value: Self::Value) -> Write;

    /// The offset of the number that is read next.
    #[inline]
    fn start(&self, r: &Reader) -> usize {
        r.offset()
    }

    #[inline]
    fn get_as<T: Primitive>(&self, r: &mut Reader) -> Read<T> {
        let (start, value) = (self.start(r), self.get(r)?);
        let Some(converted) = value.convert() else {
            refuse!("out_of_range", start, "{} is out of range for {}", { value }, type_name::<T>());
        };
        Ok(converted)
    }

    #[inline]
    fn put_as(&self, w: &mut Writer, value: impl Primitive) -> Write {
        let Some(converted) = value.convert() else {
            reject!("{} is out of range for {}", { value }, type_name::<Self::Value>());
        };
        self.put(w, converted)
    }
}

impl<T: Primitive, N: Integer> Codec<'_, T> for N {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<T> {
        self.get_as(r)
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &T) -> Write {
        self.put_as(w, *value)
    }

    //@ Integer measure|measured
    fn measure(&self, value: &T) -> Int {
        Int::from_primitive(*value)
    }
    //@ Integer
}

/// One of Rust's integer types.
pub trait Primitive: Copy + Default + PartialOrd + fmt::Display {
    fn to_bits(self) -> u128;
    fn from_bits(bits: u128) -> Self;

    #[inline]
    fn convert<T: Primitive>(self) -> Option<T> {
        let other = T::from_bits(self.to_bits());
        let has_same_sign = (other < T::default()) == (self < Self::default());
        (other.to_bits() == self.to_bits() && has_same_sign).then_some(other)
    }
}

macro_rules! primitive {
    ($($value:ty)+) => {$(
        impl Primitive for $value {
            #[inline]
            fn to_bits(self) -> u128 {
                self as u128
            }

            #[inline]
            fn from_bits(bits: u128) -> Self {
                bits as Self
            }
        }
    )+};
}

primitive!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

//@ fixed
macro_rules! fixed {
    ($codec:ident, $value:ty, $from:ident, $to:ident) => {
        pub struct $codec;

        impl Integer for $codec {
            type Value = $value;
            const USUAL_SIZE: usize = size_of::<$value>();

            #[inline]
            fn get(&self, r: &mut Reader) -> Read<$value> {
                let mut bytes = [0; Self::USUAL_SIZE];
                bytes.copy_from_slice(r.take(Self::USUAL_SIZE)?);
                Ok(<$value>::$from(bytes))
            }

            #[inline]
            fn put(&self, w: &mut Writer, value: $value) -> Write {
                w.raw(&value.$to())
            }
        }
    };
}

//@ U8
fixed!(U8, u8, from_le_bytes, to_le_bytes);
//@ U16
fixed!(U16, u16, from_le_bytes, to_le_bytes);
//@ U16Be
fixed!(U16Be, u16, from_be_bytes, to_be_bytes);
//@ U32
fixed!(U32, u32, from_le_bytes, to_le_bytes);
//@ U32Be
fixed!(U32Be, u32, from_be_bytes, to_be_bytes);
//@ U64
fixed!(U64, u64, from_le_bytes, to_le_bytes);
//@ U64Be
fixed!(U64Be, u64, from_be_bytes, to_be_bytes);
//@ U128
fixed!(U128, u128, from_le_bytes, to_le_bytes);
//@ U128Be
fixed!(U128Be, u128, from_be_bytes, to_be_bytes);
//@ I8
fixed!(I8, i8, from_le_bytes, to_le_bytes);
//@ I16
fixed!(I16, i16, from_le_bytes, to_le_bytes);
//@ I16Be
fixed!(I16Be, i16, from_be_bytes, to_be_bytes);
//@ I32
fixed!(I32, i32, from_le_bytes, to_le_bytes);
//@ I32Be
fixed!(I32Be, i32, from_be_bytes, to_be_bytes);
//@ I64
fixed!(I64, i64, from_le_bytes, to_le_bytes);
//@ I64Be
fixed!(I64Be, i64, from_be_bytes, to_be_bytes);
//@ I128
fixed!(I128, i128, from_le_bytes, to_le_bytes);
//@ I128Be
fixed!(I128Be, i128, from_be_bytes, to_be_bytes);
//@

//@ float
/// A float that is stored as the integer `$bits`. One of 16 bits is rounded to the nearest even.
macro_rules! float {
    ($codec:ident, $value:ty, $bits:ident, $from:expr, $to:expr) => {
        pub struct $codec;

        impl Codec<'_, $value> for $codec {
            #[inline]
            fn read(&self, r: &mut Reader) -> Read<$value> {
                $bits.get(r).map($from)
            }

            #[inline]
            fn write(&self, w: &mut Writer, value: &$value) -> Write {
                if $bits::USUAL_SIZE == 2 && value.is_finite() && !$from($to(*value)).is_finite() {
                    reject!("{value} is out of range for a float of 16 bits");
                }
                $bits.put(w, $to(*value))
            }
        }
    };
}

//@ F32
float!(F32, f32, U32, f32::from_bits, f32::to_bits);
//@ F64
float!(F64, f64, U64, f64::from_bits, f64::to_bits);
//@ F16
float!(F16, f32, U16, from_half, to_half);
//@ Bf16
float!(Bf16, f32, U16, from_bfloat, to_bfloat);
//@ F32Be
float!(F32Be, f32, U32Be, f32::from_bits, f32::to_bits);
//@ F64Be
float!(F64Be, f64, U64Be, f64::from_bits, f64::to_bits);
//@ F16Be
float!(F16Be, f32, U16Be, from_half, to_half);
//@ Bf16Be
float!(Bf16Be, f32, U16Be, from_bfloat, to_bfloat);
//@

//@ from_half
fn from_half(half: u16) -> f32 {
    let (sign, rest) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7FFF) << 13);
    let size = match half & 0x7C00 {
        0x7C00 => rest | 0x7F80_0000,
        _ => (f32::from_bits(rest) * f32::from_bits((127 + 112) << 23)).to_bits(), // times 2^112
    };
    f32::from_bits(sign | size)
}

fn to_half(value: f32) -> u16 {
    let (sign, bits) = ((value.to_bits() >> 16) & 0x8000, value.to_bits() & 0x7FFF_FFFF);
    let rest = match f32::from_bits(bits) {
        size if size.is_nan() => 0x7C00 | nan_fraction(bits, 13),
        65520.0.. => 0x7C00,
        // The last place of 0.5 is that of a subnormal half, so the addition rounds.
        size if size < 1.0 / 16384.0 => (size + 0.5).to_bits() - 0.5f32.to_bits(),
        _ => shift_to_even(bits - (112 << 23), 13),
    };
    (sign | rest) as u16
}

//@ from_bfloat
fn from_bfloat(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

fn to_bfloat(value: f32) -> u16 {
    match value.to_bits() {
        bits if value.is_nan() => ((bits >> 16) | nan_fraction(bits, 16)) as u16,
        bits => shift_to_even(bits, 16) as u16,
    }
}

//@ shift_to_even
fn shift_to_even(bits: u32, shift: u32) -> u32 {
    (bits + (1 << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift
}

/// The highest bits of a NaN's fraction, or else the quiet bit.
fn nan_fraction(bits: u32, shift: u32) -> u32 {
    match (bits & 0x7F_FFFF) >> shift {
        0 => 0x40_0000 >> shift,
        fraction => fraction,
    }
}

//@ Boolean
pub struct Boolean<N>(pub N);

impl<N: Integer> Codec<'_, bool> for Boolean<N> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<bool> {
        read_flag(r, &self.0, "invalid_bool")
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &bool) -> Write {
        self.0.put_as(w, u8::from(*value))
    }

    //@ Boolean measure|measured
    fn measure(&self, value: &bool) -> Int {
        Int::of((*value).into())
    }
    //@ Boolean
}

//@ read_flag
#[inline]
fn read_flag(r: &mut Reader, number: &impl Integer, kind: &'static str) -> Read<bool> {
    let (start, flag) = (number.start(r), number.get(r)?.to_bits());
    if flag > 1 && !r.lenient {
        refuse!(kind, start, "{} is neither 0 nor 1", { flag });
    }
    Ok(flag != 0)
}

//@ Bits
/// An unsigned bit field of the present word: its lowest bit, and its width.
pub struct Bits(pub u32, pub u32);

impl Integer for Bits {
    type Value = u128;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<u128> {
        Ok((r.word >> self.0) & (u128::MAX >> (128 - self.1)))
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: u128) -> Write {
        if value >> (self.1 - 1) > 1 {
            reject!("{} is out of range for {} bits", { value }, { self.1 });
        }
        w.word |= value << self.0;
        Ok(())
    }

    fn start(&self, r: &Reader) -> usize {
        r.word_start
    }
}

//@ SignedBits
pub struct SignedBits(pub u32, pub u32);

impl Integer for SignedBits {
    type Value = i128;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<i128> {
        Ok(((r.word << (128 - self.0 - self.1)) as i128) >> (128 - self.1))
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: i128) -> Write {
        if !matches!(value >> (self.1 - 1), 0 | -1) {
            reject!("{} is out of range for {} bits", { value }, { self.1 });
        }
        w.word |= ((value as u128) & (u128::MAX >> (128 - self.1))) << self.0;
        Ok(())
    }

    fn start(&self, r: &Reader) -> usize {
        r.word_start
    }
}

//@ Peek
/// A tag among the bits of a word, which its variant then reads or writes as a whole.
pub struct Peek<W, N>(pub W, pub N);

impl<W: Integer, N: Integer> Integer for Peek<W, N> {
    type Value = N::Value;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<N::Value> {
        let rest = r.rest;
        (r.word_start, r.word) = (r.offset(), self.0.get_as(r)?);
        r.rest = rest;
        self.1.get(r)
    }

    fn put(&self, _: &mut Writer, _: N::Value) -> Write {
        Ok(())
    }
}

//@ Scaled
/// An integer that is stored as `value / unit + plus`. The least and greatest values follow those.
pub struct Scaled<N>(pub N, pub i128, pub i128, pub i128, pub i128);

impl<N: Integer> Integer for Scaled<N> {
    type Value = i128;
    const USUAL_SIZE: usize = N::USUAL_SIZE;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<i128> {
        let (start, &Self(ref stored, unit, plus, least, most)) = (self.start(r), self);
        let value = (stored.get_as::<i128>(r)? - plus).saturating_mul(unit);
        if !(least..=most).contains(&value) {
            refuse!("out_of_range", start, "the number is not from {least} to {most}");
        }
        Ok(value)
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: i128) -> Write {
        let &Self(ref stored, unit, plus, least, most) = self;
        if !(least..=most).contains(&value) || value % unit != 0 {
            reject!("{value} is not from {least} to {most}, in steps of {unit}");
        }
        stored.put_as(w, value / unit + plus)
    }

    fn start(&self, r: &Reader) -> usize {
        self.0.start(r)
    }
}

//@ Zigzag
/// A signed integer that is stored in the order 0, -1, 1, -2.
pub struct Zigzag<N>(pub N);

impl<N: Integer> Integer for Zigzag<N> {
    type Value = i64;
    const USUAL_SIZE: usize = N::USUAL_SIZE;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<i64> {
        self.0.get_as(r).map(|n: u64| ((n >> 1) as i64) ^ -((n & 1) as i64))
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: i64) -> Write {
        self.0.put_as(w, ((value << 1) ^ (value >> 63)) as u64)
    }

    fn start(&self, r: &Reader) -> usize {
        self.0.start(r)
    }
}
