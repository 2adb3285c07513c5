//@ Members
/// An enum, or an `Option` of one that has a number for `None`.
pub trait Members: Sized {
    const NAME: &'static str;
    type Number: Primitive;

    fn from_number(r: &Reader, number: Self::Number) -> Option<Self>;
    fn number(&self) -> Self::Number;

    /// Refuses a member that would not read back, such as one that the version lacks.
    fn check_writable(&self, _: &Writer) -> Write {
        Ok(())
    }
}

//@ Lookup
/// An enum that is stored as this integer.
pub struct Lookup<N>(pub N);

impl<T: Members, N: Integer> Codec<'_, T> for Lookup<N> {
    #[inline]
    fn read(&self, r: &mut Reader) -> Read<T> {
        let (start, number) = (self.0.start(r), self.0.get(r)?);
        match number.convert().and_then(|number| T::from_number(r, number)) {
            Some(member) => Ok(member),
            None => refuse!("unknown_value", start, "{} has no value {}", T::NAME, { number }),
        }
    }

    #[inline]
    fn write(&self, w: &mut Writer, member: &T) -> Write {
        member.check_writable(w)?;
        self.0.put_as(w, member.number())
    }

    //@ Lookup measure|measured
    fn measure(&self, member: &T) -> Int {
        Int::from_primitive(member.number())
    }
    //@ Lookup
}

//@ Variants
/// A union.
pub trait Variants<'a>: Sized {
    const NAME: &'static str;
    type Tag: Primitive;

    /// Reads what follows a tag that lies at `start`.
    fn read_payload(r: &mut Reader<'a>, tag: Self::Tag, start: usize) -> Read<Self>;
    fn write_payload(&self, w: &mut Writer) -> Write;
    fn tag(&self) -> Self::Tag;

    /// The places that it takes in the count of a list.
    fn takes(&self) -> usize {
        1
    }

    #[cold]
    fn unknown_tag(tag: impl Primitive, start: usize) -> Read<Self> {
        refuse!("unknown_tag", start, "{} has no tag {tag}", Self::NAME)
    }
}

//@ Switch
/// A union whose tag is this integer.
pub struct Switch<N>(pub N);

impl<'a, T: Variants<'a>, N: Integer> Codec<'a, T> for Switch<N> {
    #[inline]
    fn read(&self, r: &mut Reader<'a>) -> Read<T> {
        let (start, number) = (r.offset(), self.0.get(r)?);
        match number.convert() {
            Some(tag) => T::read_payload(r, tag, start),
            None => T::unknown_tag(number, start),
        }
    }

    #[inline]
    fn write(&self, w: &mut Writer, value: &T) -> Write {
        self.0.put_as(w, value.tag())?;
        value.write_payload(w)
    }

    //@ Switch measure|measured
    fn measure(&self, value: &T) -> Int {
        Int::from_primitive(value.tag())
    }
    //@ Switch
}
