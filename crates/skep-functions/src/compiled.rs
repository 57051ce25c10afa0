//! Arguments that are costly to prepare: regular expressions, paths, date patterns, time zones.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::Result;
use crate::call::Call;
use crate::kernel::Shared;
use crate::row::{Row, Value};

/// How many different values of a column are kept prepared.
const CACHE_SIZE: usize = 64;

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// A string argument that is prepared when the call is bound if it is a literal, so that a bad one
/// is reported before anything runs, and otherwise when a row brings a new value.
pub(crate) struct Compiled<T> {
    arg: usize,
    constant: Option<T>,
    compile: Box<Compile<T>>,
}

impl<T: Clone> Compiled<T> {
    pub fn new(
        call: &Call,
        arg: usize,
        compile: impl Fn(&str) -> Result<T> + Shared,
    ) -> Result<Self> {
        let constant = call.constant_str(arg).map(&compile).transpose();
        let constant = constant.map_err(|error| call.wrong_arguments(error))?;
        Ok(Self { arg, constant, compile: Box::new(compile) })
    }

    pub fn for_batch<'a>(&self) -> Prepared<'a, '_, T> {
        Prepared { source: self, constant: self.constant.clone(), cache: HashMap::new() }
    }
}

pub(crate) struct Prepared<'a, 's, T> {
    source: &'s Compiled<T>,
    constant: Option<T>,
    cache: HashMap<&'a str, T>,
}

impl<'a, T> Prepared<'a, '_, T> {
    #[inline]
    pub fn get(&mut self, row: Row<'a>) -> Value<&mut T> {
        if let Some(constant) = &mut self.constant {
            return Ok(constant);
        }
        if self.cache.len() > CACHE_SIZE {
            self.cache.clear();
        }
        let text = row.str(self.source.arg)?;
        Ok(match self.cache.entry(text) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((self.source.compile)(text)?),
        })
    }
}
