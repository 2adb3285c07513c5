/// Bytes that do not follow the schema.
#[derive(Clone, PartialEq, Eq)]
pub struct DecodeError(Box<Fault>);

/// A value whose bytes would not read back as that value.
#[derive(Clone, PartialEq, Eq)]
pub struct EncodeError(Box<Fault>);

/// Boxed, so that a `Result` is no larger than its value.
#[derive(Clone, PartialEq, Eq)]
struct Fault {
    kind: &'static str,
    offset: usize,
    path: String,
    problem: String,
}

pub type Read<T> = Result<T, DecodeError>;
pub type Write = Result<(), EncodeError>;

/// Returns a `DecodeError` of a kind, at an offset, with a formatted problem.
macro_rules! refuse {
    ($kind:expr, $offset:expr, $($problem:tt)+) => {
        return Err(DecodeError(Fault::new($kind, $offset, format_args!($($problem)+))))
    };
}

/// Returns an `EncodeError` with a formatted problem.
macro_rules! reject {
    ($($problem:tt)+) => {
        return Err(EncodeError(Fault::new("", 0, format_args!($($problem)+))))
    };
}

impl Fault {
    #[cold]
    fn new(kind: &'static str, offset: usize, problem: fmt::Arguments) -> Box<Self> {
        Box::new(Self { kind, offset, path: String::new(), problem: format!("{problem}") })
    }

    /// An error gains its path on the way out, so a success costs nothing.
    #[cold]
    fn within(mut self: Box<Self>, step: fmt::Arguments) -> Box<Self> {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
        self
    }

    /// The path for a message, without the middle of a long one.
    fn shown_path(&self) -> String {
        let path: Vec<char> = self.path.chars().collect();
        match path.len() {
            0..=200 => self.path.clone(),
            n => String::from_iter(&path[..100]) + " ... " + &String::from_iter(&path[n - 100..]),
        }
    }
}

macro_rules! error {
    ($($error:ident)+) => {$(
        impl $error {
            /// The value at fault, such as `nodes[3].op.rope_dim`.
            pub fn path(&self) -> &str {
                &self.0.path
            }

            fn in_field(self, name: &str) -> Self {
                Self(self.0.within(format_args!("{name}")))
            }

            fn in_item(self, index: usize) -> Self {
                Self(self.0.within(format_args!("[{index}]")))
            }
        }

        impl fmt::Debug for $error {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}({self})", stringify!($error))
            }
        }

        impl core::error::Error for $error {}
    )+};
}

error!(DecodeError EncodeError);

impl DecodeError {
    /// A stable word for the fault, such as `truncated`.
    pub fn kind(&self) -> &str {
        self.0.kind
    }

    /// The byte where it lies.
    pub fn offset(&self) -> usize {
        self.0.offset
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let space = if self.path().is_empty() { "" } else { " " };
        write!(f, "{}{space}at byte {}: {}", self.0.shown_path(), self.0.offset, self.0.problem)
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let whole = if self.path().is_empty() { "the value" } else { "" };
        write!(f, "{whole}{}: {}", self.0.shown_path(), self.0.problem)
    }
}

/// Writes bytes as one line of lower-case hex.
pub fn hex_encode(data: &[u8]) -> String {
    let digit = |n: u8| char::from(b"0123456789abcdef"[usize::from(n)]);
    data.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

/// Reads hex of either case, without its line breaks and the white space around each line.
pub fn hex_decode(text: &str) -> Result<Vec<u8>, DecodeError> {
    let lines = text.strip_prefix('\u{feff}').unwrap_or(text).split(['\r', '\n']);
    let (mut data, mut high) = (Vec::with_capacity(text.len() / 2), None);
    for digit in lines.flat_map(|line| line.trim().chars()) {
        match (digit.to_digit(16), high.take()) {
            (Some(low), Some(high)) => data.push((high * 16 + low) as u8),
            (Some(first), None) => high = Some(first),
            (None, _) => refuse!("invalid_hex", data.len(), "{digit:?} is not a hex digit"),
        }
    }
    if high.is_some() {
        refuse!("invalid_hex", data.len(), "the number of digits is odd; is it cut short?");
    }
    Ok(data)
}
