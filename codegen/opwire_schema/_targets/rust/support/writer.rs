/// The bytes of a file as they are written.
#[derive(Default)]
pub struct Writer {
    out: Vec<u8>,
    //@ framed|Padding
    part_start: usize,
    //@ Nested
    depth: usize,
    //@ Units
    empty_items: usize,
    //@ begin_version
    version: u64,
    //@ begin_word
    word: u128,
    //@
}

impl Writer {
    pub fn whole<'a, T>(mut self, codec: impl Codec<'a, T>, value: &T) -> Result<Vec<u8>, EncodeError> {
        codec.write(&mut self, value)?;
        Ok(self.out)
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.out.len()
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) -> Write {
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    pub fn field<'a, T>(&mut self, name: &str, codec: impl Codec<'a, T>, value: &T) -> Write {
        codec.write(self, value).map_err(|error| error.in_field(name))
    }

    //@ check
    #[inline]
    pub fn check<'a>(&mut self, name: &str, codec: impl Codec<'a, ()>) -> Write {
        self.field(name, codec, &())
    }

    //@ measure|measured
    pub fn measure<'a, T>(&self, codec: impl Codec<'a, T>, value: &T) -> Int {
        codec.measure(value)
    }

    //@ inside
    pub fn inside(&mut self, name: &str, write: impl FnOnce(&mut Self) -> Write) -> Write {
        write(self).map_err(|error| error.in_field(name))
    }

    //@ begin_version
    pub fn begin_version(&mut self, number: impl Integer, version: u64, oldest: u64, newest: u64) -> Write {
        self.version = version;
        self.inside("(version)", |w| {
            if !(oldest..=newest).contains(&version) {
                reject!("this schema writes versions {oldest} to {newest}");
            }
            number.put_as(w, version)
        })
    }

    #[inline]
    pub fn since(&self, version: u64) -> bool {
        self.version >= version
    }

    #[inline]
    pub fn until(&self, version: u64) -> bool {
        self.version <= version
    }

    //@ lacks
    /// Refuses a variant or an enum's value that this version does not store.
    pub fn lacks(&self, name: &str) -> Write {
        reject!("version {} has no {name}", self.version)
    }

    //@ stands_for_none
    pub fn stands_for_none(&self) -> Write {
        reject!("its number stands for None; write that")
    }

    //@ omit
    /// Checks a field that this version does not store, and so reads as its default.
    pub fn omit<T: PartialEq>(&mut self, name: &str, value: &T, default: &T) -> Write {
        self.inside(name, |w| match value == default {
            true => Ok(()),
            false => reject!("version {} does not store it, so it must be the default", w.version),
        })
    }

    //@ omit_floats
    /// Unlike `==`, the text tells -0.0 from 0.0, and has all NaNs alike.
    pub fn omit_floats<T: fmt::Debug>(&mut self, name: &str, value: &T, default: &T) -> Write {
        self.omit(name, &format!("{value:?}"), &format!("{default:?}"))
    }

    //@ listed
    /// Refuses an unknown variant that has the tag of a known one.
    pub fn listed(&mut self, variant: &str) -> Write {
        self.inside("tag", |_| reject!("it is the tag of {variant}; write that"))
    }

    //@ misfit
    /// Refuses an unknown variant whose tag the union's type cannot hold.
    pub fn misfit(&mut self) -> Write {
        self.inside("tag", |_| reject!("it is out of range"))
    }

    //@ payload
    /// Writes a variant's fields. In its own closure, each takes stack only while it runs.
    #[inline]
    pub fn payload(&mut self, write: impl FnOnce(&mut Self) -> Write) -> Write {
        write(self)
    }

    //@ end_word
    /// Writes the number that the last bit fields share.
    #[inline]
    pub fn end_word(&mut self, number: impl Integer) -> Write {
        let word = core::mem::take(&mut self.word);
        number.put_as(self, word)
    }

    //@ framed
    /// Writes a sized part, and then goes back to put its size in front.
    #[inline]
    pub fn framed<N: Integer>(&mut self, size: &N, write: impl FnOnce(&mut Self) -> Write) -> Write {
        let (slot, start) = (self.offset(), self.offset() + N::USUAL_SIZE);
        self.out.resize(start, 0);
        let outer = core::mem::replace(&mut self.part_start, start);
        write(self)?;
        self.part_start = outer;
        let end = self.offset();
        size.put_as(self, end - start)?;
        if self.offset() - end == N::USUAL_SIZE {
            self.out.copy_within(end.., slot);
            self.out.truncate(end);
        } else {
            let number = self.out.split_off(end);
            self.out.splice(slot..start, number);
        }
        Ok(())
    }

    //@ aside
    /// Encodes a sized part ahead of its place, because an earlier field needs its size.
    pub fn aside<'a, T>(&mut self, name: &str, codec: impl Codec<'a, T>, value: &T) -> Result<Vec<u8>, EncodeError> {
        let start = self.offset();
        let outer = core::mem::replace(&mut self.part_start, start);
        self.field(name, codec, value)?;
        self.part_start = outer;
        Ok(self.out.drain(start..).collect())
    }

    //@ crc32
    pub fn crc32(&self, crc: u32, start: usize, end: usize) -> u32 {
        crc32(crc, &self.out[start..end])
    }
    //@
}
