//! XPath 1.0 over XML text. As in Hive, namespaces are ignored and a malformed document is an error.

use arrow::datatypes::{Float64Type, Int64Type};
use skep_types::HiveType;
use sxd_document::dom::Document;
use sxd_xpath::nodeset::Node;
use sxd_xpath::{Context, Factory, XPath};

use crate::call::{Call, Param};
use crate::lists::{Shape, string_array};
use crate::row::{OrNull, Row, Stop, Value, settle};
use crate::views::Slices;
use crate::{Error, Function as F, Result, Typed};

// The XPath library recurses over both the document and the path.
const MAX_DEPTH: usize = 200;
const MAX_PATH_BYTES: usize = 2000;
const MAX_PATH_BRACKETS: usize = 50;

pub(crate) const FUNCTIONS: &[F] = &[
    F::scalar(
        "xpath",
        "xpath(xml, path)",
        "The text nodes and attributes that the path selects, as an array.",
        xpath,
    ),
    F::scalar(
        "xpath_string",
        "xpath_string(xml, path)",
        "The text of the first node that the path selects.",
        |call| {
            checked(call)?.returns(HiveType::String, |args| {
                let mut paths = Evaluator::default();
                args.strings(&mut |row, out| {
                    paths.evaluate(row, &|it| it.into_string()).map(|text| *out = text)
                })
            })
        },
    ),
    F::scalar(
        "xpath_boolean",
        "xpath_boolean(xml, path)",
        "Whether the path is true or selects a node.",
        |call| {
            checked(call)?.returns(HiveType::Boolean, |args| {
                let mut paths = Evaluator::default();
                args.booleans(&mut |row| {
                    paths.evaluate(row, &|it| it.boolean()).or_else(default_for_null)
                })
            })
        },
    ),
    F::scalar(
        "xpath_short",
        "xpath_short(xml, path)",
        "The path's value as a SMALLINT; 0 if it is no number.",
        |call| integer(call, HiveType::SmallInt),
    ),
    F::scalar(
        "xpath_int",
        "xpath_int(xml, path)",
        "The path's value as an INT; 0 if it is no number.",
        |call| integer(call, HiveType::Int),
    ),
    F::scalar(
        "xpath_long",
        "xpath_long(xml, path)",
        "The path's value as a BIGINT; 0 if it is no number.",
        |call| integer(call, HiveType::BigInt),
    ),
    F::scalar(
        "xpath_float",
        "xpath_float(xml, path)",
        "The path's value as a FLOAT; NaN if it is no number.",
        |call| {
            let context = call.context().clone();
            crate::cast(double(call)?, &HiveType::Float, &context)
        },
    ),
    F::scalar(
        "xpath_double",
        "xpath_double(xml, path)",
        "The path's value as a DOUBLE; NaN if it is no number.",
        double,
    )
    .aliases(&["xpath_number"]),
];

fn checked(call: Call) -> Result<Call> {
    let call = call.takes(&[Param::Text, Param::Text])?;
    if let Some(path) = call.constant_str(1).filter(|path| !path.is_empty()) {
        compile(path).map_err(|error| call.wrong_arguments(error))?;
    }
    Ok(call)
}

fn bad_path(path: &str, problem: impl std::fmt::Display) -> Error {
    Error::Value(format!("the XPath '{path}' is not valid: {problem}"))
}

fn compile(path: &str) -> Result<XPath> {
    if path.len() > MAX_PATH_BYTES || path.matches(['(', '[', '-']).count() > MAX_PATH_BRACKETS {
        return Err(Error::Value(format!(
            "an XPath may have {MAX_PATH_BYTES} bytes, and {MAX_PATH_BRACKETS} brackets and minus signs"
        )));
    }
    if has_prefix(path) {
        return Err(bad_path(path, "write names without a namespace prefix"));
    }
    Factory::new()
        .build(path)
        .map_err(|error| bad_path(path, error))?
        .ok_or_else(|| bad_path(path, "it is blank"))
}

