//@ take_groups
/// Takes the bytes of a varint of so many `bits`, whose last byte has the top bit `stop`.
#[inline]
fn take_groups<'a>(r: &mut Reader<'a>, bits: u32, stop: u8) -> Read<&'a [u8]> {
    let most = bits.div_ceil(7) as usize;
    match r.rest.iter().take(most).position(|byte| byte >> 7 == stop) {
        Some(last) => r.take(last + 1),
        None if r.rest.len() < most => refuse!("truncated", r.offset(), "the data ends inside a varint"),
        None => refuse!("invalid_varint", r.offset(), "the varint is too long"),
    }
}

/// Joins groups of seven bits, the highest first.
#[inline]
fn join_groups<'a>(groups: impl Iterator<Item = &'a u8>) -> i128 {
    groups.fold(0, |sum, byte| (sum << 7) | i128::from(byte & 0x7F))
}

/// Writes the groups of seven bits that have these indices, where 0 is the lowest.
#[inline]
fn put_groups(w: &mut Writer, value: i128, indices: impl Iterator<Item = u32>, stop: u8) -> Write {
    w.out.extend(indices.map(|index| ((value >> (7 * index)) as u8 & 0x7F) | ((stop ^ 1) << 7)));
    let last = w.offset() - 1;
    w.out[last] ^= 0x80;
    Ok(())
}

//@ count_groups
/// The groups of seven bits that a value needs, or an error if it needs more than `bits`.
#[inline]
fn count_groups(value: i128, is_signed: bool, bits: u32) -> Result<u32, EncodeError> {
    let needed = 128 - (value ^ (value >> 127)).leading_zeros() + u32::from(is_signed);
    if needed > bits {
        reject!("{} is out of range for a varint of {} bits", { value }, { bits });
    }
    Ok(needed.div_ceil(7).max(1))
}

//@ check_varint
/// Checks that the last `size` bytes, which hold a varint, are the fewest that it `needs`.
#[inline]
fn check_varint(r: &Reader, size: usize, needs: Option<u32>) -> Read<()> {
    match needs {
        None => refuse!("invalid_varint", r.offset() - size, "the varint is out of range"),
        Some(needs) if needs as usize == size || r.overlong => Ok(()),
        _ => refuse!("overlong_varint", r.offset() - size, "the varint has more bytes than it needs"),
    }
}

//@ VarU
/// Unsigned LEB128 of so many bits, and the top bit of its last byte.
pub struct VarU(pub u32, pub u8);

impl Integer for VarU {
    type Value = u64;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<u64> {
        let groups = take_groups(r, self.0, self.1)?;
        let value = join_groups(groups.iter().rev());
        if groups.len() > 1 {
            check_varint(r, groups.len(), count_groups(value, false, self.0).ok())?;
        }
        Ok(value as u64)
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: u64) -> Write {
        put_groups(w, value.into(), 0..count_groups(value.into(), false, self.0)?, self.1)
    }
}

//@ VarI
/// Signed LEB128 of so many bits, and the top bit of its last byte.
pub struct VarI(pub u32, pub u8);

impl Integer for VarI {
    type Value = i64;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<i64> {
        let groups = take_groups(r, self.0, self.1)?;
        let spare = 128 - 7 * groups.len();
        let value = (join_groups(groups.iter().rev()) << spare) >> spare;
        check_varint(r, groups.len(), count_groups(value, true, self.0).ok())?;
        Ok(value as i64)
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: i64) -> Write {
        put_groups(w, value.into(), 0..count_groups(value.into(), true, self.0)?, self.1)
    }
}

//@ Vlq
/// A varint of so many bits with its highest group first, and the top bit of its last byte.
pub struct Vlq(pub u32, pub u8);

impl Integer for Vlq {
    type Value = u64;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<u64> {
        let groups = take_groups(r, self.0, self.1)?;
        let value = join_groups(groups.iter());
        check_varint(r, groups.len(), count_groups(value, false, self.0).ok())?;
        Ok(value as u64)
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: u64) -> Write {
        put_groups(w, value.into(), (0..count_groups(value.into(), false, self.0)?).rev(), self.1)
    }
}

//@ Prefix
/// A varint whose first byte's trailing zeros count the bytes that follow.
pub struct Prefix;

impl Prefix {
    fn size_of(value: u64) -> u32 {
        (64 - value.leading_zeros()).div_ceil(7).clamp(1, 9)
    }
}

impl Integer for Prefix {
    type Value = u64;

    #[inline]
    fn get(&self, r: &mut Reader) -> Read<u64> {
        let size = r.rest.first().map_or(0, |first| first.trailing_zeros() as usize) + 1;
        let mut bytes = [0; 16];
        bytes[..size].copy_from_slice(r.take(size)?);
        let value = (u128::from_le_bytes(bytes) >> size.min(8)) as u64;
        check_varint(r, size, Some(Self::size_of(value)))?;
        Ok(value)
    }

    #[inline]
    fn put(&self, w: &mut Writer, value: u64) -> Write {
        let size = Self::size_of(value) as usize;
        let stored = (u128::from(value) << size.min(8)) | ((1 << (size - 1)) & 0xFF);
        w.raw(&stored.to_le_bytes()[..size])
    }
}

//@ Escaped
/// An escape number, the bytes of the integer that it announces, and whether that is big-endian.
pub struct Escape(pub u128, pub usize, pub bool);

impl Escape {
    fn load(&self, bytes: &[u8]) -> u128 {
        let byte = |index: usize| bytes[if self.2 { index } else { self.1 - 1 - index }];
        (0..self.1).fold(0, |sum, index| (sum << 8) | u128::from(byte(index)))
    }

    fn store(&self, w: &mut Writer, value: u128) -> Write {
        match self.2 {
            true => w.raw(&value.to_be_bytes()[16 - self.1..]),
            false => w.raw(&value.to_le_bytes()[..self.1]),
        }
    }
}

/// The least escape with the type of the first number, and each escape, the narrowest first.
pub struct Escaped<const N: usize>(pub Escape, pub [Escape; N]);

impl<const N: usize> Escaped<N> {
    fn narrowest(&self, value: u128) -> Option<&Escape> {
        self.1.iter().find(|escape| value >> (8 * escape.1 - 1) <= 1)
    }
}

impl<const N: usize> Integer for Escaped<N> {
    type Value = u128;

    fn get(&self, r: &mut Reader) -> Read<u128> {
        let (start, first) = (r.offset(), self.0.load(r.take(self.0.1)?));
        if first < self.0.0 {
            return Ok(first);
        }
        let Some(escape) = self.1.iter().find(|escape| escape.0 == first) else {
            refuse!("invalid_varint", start, "{first} is no escape");
        };
        let value = escape.load(r.take(escape.1).or_else(|_| r.truncated(escape.1, start))?);
        let is_shortest = value >= self.0.0 && self.narrowest(value).is_some_and(|e| e.0 == first);
        if !is_shortest && !r.overlong {
            refuse!("overlong_varint", start, "the number has more bytes than it needs");
        }
        Ok(value)
    }

    fn put(&self, w: &mut Writer, value: u128) -> Write {
        match self.narrowest(value) {
            _ if value < self.0.0 => self.0.store(w, value),
            Some(escape) => self.0.store(w, escape.0).and_then(|()| escape.store(w, value)),
            None => reject!("{value} is out of range for its widest type"),
        }
    }
}
