//@ Length
/// Where a run of bytes or a list ends: after an integer's count, or with the `Rest`.
pub trait Length {
    fn read_length(&self, r: &mut Reader) -> Read<Option<usize>>;
    fn write_length(&self, w: &mut Writer, length: usize) -> Write;

    /// Reads a count of items, each of which takes a byte for every `most` that it counts as.
    fn read_count(&self, r: &mut Reader, most: usize) -> Read<Option<usize>>;

    /// Reads a count of bytes, and takes them.
    fn take<'a>(&self, r: &mut Reader<'a>) -> Read<&'a [u8]>;
}

impl<N: Integer> Length for N {
    #[inline]
    fn read_length(&self, r: &mut Reader) -> Read<Option<usize>> {
        let (start, length) = (self.start(r), self.get(r)?);
        if length < N::Value::default() {
            refuse!("invalid_length", start, "the length is negative");
        }
        Ok(Some(length.convert().unwrap_or(usize::MAX)))
    }

    #[inline]
    fn write_length(&self, w: &mut Writer, length: usize) -> Write {
        self.put_as(w, length)
    }

    #[inline]
    fn read_count(&self, r: &mut Reader, most: usize) -> Read<Option<usize>> {
        match (self.start(r), self.read_length(r)?) {
            (start, Some(count)) if N::IS_STORED && count.div_ceil(most) > r.rest.len() => {
                r.truncated(count.div_ceil(most), start)
            }
            (_, count) => Ok(count),
        }
    }

    #[inline]
    fn take<'a>(&self, r: &mut Reader<'a>) -> Read<&'a [u8]> {
        match (self.start(r), self.read_length(r)?.unwrap_or(0)) {
            (start, size) if size > r.rest.len() => r.truncated(size, start),
            (_, size) => r.take(size),
        }
    }
}

//@ Rest
/// Up to the end of the innermost sized part, or of the file.
pub struct Rest;

//@ Rest Length
impl Length for Rest {
    fn read_length(&self, _: &mut Reader) -> Read<Option<usize>> {
        Ok(None)
    }

    fn write_length(&self, _: &mut Writer, _: usize) -> Write {
        Ok(())
    }

    fn read_count(&self, _: &mut Reader, _: usize) -> Read<Option<usize>> {
        Ok(None)
    }

    fn take<'a>(&self, r: &mut Reader<'a>) -> Read<&'a [u8]> {
        Ok(r.take_rest())
    }
}

//@ Blob
/// Bytes, as a `Vec` or as a view.
pub struct Blob<L>(pub L);

impl<'a, T: From<&'a [u8]> + AsRef<[u8]>, L: Length> Codec<'a, T> for Blob<L> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        self.0.take(r).map(T::from)
    }

    #[inline]
    fn write(&self, w: &mut Writer, bytes: &T) -> Write {
        self.0.write_length(w, bytes.as_ref().len())?;
        w.raw(bytes.as_ref())
    }

    //@ Blob measure|measured
    fn measure(&self, bytes: &T) -> Int {
        Int::from_primitive(bytes.as_ref().len())
    }
    //@ Blob
}

//@ Utf8
/// A `String`, or a view.
pub trait Utf8<'a>: AsRef<str> + Sized {
    fn from_utf8(bytes: &'a [u8]) -> Result<Self, core::str::Utf8Error>;

    /// Converts bytes that lie at `start`.
    #[inline]
    fn decode(bytes: &'a [u8], start: usize) -> Read<Self> {
        Self::from_utf8(bytes)
            .or_else(|error| refuse!("invalid_utf8", start + error.valid_up_to(), "it is not UTF-8"))
    }
}

impl Utf8<'_> for String {
    #[inline]
    fn from_utf8(bytes: &[u8]) -> Result<Self, core::str::Utf8Error> {
        // The copy is aligned, which makes it quicker to check.
        String::from_utf8(bytes.to_vec()).map_err(|error| error.utf8_error())
    }
}

impl<'a> Utf8<'a> for &'a str {
    #[inline]
    fn from_utf8(bytes: &'a [u8]) -> Result<Self, core::str::Utf8Error> {
        core::str::from_utf8(bytes)
    }
}

