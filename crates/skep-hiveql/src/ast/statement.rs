//! Statements, and the commands that Hive's CLI handles itself.

use super::{
    AlterDatabase, AlterTable, Analyze, CreateDatabase, CreateMacro, CreateMaterializedView,
    CreateTable, CreateView, Delete, Describe, DropTable, Explain, Export, Ident, Import, Insert,
    Load, Merge, Msck, PartitionSpec, Query, Show, TableName, Truncate, Update,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    Query(Box<Query>),
    Insert(Box<Insert>),
    Load(Load),
    Truncate(Truncate),
    Update(Box<Update>),
    Delete(Box<Delete>),
    Merge(Box<Merge>),
    Export(Export),
    Import(Import),

    Use(Ident),
    CreateDatabase(CreateDatabase),
    AlterDatabase {
        name: Ident,
        action: AlterDatabase,
    },
    DropDatabase {
        name: Ident,
        if_exists: bool,
        cascade: bool,
    },
    CreateTable(Box<CreateTable>),
    CreateView(Box<CreateView>),
    CreateMaterializedView(Box<CreateMaterializedView>),
    AlterTable(Box<AlterTable>),
    DropTable(DropTable),
    /// `UNDROP TABLE table [PARTITION (..)]`, which Hive does not have.
    Undrop {
        table: TableName,
        partition: PartitionSpec,
    },
    Msck(Msck),
    CreateMacro(Box<CreateMacro>),
    DropMacro {
        name: Ident,
        if_exists: bool,
    },
    /// `CREATE [TEMPORARY] FUNCTION name AS 'class' [USING ..]`.
    CreateFunction {
        name: Ident,
        class: String,
    },
    DropFunction {
        name: Ident,
        if_exists: bool,
    },

    Show(Box<Show>),
    Describe(Describe),
    Explain(Box<Explain>),
    Analyze(Analyze),
    AbortTransactions(Vec<u64>),

    Command(Command),
    /// A statement of Hive's that has no meaning in skep; only its first words are read.
    /// `what` is those words, such as `GRANT` or `CREATE ROLE`.
    Unsupported {
        what: String,
    },
}

/// A command's text is not HiveQL: quotes in it are ordinary characters and case is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    /// `SET name=value`, both trimmed. The name keeps a prefix such as `hivevar:`.
    Set {
        name: String,
        value: String,
    },
    /// `SET name`.
    ShowSetting(String),
    /// `SET`, or with `all`, `SET -v`.
    ShowSettings {
        all: bool,
    },
    /// `RESET [-d] [name ..]`; no names means every setting.
    Reset(Vec<String>),
    /// `ADD FILE|JAR|ARCHIVE path ..`.
    AddResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    ListResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    DeleteResources {
        kind: ResourceKind,
        paths: Vec<String>,
    },
    /// `SOURCE path`.
    Source(String),
    /// The arguments of `dfs`, split at spaces outside quotes.
    Dfs(Vec<String>),
    /// What follows `!`.
    Shell(String),
    /// `quit` or `exit`.
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceKind {
    File,
    Jar,
    Archive,
}
