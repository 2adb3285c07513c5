//@ Int
/// The result of an expression, or the kind of its fault, which is raised where it is used.
///
/// As a codec it takes no bytes: it reads as itself, and a writer must agree with it.
#[derive(Clone, Copy)]
pub struct Int(Result<i128, &'static str>);

impl From<i128> for Int {
    fn from(value: i128) -> Self {
        Self(Ok(value))
    }
}

impl Integer for Int {
    type Value = i128;
    const IS_STORED: bool = false;
    const USUAL_SIZE: usize = 0;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<i128> {
        self.0.or_else(|kind| refuse!(kind, r.offset(), "its expression fails with {kind}"))
    }

    #[inline]
    fn put(&self, _: &mut Writer, value: i128) -> Write {
        match self.to_write()? {
            wanted if wanted == value => Ok(()),
            wanted => reject!("its length, size or tag is {value}, and must be {wanted}"),
        }
    }
}

impl Int {
    pub const fn of(value: i128) -> Self {
        Self(Ok(value))
    }

    fn from_primitive(value: impl Primitive) -> Self {
        Self(value.convert().ok_or("overflow"))
    }

    fn to_write(self) -> Result<i128, EncodeError> {
        self.0.or_else(|kind| reject!("its expression fails with {kind}"))
    }

    //@ Int apply
    /// Applies an operation, which gives `None` on overflow.
    #[inline]
    fn apply(self, other: impl Into<Self>, operation: impl Fn(i128, i128) -> Option<i128>) -> Self {
        Self(self.0.and_then(|a| operation(a, other.into().0?).ok_or("overflow")))
    }

    //@ Int plus
    pub fn plus(self, other: impl Into<Self>) -> Self {
        self.apply(other, i128::checked_add)
    }

    //@ Int minus
    pub fn minus(self, other: impl Into<Self>) -> Self {
        self.apply(other, i128::checked_sub)
    }

    //@ Int times
    pub fn times(self, other: impl Into<Self>) -> Self {
        self.apply(other, i128::checked_mul)
    }

    //@ Int shifted_left
    pub fn shifted_left(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| ((0..128).contains(&b) && (a << b) >> b == a).then(|| a << b))
    }

    //@ Int shifted_right
    pub fn shifted_right(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| (0..128).contains(&b).then(|| a >> b))
    }

    //@ Int bit_and
    pub fn bit_and(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some(a & b))
    }

    //@ Int bit_or
    pub fn bit_or(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some(a | b))
    }

    //@ Int equals
    pub fn equals(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a == b).into()))
    }

    //@ Int differs
    pub fn differs(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a != b).into()))
    }

    //@ Int below
    pub fn below(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a < b).into()))
    }

    //@ Int at_most
    pub fn at_most(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a <= b).into()))
    }

    //@ Int above
    pub fn above(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a > b).into()))
    }

    //@ Int at_least
    pub fn at_least(self, other: impl Into<Self>) -> Self {
        self.apply(other, |a, b| Some((a >= b).into()))
    }

    //@ Int over|modulo
    fn divisor(self) -> Self {
        self.otherwise(Self(Err("division_by_zero")))
    }

    /// Rounds down, as Python does.
    pub fn over(self, other: impl Into<Self>) -> Self {
        let floor = |a: i128, b| Some(a.checked_div(b)? - i128::from(a % b != 0 && (a ^ b) < 0));
        self.apply(other.into().divisor(), floor)
    }

    /// Has the sign of the divisor, as in Python.
    pub fn modulo(self, other: impl Into<Self>) -> Self {
        self.apply(other.into().divisor(), |a, b| match a.wrapping_rem(b) {
            rest if rest != 0 && (a ^ b) < 0 => Some(rest + b),
            rest => Some(rest),
        })
    }

    //@ Int absolute
    pub fn absolute(self) -> Self {
        self.apply(0, |a, _| a.checked_abs())
    }

    //@ Int and_also
    pub fn and_also(self, other: impl Into<Self>) -> Self {
        if self.0.is_ok_and(|a| a != 0) { other.into() } else { self }
    }

    //@ Int otherwise
    pub fn otherwise(self, other: impl Into<Self>) -> Self {
        if self.0 == Ok(0) { other.into() } else { self }
    }
    //@ Int
}