/// Whether a colon stands outside quotes and is not part of an axis.
fn has_prefix(path: &str) -> bool {
    let mut quote = None;
    path.replace("::", "").chars().any(|character| {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
        quote.is_none() && character == ':'
    })
}

fn remove_namespaces(document: Document) -> Result<()> {
    let roots = document.root().children().into_iter().filter_map(|child| child.element());
    let mut pending: Vec<_> = roots.map(|element| (element, 1)).collect();
    while let Some((element, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(Error::Value(format!("an XML value nests more than {MAX_DEPTH} deep")));
        }
        element.set_name(element.name().local_part());
        let children = element.children().into_iter().filter_map(|child| child.element());
        pending.extend(children.map(|child| (child, depth + 1)));
    }
    Ok(())
}

/// Keeps the last path compiled. The library's paths cannot be shared between threads.
#[derive(Default)]
struct Evaluator<'a>(Option<(&'a str, XPath)>);

impl<'a> Evaluator<'a> {
    fn evaluate<T>(&mut self, row: Row<'a>, read: &dyn Fn(sxd_xpath::Value) -> T) -> Value<T> {
        let present = |arg| Some(row.str(arg)?).filter(|text| !text.is_empty()).or_null();
        let (xml, text) = (present(0)?, present(1)?);
        let (_, path) = match self.0.take().filter(|(last, _)| *last == text) {
            Some(same) => self.0.insert(same),
            None => self.0.insert((text, compile(text)?)),
        };
        let package = sxd_document::parser::parse(xml).map_err(|error| {
            Error::Value(format!("an XML value is malformed at byte {}", error.location()))
        })?;
        let document = package.as_document();
        remove_namespaces(document)?;
        let value = path
            .evaluate(&Context::new(), document.root())
            .map_err(|error| bad_path(text, error))?;
        Ok(read(value))
    }
}

fn default_for_null<T: Default>(stop: Stop) -> Value<T> {
    Ok(settle(Err(stop))?.unwrap_or_default())
}

fn double(call: Call) -> Result<Typed> {
    checked(call)?.returns(HiveType::Double, |args| {
        let mut paths = Evaluator::default();
        args.primitives::<Float64Type>(&mut |row| paths.evaluate(row, &|it| it.number()))
    })
}

fn integer(call: Call, ty: HiveType) -> Result<Typed> {
    let (wide, context) = (ty == HiveType::BigInt, call.context().clone());
    let whole = checked(call)?.returns(HiveType::BigInt, move |args| {
        let mut paths = Evaluator::default();
        args.primitives::<Int64Type>(&mut |row| {
            let number = paths.evaluate(row, &|it| it.number())?;
            Ok(if wide { number as i64 } else { (number as i32).into() })
        })
    })?;
    crate::cast(whole, &ty, &context)
}

fn xpath(call: Call) -> Result<Typed> {
    let texts = |value: sxd_xpath::Value| -> Vec<String> {
        let sxd_xpath::Value::Nodeset(nodes) = value else { return Vec::new() };
        let has_value = |node: &Node| !matches!(node, Node::Root(_) | Node::Element(_));
        nodes
            .document_order()
            .into_iter()
            .filter(has_value)
            .map(|node| node.string_value())
            .collect()
    };
    checked(call)?.returns(string_array(), move |args| {
        let (mut shape, mut items) = (Shape::new(args.rows()), Slices::of(None, args.rows()));
        let mut paths = Evaluator::default();
        for row in args.each_row() {
            let found = row
                .place(0)
                .and(row.place(1))
                .and_then(|_| paths.evaluate(row, &texts).or_else(default_for_null));
            found.iter().flatten().try_for_each(|text| items.push(row.index, Some(text)))?;
            shape.close(found.map(drop), items.len())?;
        }
        shape.finish(args.layout(), items.finish())
    })
}