//@ Text
pub struct Text<L>(pub L);

impl<'a, T: Utf8<'a>, L: Length> Codec<'a, T> for Text<L> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let bytes = self.0.take(r)?;
        T::decode(bytes, r.offset() - bytes.len())
    }

    #[inline]
    fn write(&self, w: &mut Writer, text: &T) -> Write {
        self.0.write_length(w, text.as_ref().len())?;
        w.raw(text.as_ref().as_bytes())
    }

    //@ Text measure|measured
    fn measure(&self, text: &T) -> Int {
        Int::from_primitive(text.as_ref().len())
    }
    //@ Text
}

//@ Terminated
/// A string that ends with this byte.
pub struct Terminated(pub u8);

impl<'a, T: Utf8<'a>> Codec<'a, T> for Terminated {
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let start = r.offset();
        let Some(length) = r.rest.iter().position(|&byte| byte == self.0) else {
            refuse!("truncated", start, "no byte {:#04x} ends it", self.0);
        };
        T::decode(&r.take(length + 1)?[..length], start)
    }

    fn write(&self, w: &mut Writer, text: &T) -> Write {
        if text.as_ref().as_bytes().contains(&self.0) {
            reject!("it holds the byte {:#04x}, which would end it early", self.0);
        }
        w.raw(text.as_ref().as_bytes())?;
        w.raw(&[self.0])
    }

    //@ Terminated measure|measured
    fn measure(&self, text: &T) -> Int {
        Int::from_primitive(text.as_ref().len())
    }
    //@ Terminated
}

//@ TerminatedBlob
/// Bytes that end with this byte.
pub struct TerminatedBlob(pub u8);

impl<'a, T: From<&'a [u8]> + AsRef<[u8]>> Codec<'a, T> for TerminatedBlob {
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let Some(length) = r.rest.iter().position(|&byte| byte == self.0) else {
            refuse!("truncated", r.offset(), "no byte {:#04x} ends it", self.0);
        };
        Ok(T::from(&r.take(length + 1)?[..length]))
    }

    fn write(&self, w: &mut Writer, bytes: &T) -> Write {
        if bytes.as_ref().contains(&self.0) {
            reject!("it holds the byte {:#04x}, which would end it early", self.0);
        }
        w.raw(bytes.as_ref())?;
        w.raw(&[self.0])
    }

    //@ TerminatedBlob measure|measured
    fn measure(&self, bytes: &T) -> Int {
        Int::from_primitive(bytes.as_ref().len())
    }
    //@ TerminatedBlob
}

//@ Filled
/// A string that zeros fill up to so many bytes.
pub struct Filled(pub usize);

impl<'a, T: Utf8<'a>> Codec<'a, T> for Filled {
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let (start, bytes) = (r.offset(), r.take(self.0)?);
        T::decode(&bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)], start)
    }

    fn write(&self, w: &mut Writer, text: &T) -> Write {
        let (end, text) = (w.offset() + self.0, text.as_ref());
        if text.len() > self.0 || text.ends_with('\0') {
            reject!("it must have at most {} bytes, and cannot end in a zero byte", self.0);
        }
        w.raw(text.as_bytes())?;
        w.out.resize(end, 0);
        Ok(())
    }

    //@ Filled measure|measured
    fn measure(&self, text: &T) -> Int {
        Int::from_primitive(text.as_ref().len())
    }
    //@ Filled
}

//@ read_items
/// Reads so many items, or else as many as remain.
#[inline]
fn read_items<'a, T>(
    r: &mut Reader<'a>,
    count: Option<usize>,
    mut read: impl FnMut(&mut Reader<'a>) -> Read<T>,
) -> Read<Vec<T>> {
    let size = size_of::<T>().max(1);
    let room = count.unwrap_or(0).min(r.rest.len()).min(r.budget / size);
    r.budget -= room * size;
    let mut items = Vec::with_capacity(room);
    while count.map_or(!r.rest.is_empty(), |count| items.len() < count) {
        items.push(read(r).map_err(|error| error.in_item(items.len()))?);
    }
    Ok(items)
}

