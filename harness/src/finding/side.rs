//! The two kinds of finding in a run that is held against a last good build, which never share an id.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The last good build does not fail so, or cannot say.
    Regression,
    Preexisting,
}

impl Side {
    fn mark(self) -> &'static str {
        match self {
            Self::Regression => "-regression",
            Self::Preexisting => "-preexisting",
        }
    }

    /// The id, and then those to take in its place if the other side has it.
    pub fn ids(self, id: &str) -> impl Iterator<Item = String> {
        let marked = format!("{id}{}", self.mark());
        let first = [id.to_owned(), marked.clone()];
        first.into_iter().chain((2..).map(move |number| format!("{marked}-{number}")))
    }

    pub fn has_marked(self, id: &str) -> bool {
        id.contains(self.mark())
    }
}
