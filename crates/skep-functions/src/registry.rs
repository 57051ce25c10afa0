//! Every function by name, with its help text and its binder.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::call::Call;
use crate::{Result, Typed};

/// The families, each under the title that the reference gives it.
pub(crate) const FAMILIES: &[(&str, &[Function])] = &[
    ("Operators and conditions", crate::operators::FUNCTIONS),
    ("Strings", crate::text::FUNCTIONS),
    ("Searching and replacing", crate::text::search::FUNCTIONS),
    ("Words", crate::text::words::FUNCTIONS),
    ("Patterns", crate::patterns::FUNCTIONS),
    ("Mathematics", crate::math::FUNCTIONS),
    ("Rounding", crate::math::rounding::FUNCTIONS),
    ("Numbers as text", crate::numerals::FUNCTIONS),
    ("Parts of dates and times", crate::dates::fields::FUNCTIONS),
    ("Date arithmetic", crate::dates::FUNCTIONS),
    ("Time zones and formats", crate::dates::instants::FUNCTIONS),
    ("Making and reading complex values", crate::collections::FUNCTIONS),
    ("Arrays", crate::collections::arrays::FUNCTIONS),
    ("URLs", crate::url::FUNCTIONS),
    ("JSON", crate::json::FUNCTIONS),
    ("XML", crate::xml::FUNCTIONS),
    ("Hashes, encodings and encryption", crate::encoding::FUNCTIONS),
    ("Masking", crate::mask::FUNCTIONS),
    ("The session", crate::session::FUNCTIONS),
    ("Methods of Java", crate::java::FUNCTIONS),
    ("Table functions", crate::generators::FUNCTIONS),
    ("Aggregates", crate::aggregate::FUNCTIONS),
    ("Window functions", crate::window::FUNCTIONS),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Scalar,
    Aggregate,
    Window,
    Table,
}

pub(crate) type Binder = fn(Call) -> Result<Typed>;

/// The declaration of one function.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    /// How it is called, as in `substr(text, start[, length])`.
    pub usage: &'static str,
    /// One sentence on what it returns.
    pub help: &'static str,
    /// False for what only syntax or other functions call.
    pub listed: bool,
    pub(crate) bind: Binder,
}

type Text = &'static str;

impl Function {
    const fn new(kind: Kind, name: Text, usage: Text, help: Text, bind: Binder) -> Self {
        Self { name, aliases: &[], kind, usage, help, listed: true, bind }
    }

    pub(crate) const fn scalar(name: Text, usage: Text, help: Text, bind: Binder) -> Self {
        Self::new(Kind::Scalar, name, usage, help, bind)
    }

    pub(crate) const fn aggregate(name: Text, usage: Text, help: Text, bind: Binder) -> Self {
        Self::new(Kind::Aggregate, name, usage, help, bind)
    }

    pub(crate) const fn window(name: Text, usage: Text, help: Text, bind: Binder) -> Self {
        Self::new(Kind::Window, name, usage, help, bind)
    }

    pub(crate) const fn table(name: Text, usage: Text, help: Text, bind: Binder) -> Self {
        Self::new(Kind::Table, name, usage, help, bind)
    }

    pub(crate) const fn aliases(self, aliases: &'static [Text]) -> Self {
        Self { aliases, ..self }
    }

    pub(crate) const fn unlisted(self) -> Self {
        Self { listed: false, ..self }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Text> {
        [self.name].into_iter().chain(self.aliases.iter().copied())
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().flat_map(|(_, functions)| *functions)
}

static BY_NAME: LazyLock<HashMap<Text, Vec<&Function>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for function in all() {
        function.names().for_each(|name| by_name.entry(name).or_default().push(function));
    }
    by_name
});

/// The functions with this name or alias, in any letter case: none, one, or one of each of several
/// kinds (`rank` is a window function, and an aggregate with WITHIN GROUP).
pub fn find(name: &str) -> &'static [&'static Function] {
    BY_NAME.get(name.to_ascii_lowercase().as_str()).map_or(&[], Vec::as_slice)
}

/// The names and aliases of the listed functions, in order.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = all().filter(|f| f.listed).flat_map(Function::names).collect();
    names.sort_unstable();
    names.dedup();
    names
}