//@ write_items
#[inline]
fn write_items<'a, T>(items: &'a [T], mut write: impl FnMut(&'a T) -> Write) -> Write {
    for (index, item) in items.iter().enumerate() {
        write(item).map_err(|error| error.in_item(index))?;
    }
    Ok(())
}

//@ List
pub struct List<C, L>(pub C, pub L);

impl<'a, T, C: Codec<'a, T>, L: Length> Codec<'a, Vec<T>> for List<C, L> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<Vec<T>> {
        let count = self.1.read_count(r, 1)?;
        read_items(r, count, |r| self.0.read(r))
    }

    #[inline]
    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        self.1.write_length(w, items.len())?;
        write_items(items, |item| self.0.write(w, item))
    }

    //@ List measure|measured
    fn measure(&self, items: &Vec<T>) -> Int {
        Int::from_primitive(items.len())
    }
    //@ List
}

//@ Remaining
/// A list of as many items as remain.
pub use List as Remaining;

//@ Units
/// A list whose items may take no bytes, so that the size of the data cannot bound them.
pub struct Units<C, L>(pub C, pub L);

const MAX_EMPTY_ITEMS: usize = 1_000_000;

impl<'a, T, C: Codec<'a, T>, L: Length> Codec<'a, Vec<T>> for Units<C, L> {
    fn read(&self, r: &mut Reader<'a>) -> Read<Vec<T>> {
        let (start, count) = (r.offset(), self.1.read_length(r)?);
        r.empty_items = r.empty_items.saturating_add(count.unwrap_or(0));
        if r.empty_items > MAX_EMPTY_ITEMS {
            refuse!("too_many_items", start, "more than {MAX_EMPTY_ITEMS} items take no bytes");
        }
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

    //@ Units measure|measured
    fn measure(&self, items: &Vec<T>) -> Int {
        Int::from_primitive(items.len())
    }
    //@ Units
}

//@ Weighted
/// A list of variants, each of which takes some places in its count: at most so many.
pub struct Weighted<C, L>(pub C, pub L, pub usize);

impl<'a, T: Variants<'a>, C: Codec<'a, T>, L: Length> Codec<'a, Vec<T>> for Weighted<C, L> {
    fn read(&self, r: &mut Reader<'a>) -> Read<Vec<T>> {
        let (mut left, mut items) = (self.1.read_count(r, self.2)?.unwrap_or(0), Vec::new());
        while left > 0 {
            let item = self.0.read(r).map_err(|error| error.in_item(items.len()))?;
            if item.takes() > left {
                refuse!("invalid_length", r.offset(), "its last item passes the count");
            }
            left -= item.takes();
            items.push(item);
        }
        Ok(items)
    }

    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        self.1.write_length(w, items.iter().map(T::takes).sum())?;
        write_items(items, |item| self.0.write(w, item))
    }

    //@ Weighted measure|measured
    fn measure(&self, items: &Vec<T>) -> Int {
        Int::from_primitive(items.iter().map(T::takes).sum::<usize>())
    }
    //@ Weighted
}

//@ Until
/// A list that is closed by a variant, which is not among its items.
pub struct Until<C, T>(pub C, pub T);

impl<'a, T, C: Codec<'a, T>> Codec<'a, Vec<T>> for Until<C, T> {
    fn read(&self, r: &mut Reader<'a>) -> Read<Vec<T>> {
        let mut items = Vec::new();
        loop {
            let item = self.0.read(r).map_err(|error| error.in_item(items.len()))?;
            if core::mem::discriminant(&item) == core::mem::discriminant(&self.1) {
                return Ok(items);
            }
            items.push(item);
        }
    }

    fn write(&self, w: &mut Writer, items: &Vec<T>) -> Write {
        write_items(items, |item| {
            if core::mem::discriminant(item) == core::mem::discriminant(&self.1) {
                reject!("it would end the list early; leave it out");
            }
            self.0.write(w, item)
        })?;
        self.0.write(w, &self.1)
    }

    //@ Until measure|measured
    fn measure(&self, items: &Vec<T>) -> Int {
        Int::from_primitive(items.len())
    }
    //@ Until
}

