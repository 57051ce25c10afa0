//! The syntax tree.
//!
//! Names are in lower case and strings have their escapes resolved. Spans take no part in
//! equality or hashing, so two spellings of one expression compare equal. Forms that are only
//! another spelling of something simpler have no node; each node says what it stands for.
//! Whatever can be long without being nested (rows, joins, set operations, AND, OR) is a flat list.

mod alter;
mod ddl;
mod dml;
mod expr;
mod inspect;
mod name;
mod query;
mod statement;

pub use alter::*;
pub use ddl::*;
pub use dml::*;
pub use expr::*;
pub use inspect::*;
pub use name::*;
pub use query::*;
pub use statement::*;
