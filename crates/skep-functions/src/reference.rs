//! Keeps the list in `docs/functions.md` in step with the registry.

use std::fmt::Write;

use itertools::Itertools;

use crate::registry::FAMILIES;
use crate::{Function, Kind};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
const MARK: &str =
    "<!-- Generated from here on: SKEP_UPDATE_DOCS=1 cargo test -p skep-functions reference -->\n";

fn table_row(function: &Function) -> String {
    let mut help = function.help.replace('*', "\\*").replace('_', "\\_").replace('$', "\\$");
    if !function.aliases.is_empty() {
        write!(help, " Also `{}`.", function.aliases.iter().format("`, `")).unwrap();
    }
    if function.kind == Kind::Table {
        help.push_str(" Makes rows.");
    }
    format!("| `{}` | {} |\n", function.usage.replace('|', "\\|"), help.replace('|', "\\|"))
}

fn list() -> String {
    let section = |(title, functions): &(&str, &[Function])| {
        let rows: String =
            functions.iter().filter(|function| function.listed).map(table_row).collect();
        format!("\n## {title}\n\n| Call | Result |\n|---|---|\n{rows}")
    };
    FAMILIES.iter().map(section).collect()
}

#[test]
fn the_page_lists_every_function() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (introduction, listed) = page.split_once(MARK).unwrap();
    if std::env::var_os("SKEP_UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, [introduction, MARK, &list()].concat()).unwrap();
    }
    assert!(listed == list(), "docs/functions.md is stale; see the comment in it");
}

#[test]
fn no_name_is_declared_twice_for_one_kind() {
    let functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
    let names = functions.flat_map(|function| function.names().map(|name| (name, function.kind)));
    assert_eq!(names.duplicates().collect::<Vec<_>>(), []);
}
