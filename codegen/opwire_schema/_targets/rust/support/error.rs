//! The two ways in which a codec refuses.

use std::fmt;

/// Bytes that do not follow the schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DecodeError(Box<Fault>);

/// A value whose bytes would not read back as that value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EncodeError(Box<Fault>);

/// Boxed, so that a `Result` is no larger than its value.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Fault {
    kind: &'static str,
    offset: usize,
    path: String,
    problem: String,
}

/// An error gains its path on the way out, so a success costs nothing.
pub(crate) trait Located: Sized {
    fn path_mut(&mut self) -> &mut String;

    #[cold]
    fn in_field(mut self, name: &str) -> Self {
        let path = self.path_mut();
        let dot = if path.is_empty() || path.starts_with('[') {
            ""
        } else {
            "."
        };
        *path = format!("{name}{dot}{path}");
        self
    }

    #[cold]
    fn in_item(self, index: usize) -> Self {
        self.in_field(&format!("[{index}]"))
    }
}

impl DecodeError {
    #[cold]
    pub(crate) fn new(kind: &'static str, offset: usize, problem: fmt::Arguments) -> Self {
        let (path, problem) = (String::new(), problem.to_string());
        Self(Box::new(Fault { kind, offset, path, problem }))
    }

    /// A stable word for the fault, such as `truncated`.
    pub fn kind(&self) -> &str {
        self.0.kind
    }

    /// The byte where it lies.
    pub fn offset(&self) -> usize {
        self.0.offset
    }

    /// The value being read, such as `nodes[3].op.rope_dim`.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}

impl EncodeError {
    #[cold]
    pub(crate) fn new(problem: fmt::Arguments) -> Self {
        Self(DecodeError::new("", 0, problem).0)
    }

    /// The value that does not fit.
    pub fn path(&self) -> &str {
        &self.0.path
    }
}

impl Located for DecodeError {
    fn path_mut(&mut self) -> &mut String {
        &mut self.0.path
    }
}

impl Located for EncodeError {
    fn path_mut(&mut self) -> &mut String {
        &mut self.0.path
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Fault { offset, path, problem, .. } = &*self.0;
        let space = if path.is_empty() {
            ""
        } else {
            " "
        };
        write!(f, "{path}{space}at byte {offset}: {problem}")
    }
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = if self.path().is_empty() {
            "the value"
        } else {
            self.path()
        };
        write!(f, "{path}: {}", self.0.problem)
    }
}

impl std::error::Error for DecodeError {}
impl std::error::Error for EncodeError {}
