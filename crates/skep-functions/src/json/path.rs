//! The paths of `get_json_object`: `$`, `.key`, `[n]` and `[*]`.

use std::borrow::Cow;

use super::scan::{Node, member};

/// What lies between two dots.
struct Step {
    /// Absent when the step indexes the document itself.
    key: Option<String>,
    /// `None` is `[*]`.
    indices: Vec<Option<usize>>,
}

pub(super) struct Path(Vec<Step>);

/// Where a path has led: to a value, or to several, which then behave as an array.
enum Found<'a> {
    One(Node<'a>),
    Many(Vec<Node<'a>>),
}

impl Path {
    /// `None` for a path that can match nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let steps = match text.strip_prefix('$')? {
            "" => return Some(Self(Vec::new())),
            rest if rest.starts_with('[') => rest,
            rest => rest.strip_prefix('.')?,
        };
        let step = |(position, step): (usize, &str)| {
            // Hive takes the key to end at the first character outside this set.
            let in_key = |c: &char| {
                c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "_-:".contains(*c)
            };
            let key = Some(step.chars().take_while(in_key).collect::<String>())
                .filter(|key| !key.is_empty());
            let brackets =
                step.split('[').skip(1).filter_map(|rest| match rest.split_once(']')?.0 {
                    "*" => Some(None),
                    index => index.parse().ok().map(Some),
                });
            (key.is_some() || position == 0 && step.starts_with('['))
                .then(|| Step { key, indices: brackets.collect() })
        };
        steps.split('.').enumerate().map(step).collect::<Option<_>>().map(Self)
    }

    pub fn extract<'a>(&self, document: &'a str) -> Option<Cow<'a, str>> {
        let Some((first, rest)) = self.0.split_first() else { return Node::root(document)?.text() };
        let mut found = Found::One(match &first.key {
            Some(key) => member(document, key)?,
            None => Node::root(document).filter(|root| root.is_array())?,
        });
        found = found.at(&first.indices)?;
        for step in rest {
            found = found.under(step.key.as_deref()?)?.at(&step.indices)?;
        }
        found.text()
    }
}

impl<'a> Found<'a> {
    fn elements(self) -> Vec<Node<'a>> {
        match self {
            Self::Many(elements) => elements,
            Self::One(node) => {
                let mut elements = Vec::new();
                node.elements(&mut elements);
                elements
            }
        }
    }

    /// In an array, the key is looked up in each element, and arrays that it finds are flattened.
    fn under(self, key: &str) -> Option<Self> {
        if let Self::One(node) = self
            && !node.is_array()
        {
            return member(node.raw(), key).map(Self::One);
        }
        let mut values = Vec::new();
        for value in self.elements().into_iter().filter_map(|element| member(element.raw(), key)) {
            if value.is_array() { value.elements(&mut values) } else { values.push(value) }
        }
        (!values.is_empty()).then_some(Self::Many(values))
    }

    fn at(self, indices: &[Option<usize>]) -> Option<Self> {
        let Some((first, rest)) = indices.split_first() else { return Some(self) };
        let select = |array: Self, index: &Option<usize>| match index {
            Some(index) => array.elements().get(*index).copied().into_iter().collect(),
            None => array.elements(),
        };
        let mut selected: Vec<Node> = select(self, first);
        for index in rest {
            selected =
                selected.into_iter().flat_map(|node| select(Self::One(node), index)).collect();
        }
        match selected[..] {
            [] => None,
            [only] => Some(Self::One(only)),
            _ => Some(Self::Many(selected)),
        }
    }

    fn text(self) -> Option<Cow<'a, str>> {
        if let Self::One(node) = self {
            return node.text();
        }
        let mut out = String::new();
        for node in self.elements() {
            out.push(if out.is_empty() { '[' } else { ',' });
            node.write(&mut out);
        }
        Some((out + "]").into())
    }
}
