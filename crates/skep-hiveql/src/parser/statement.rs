//! Tells statements apart by their first words.

use super::Parser;
use crate::ast::Statement;
use crate::error::Result;

/// How the statements start that are about parts of Hive which skep does not have: authorization,
/// replication, locks, explicit transactions, indexes, workload management and so on.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "grant", "revoke", "create role", "drop role", "set role",
    "show grant", "show role", "show roles", "show current roles", "show principals",
    "repl", "kill query", "reload", "compile", "prepare", "execute", "optimize table",
    "lock", "unlock", "show locks", "abort compactions",
    "start transaction", "commit", "rollback", "set autocommit",
    "create index", "alter index", "drop index",
    "show index", "show indexes", "show formatted index", "show formatted indexes",
    "create resource plan", "alter resource plan", "drop resource plan", "show resource",
    "enable workload management", "disable workload management", "replace",
    "create trigger", "alter trigger", "drop trigger", "create pool", "alter pool", "drop pool",
    "create user mapping", "alter user mapping", "drop user mapping",
    "create group mapping", "alter group mapping", "drop group mapping",
    "create application mapping", "alter application mapping", "drop application mapping",
    "create scheduled query", "alter scheduled query", "drop scheduled query",
    "create connector", "alter connector", "drop connector", "show connectors",
    "create remote database",
];

impl Parser<'_> {
    pub(crate) fn statement(&mut self) -> Result<Statement> {
        if let Some(what) = self.unsupported(UNSUPPORTED) {
            return Ok(Statement::Unsupported { what });
        }
        Ok(match self.peek().text {
            "select" | "from" | "with" | "(" | "values" | "map" | "reduce" | "insert" | "merge" => {
                self.query_or_write()?
            }
            _ if self.eat("load") => Statement::Load(self.load()?),
            _ if self.eat("truncate") => Statement::Truncate(self.truncate()?),
            _ if self.eat("update") => Statement::Update(Box::new(self.update()?)),
            _ if self.eat("delete") => Statement::Delete(Box::new(self.delete()?)),
            _ if self.eat("export") => Statement::Export(self.export()?),
            _ if self.eat("import") => Statement::Import(self.import()?),
            _ if self.eat("use") => Statement::Use(self.ident()?),
            _ if self.eat("create") => self.create()?,
            _ if self.eat("alter") => self.alter()?,
            _ if self.eat("drop") => self.drop()?,
            _ if self.eat("undrop") => self.undrop()?,
            _ if self.eat("msck") => Statement::Msck(self.msck()?),
            _ if self.eat("show") => Statement::Show(Box::new(self.show()?)),
            _ if self.eat_any(&["describe", "desc"]) => Statement::Describe(self.describe()?),
            _ if self.eat("explain") => Statement::Explain(Box::new(self.explain()?)),
            _ if self.eat("analyze") => Statement::Analyze(self.analyze()?),
            _ if self.eat("abort") => self.abort()?,
            _ => return Err(self.expected("a statement")),
        })
    }

    /// If one of `phrases` comes next, gives it in capitals and skips the rest of the statement.
    pub(super) fn unsupported(&mut self, phrases: &[&str]) -> Option<String> {
        let phrase = phrases.iter().find(|phrase| self.at(phrase))?;
        self.next = self.tokens.len();
        Some(phrase.to_uppercase())
    }

    fn undrop(&mut self) -> Result<Statement> {
        self.expect("table")?;
        Ok(Statement::Undrop { table: self.table_name()?, partition: self.optional_partition()? })
    }

    fn abort(&mut self) -> Result<Statement> {
        self.expect("transactions")?;
        let mut ids = vec![self.integer()?];
        while !self.peek().text.is_empty() {
            ids.push(self.integer()?);
        }
        Ok(Statement::AbortTransactions(ids))
    }
}
