/// One way to store a `T`, which may borrow from input that lives for `'a`.
pub trait Codec<'a, T> {
    fn read(&self, r: &mut Reader<'a>) -> Read<T>;
    fn write(&self, w: &mut Writer, value: &T) -> Write;

    //@ measure|measured
    /// What an expression reads of a value: its number, its length or its tag.
    fn measure(&self, _: &T) -> Int {
        Int::of(0)
    }
    //@
}

//@ Own
/// A record, as the schema lays it out.
pub struct Own;

//@
/// The bytes of a file as they are read.
#[derive(Default)]
pub struct Reader<'a> {
    /// The file, up to the end of the innermost sized part.
    data: &'a [u8],
    /// What is left of that.
    rest: &'a [u8],
    pub lenient: bool,
    overlong: bool,
    /// The bytes that lists may still reserve ahead of their items, whose counts may be false.
    budget: usize,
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
    word_start: usize,
    //@
}

impl<'a> Reader<'a> {
    pub fn new(data: &'a [u8], lenient: bool, overlong: bool) -> Self {
        let (overlong, budget) = (overlong || lenient, data.len().saturating_mul(32));
        Self { data, rest: data, lenient, overlong, budget, ..Self::default() }
    }

    pub fn whole<T>(mut self, codec: impl Codec<'a, T>) -> Read<T> {
        let value = codec.read(&mut self)?;
        self.expect_end()?;
        Ok(value)
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.data.len() - self.rest.len()
    }

    #[inline]
    fn take(&mut self, size: usize) -> Read<&'a [u8]> {
        let Some((taken, rest)) = self.rest.split_at_checked(size) else {
            return self.truncated(size, self.offset());
        };
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    fn truncated<T>(&self, size: usize, start: usize) -> Read<T> {
        refuse!("truncated", start, "needs {} bytes, {} remain", { size }, self.rest.len())
    }

    fn expect_end(&self) -> Read<()> {
        match self.rest.len() {
            0 => Ok(()),
            extra => refuse!("trailing_bytes", self.offset(), "{extra} bytes follow the value"),
        }
    }

    #[inline]
    pub fn field<T>(&mut self, name: &str, codec: impl Codec<'a, T>) -> Read<T> {
        codec.read(self).map_err(|error| error.in_field(name))
    }

    //@ check
    #[inline]
    pub fn check(&mut self, name: &str, codec: impl Codec<'a, ()>) -> Read<()> {
        self.field(name, codec)
    }

    //@ measured
    /// Reads a field that later expressions read as `variable`.
    pub fn measured<T>(&mut self, name: &str, codec: impl Codec<'a, T>, variable: &mut Int) -> Read<T> {
        let value = codec.read(self).map_err(|error| error.in_field(name))?;
        *variable = codec.measure(&value);
        Ok(value)
    }

    //@ inside
    pub fn inside<T>(&mut self, name: &str, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        read(self).map_err(|error| error.in_field(name))
    }

    //@ begin_version
    pub fn begin_version(&mut self, number: impl Integer, oldest: u64, newest: u64) -> Read<()> {
        self.inside("(version)", |r| {
            let (start, version) = (r.offset(), number.get_as(r)?);
            r.version = version;
            let (kind, advice) = match version {
                _ if version > newest => ("newer_version", "update this program"),
                _ if version < oldest => ("older_version", "migrate the file"),
                _ => return Ok(()),
            };
            refuse!(kind, start, "version {version} is not from {oldest} to {newest}; {advice}")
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

    //@ begin_word
    /// Reads the number that the next bit fields share. They use the bits of `mask`.
    #[inline]
    pub fn begin_word(&mut self, number: impl Integer, mask: u128) -> Read<()> {
        (self.word_start, self.word) = (self.offset(), number.get_as(self)?);
        if self.word & !mask != 0 && !self.lenient {
            refuse!("unused_bits", self.word_start, "its unused bits are not zero");
        }
        Ok(())
    }

    //@ framed
    /// Reads a value that fills a sized part.
    #[inline]
    pub fn framed<T>(&mut self, size: &impl Length, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        let part = size.take(self)?;
        let outer = (self.data, self.rest, self.part_start);
        (self.data, self.rest) = (&self.data[..self.offset()], part);
        self.part_start = self.offset();
        let value = read(self)?;
        self.expect_end()?;
        (self.data, self.rest, self.part_start) = outer;
        Ok(value)
    }

    //@ take_rest
    pub fn take_rest(&mut self) -> &'a [u8] {
        core::mem::take(&mut self.rest)
    }

    //@ crc32
    pub fn crc32(&self, crc: u32, start: usize, end: usize) -> u32 {
        crc32(crc, &self.data[start..end])
    }
    //@
}