//@ Derived
/// A number that is not in the value, and whether it is a length, and so cannot be negative.
pub struct Derived<N>(pub N, pub bool);

impl<N: Integer> Codec<'_, Int> for Derived<N> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<Int> {
        let (start, number) = (self.0.start(r), self.0.get(r)?);
        if self.1 && number < N::Value::default() {
            refuse!("invalid_length", start, "the length is negative");
        }
        Ok(Int::from_primitive(number))
    }

    #[inline]
    fn write(&self, w: &mut Writer, number: &Int) -> Write {
        self.0.put_as(w, number.to_write()?)
    }
}

//@ Constant
/// A number that must have this value, and the kind of error where it has another.
pub struct Constant<N: Integer>(pub N, pub N::Value, pub &'static str);

impl<N: Integer> Codec<'_, ()> for Constant<N> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<()> {
        let (start, found, wanted) = (self.0.start(r), self.0.get(r)?, self.1);
        if found != wanted && !(r.lenient && self.2 == "unused_slot") {
            refuse!(self.2, start, "it is stored as {}, and must be {}", { found }, { wanted });
        }
        Ok(())
    }

    #[inline]
    fn write(&self, w: &mut Writer, _: &()) -> Write {
        self.0.put(w, self.1)
    }
}

//@ Literal
/// Bytes that must be these, and the kind of error where they are others.
pub struct Literal(pub &'static [u8], pub &'static str);

impl Codec<'_, ()> for Literal {
    fn read(&self, r: &mut Reader) -> Read<()> {
        if self.0.iter().zip(r.rest).any(|(a, b)| a != b) {
            refuse!(self.1, r.offset(), "the bytes must be {}", hex_encode(self.0));
        }
        r.take(self.0.len()).map(drop)
    }

    fn write(&self, w: &mut Writer, _: &()) -> Write {
        w.raw(self.0)
    }
}

//@ Checksum
pub struct Checksum<N>(pub N, pub u32);

impl<N: Integer> Codec<'_, ()> for Checksum<N> {
    fn read(&self, r: &mut Reader) -> Read<()> {
        let (start, found) = (self.0.start(r), self.0.get(r)?);
        if found.convert() != Some(self.1) {
            refuse!("wrong_checksum", start, "it is {found}, and the bytes give {}", self.1);
        }
        Ok(())
    }

    fn write(&self, w: &mut Writer, _: &()) -> Write {
        self.0.put_as(w, self.1)
    }
}

/// Continues zlib's CRC-32 over more bytes.
fn crc32(crc: u32, bytes: &[u8]) -> u32 {
    static TABLE: [u32; 256] = {
        let (mut table, mut step) = ([0; 256], 0);
        while step < 256 * 8 {
            let entry = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
            table[step / 8] = (entry >> 1) ^ ((entry & 1) * 0xEDB8_8320);
            step += 1;
        }
        table
    };
    !bytes.iter().fold(!crc, |crc, byte| TABLE[usize::from(crc as u8 ^ byte)] ^ (crc >> 8))
}

//@ Padding
/// Up to a multiple, a fill byte; and whether that counts from the file's start, or the part's.
pub struct Padding(pub Int, pub u8, pub bool);

impl Padding {
    fn size(&self, multiple: i128, offset: usize, part_start: usize) -> Option<usize> {
        let length = offset - if self.2 { 0 } else { part_start };
        (1..=65536).contains(&multiple).then(|| length.next_multiple_of(multiple as usize) - length)
    }
}

impl Codec<'_, ()> for Padding {
    fn read(&self, r: &mut Reader) -> Read<()> {
        let (start, multiple) = (r.offset(), self.0.get(r)?);
        let Some(size) = self.size(multiple, start, r.part_start) else {
            refuse!("invalid_padding", start, "the multiple {multiple} is not from 1 to 65,536");
        };
        if r.take(size)?.iter().any(|&byte| byte != self.1) && !r.lenient {
            refuse!("invalid_padding", start, "the padding's bytes are not {}", self.1);
        }
        Ok(())
    }

    fn write(&self, w: &mut Writer, _: &()) -> Write {
        let multiple = self.0.to_write()?;
        let Some(size) = self.size(multiple, w.offset(), w.part_start) else {
            reject!("the multiple {multiple} is not from 1 to 65,536");
        };
        w.out.resize(w.offset() + size, self.1);
        Ok(())
    }
}
