//! `TRANSFORM`, `MAP` and `REDUCE`: a query's rows through a program.

mod exec;
mod node;
mod text;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::LogicalPlan;
use serde::{Deserialize, Serialize};
use skep_formats::Format;
use skep_types::{Column, Zone};

pub use self::exec::TransformExec;
pub use self::node::extension_planner;
pub(crate) use self::text::RowText;
use crate::program::{Program, Surroundings};
use crate::{Properties, SideFile, split_command};

/// One `TRANSFORM` clause, and how its input must be arranged.
pub struct Transform {
    pub command: String,
    /// What the program reads: the first columns of the input.
    pub input: Vec<Column>,
    /// `None` gives fields between tabs, with nested values as JSON.
    pub input_format: Option<Format>,
    /// What it prints, under the names that the plan gives them.
    pub output: Vec<Column>,
    pub output_format: Format,
    /// Rows that are equal in these columns of the input go to one program. With an empty list all
    /// rows do, and with `None` any row may go to any.
    pub distribution: Option<Vec<usize>>,
    /// The order in which each program gets its rows.
    pub order: Vec<SortColumn>,
    pub files: Vec<SideFile>,
    pub variables: BTreeMap<String, String>,
    pub settings: Properties,
    pub zone: Zone,
}

/// A column of the input, whether it descends, and whether its NULLs come first.
type SortColumn = (usize, bool, bool);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    program: Program,
    surroundings: Arc<Surroundings>,
    input: Arc<RowText>,
    output: RowText,
    distribution: Option<Vec<usize>>,
    order: Vec<SortColumn>,
}

impl Transform {
    pub fn plan(self, input: LogicalPlan) -> Result<LogicalPlan> {
        if self.settings.flag("hive.transform.escape.input")? == Some(true) {
            return plan_err!("hive.transform.escape.input is not supported");
        }
        let command = split_command(&self.command).map_err(|why| plan_datafusion_err!("{why}"))?;
        let surroundings = Surroundings {
            files: self.files,
            variables: self.settings.variables().chain(self.variables).collect(),
            timeout: self.settings.timeout()?,
            ignores_exit_status: false,
        };
        let spec = Spec {
            program: Program { role: "script".to_owned(), command },
            surroundings: Arc::new(surroundings),
            input: Arc::new(match self.input_format {
                Some(format) => RowText::new(format, self.input, self.zone).writable()?,
                None => RowText::for_programs(self.input, self.zone)?,
            }),
            output: RowText::new(self.output_format, self.output, self.zone),
            distribution: self.distribution,
            order: self.order,
        };
        node::plan(spec, input)
    }
}