//@ Array
pub struct Array<C>(pub C, pub usize);

impl<'a, T: Clone, C: Codec<'a, T>, const N: usize> Codec<'a, [T; N]> for Array<C> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<[T; N]> {
        let first = self.0.read(r).map_err(|error| error.in_item(0))?;
        let mut items = core::array::from_fn(|_| first.clone());
        for (index, item) in items.iter_mut().enumerate().skip(1) {
            *item = self.0.read(r).map_err(|error| error.in_item(index))?;
        }
        Ok(items)
    }

    #[inline]
    fn write(&self, w: &mut Writer, items: &[T; N]) -> Write {
        write_items(items, |item| self.0.write(w, item))
    }

    //@ Array measure|measured
    fn measure(&self, _: &[T; N]) -> Int {
        Int::from_primitive(N)
    }
    //@ Array
}

//@ Map
/// Pairs in their order, with no key repeated.
pub struct Map<K, C, L>(pub K, pub C, pub L);

impl<'a, Key, T, K, C, L> Codec<'a, Vec<(Key, T)>> for Map<K, C, L>
where
    Key: Clone + Ord,
    K: Codec<'a, Key>,
    C: Codec<'a, T>,
    L: Length,
{
    fn read(&self, r: &mut Reader<'a>) -> Read<Vec<(Key, T)>> {
        let (count, mut keys) = (self.2.read_count(r, 1)?, alloc::collections::BTreeSet::new());
        let mut read_key = |r: &mut Reader<'a>| {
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
        let mut keys = alloc::collections::BTreeSet::new();
        self.2.write_length(w, pairs.len())?;
        write_items(pairs, |(key, value)| {
            if !keys.insert(key) {
                reject!("its key is repeated");
            }
            self.0.write(w, key).map_err(|error| error.in_field("key"))?;
            self.1.write(w, value).map_err(|error| error.in_field("value"))
        })
    }

    //@ Map measure|measured
    fn measure(&self, pairs: &Vec<(Key, T)>) -> Int {
        Int::from_primitive(pairs.len())
    }
    //@ Map
}

//@ Maybe
/// An optional, and what says whether it is present.
pub struct Maybe<C, P>(pub C, pub P);

pub trait Presence {
    fn read_presence(&self, r: &mut Reader) -> Read<bool>;
    fn write_presence(&self, w: &mut Writer, is_present: bool) -> Write;
}

impl<'a, T, C: Codec<'a, T>, P: Presence> Codec<'a, Option<T>> for Maybe<C, P> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<Option<T>> {
        self.1.read_presence(r)?.then(|| self.0.read(r)).transpose()
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &Option<T>) -> Write {
        self.1.write_presence(w, value.is_some())?;
        value.iter().try_for_each(|value| self.0.write(w, value))
    }

    //@ Maybe measure|measured
    fn measure(&self, value: &Option<T>) -> Int {
        value.as_ref().map_or(Int::of(0), |value| self.0.measure(value))
    }
    //@ Maybe
}

//@ Flag
pub struct Flag;

impl Presence for Flag {
    #[inline]
    fn read_presence(&self, r: &mut Reader) -> Read<bool> {
        read_flag(r, &U8, "invalid_flag")
    }

    #[inline]
    fn write_presence(&self, w: &mut Writer, is_present: bool) -> Write {
        U8.put(w, is_present.into())
    }
}

//@ Marker
/// Bytes that stand for an absent value, and with which no present one starts.
pub struct Marker(pub &'static [u8]);

impl Presence for Marker {
    fn read_presence(&self, r: &mut Reader) -> Read<bool> {
        Ok(r.rest.strip_prefix(self.0).map(|rest| r.rest = rest).is_none())
    }

    fn write_presence(&self, w: &mut Writer, is_present: bool) -> Write {
        w.raw(if is_present { &[] } else { self.0 })
    }
}

//@ Maybe Rest
impl Presence for Rest {
    fn read_presence(&self, r: &mut Reader) -> Read<bool> {
        Ok(!r.rest.is_empty())
    }

    fn write_presence(&self, _: &mut Writer, _: bool) -> Write {
        Ok(())
    }
}

//@ Maybe Int
impl Presence for Int {
    fn read_presence(&self, r: &mut Reader) -> Read<bool> {
        Ok(self.get(r)? != 0)
    }

    fn write_presence(&self, _: &mut Writer, is_present: bool) -> Write {
        if (self.to_write()? != 0) != is_present {
            reject!("its condition is {}, so it must be {}", !is_present, if is_present { "None" } else { "Some" });
        }
        Ok(())
    }
}

//@ Frame
/// A sized part.
pub struct Frame<C, N>(pub C, pub N);

impl<'a, T, C: Codec<'a, T>, N: Integer> Codec<'a, T> for Frame<C, N> {
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        r.framed(&self.1, |r| self.0.read(r))
    }

    fn write(&self, w: &mut Writer, value: &T) -> Write {
        w.framed(&self.1, |w| self.0.write(w, value))
    }

    //@ Frame measure|measured
    fn measure(&self, value: &T) -> Int {
        self.0.measure(value)
    }
    //@ Frame
}

//@ Copied
/// Writes the bytes that a value was encoded to earlier.
pub struct Copied<'b>(pub &'b [u8]);

impl<T> Codec<'_, T> for Copied<'_> {
    fn read(&self, _: &mut Reader) -> Read<T> {
        unreachable!("only a writer encodes ahead")
    }

    fn write(&self, w: &mut Writer, _: &T) -> Write {
        w.raw(self.0)
    }
}

//@ Boxed
pub struct Boxed<C>(pub C);

impl<'a, T, C: Codec<'a, T>> Codec<'a, Box<T>> for Boxed<C> {
    fn read(&self, r: &mut Reader<'a>) -> Read<Box<T>> {
        self.0.read(r).map(Box::new)
    }

    fn write(&self, w: &mut Writer, value: &Box<T>) -> Write {
        self.0.write(w, value)
    }

    //@ Boxed measure|measured
    fn measure(&self, value: &Box<T>) -> Int {
        self.0.measure(value)
    }
    //@ Boxed
}

//@ Nested
/// One level of a recursive type.
pub struct Nested<C>(pub C);

impl<'a, T, C: Codec<'a, T>> Codec<'a, T> for Nested<C> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        if r.depth == super::MAX_DEPTH {
            refuse!("too_deep", r.offset(), "nested more than {} levels deep", r.depth);
        }
        r.depth += 1;
        let value = self.0.read(r);
        r.depth -= 1;
        value
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &T) -> Write {
        if w.depth == super::MAX_DEPTH {
            reject!("nested more than {} levels deep", w.depth);
        }
        w.depth += 1;
        let written = self.0.write(w, value);
        w.depth -= 1;
        written
    }

    //@ Nested measure|measured
    fn measure(&self, value: &T) -> Int {
        self.0.measure(value)
    }
    //@ Nested
}

//@ As
/// A type of the schema's choice, which converts to and from the stored type `S`.
pub struct As<S, C>(C, core::marker::PhantomData<S>);

impl<S, C> As<S, C> {
    pub fn new(codec: C) -> Self {
        Self(codec, core::marker::PhantomData)
    }
}

impl<'a, T: Clone + TryFrom<S>, S: TryFrom<T>, C: Codec<'a, S>> Codec<'a, T> for As<S, C> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let start = r.offset();
        T::try_from(self.0.read(r)?).or_else(|_| refuse!("out_of_range", start, "it is no {}", type_name::<T>()))
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &T) -> Write {
        match S::try_from(value.clone()) {
            Ok(stored) => self.0.write(w, &stored),
            Err(_) => reject!("it does not convert to {}", type_name::<S>()),
        }
    }

    //@ As measure|measured
    fn measure(&self, value: &T) -> Int {
        S::try_from(value.clone()).map_or(Int(Err("overflow")), |stored| self.0.measure(&stored))
    }
    //@ As
}
