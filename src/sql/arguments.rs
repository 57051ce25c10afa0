//! The flags of `skep sql`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use skep_catalog::Location;
use skep_session::{Report, ReportFormat, WAREHOUSE_SETTING};

use crate::Failure;
use crate::terminal::Style;

#[derive(clap::Args)]
#[command(args_override_self = true, disable_help_flag = true)]
pub struct SqlArgs {
    /// The script to run
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub execute: Option<String>,
    /// The file that holds the script; with neither, stdin or a prompt
    #[arg(short = 'f')]
    pub file: Option<String>,
    /// A script to run first
    #[arg(short = 'i', value_name = "FILE")]
    pub init: Vec<String>,
    /// Print only rows, warnings and errors
    #[arg(short = 'S', long)]
    pub silent: bool,
    /// Echo each statement to stderr
    #[arg(short, long)]
    pub verbose: bool,
    /// The database to start in
    #[arg(long, value_name = "NAME")]
    pub database: Option<String>,
    /// A variable for ${NAME} and ${hivevar:NAME}
    #[arg(short = 'd', long = "hivevar", visible_alias = "define", value_name = "NAME=VALUE", value_parser = pair)]
    pub variables: Vec<(String, String)>,
    /// A setting, as with SET
    #[arg(long = "hiveconf", value_name = "NAME=VALUE", value_parser = pair)]
    pub settings: Vec<(String, String)>,

    /// A folder or s3:// URL for tables and the catalog [default: $SKEP_WAREHOUSE, or ~/.local/share/skep/warehouse]
    #[arg(long, value_name = "URL")]
    pub warehouse: Option<String>,
    /// Run on N local executor processes, or with --cluster on at most N pods
    #[arg(long, value_name = "N")]
    pub executors: Option<NonZeroUsize>,
    /// The memory limit of this process, or of each executor, such as 512Mi
    #[arg(long, value_name = "SIZE", value_parser = skep_engine::parse_memory)]
    pub memory: Option<u64>,
    /// Run as a HiveQuery in the current kubeconfig context, on that cluster's warehouse
    #[arg(long, env = "SKEP_CLUSTER", value_parser = FalseyValueParser::new())]
    pub cluster: bool,
    /// The namespace for --cluster
    #[arg(short, long, requires = "cluster")]
    pub namespace: Option<String>,

    /// How rows are printed: hive, tsv, csv, json or parquet
    #[arg(long, default_value = "hive")]
    pub format: ReportFormat,
    /// Print the columns' names before the rows
    #[arg(long)]
    pub header: bool,

    /// Print help
    #[arg(short = 'h', short_alias = 'H', long, action = clap::ArgAction::Help)]
    help: Option<bool>,
}

impl SqlArgs {
    pub fn style(&self) -> Style {
        let report = Report { format: self.format, header: self.header };
        Style { report, silent: self.silent, verbose: self.verbose }
    }

    pub fn warehouse(&self) -> Result<Location, Failure> {
        let setting = self.settings.iter().rfind(|(name, _)| name == WAREHOUSE_SETTING);
        let chosen = self.warehouse.clone().or(setting.map(|(_, value)| value.clone()));
        let chosen = chosen.or_else(|| std::env::var("SKEP_WAREHOUSE").ok());
        Ok(match chosen.filter(|text| !text.is_empty()) {
            Some(url) if url.contains(":/") => Location::parse(&url)?,
            Some(path) => Location::from_local(path)?,
            None => Location::from_local(data_folder().join("warehouse"))?,
        })
    }
}

/// Where the default warehouse and the prompt's history are kept.
pub fn data_folder() -> PathBuf {
    let chosen =
        std::env::var_os("XDG_DATA_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    chosen
        .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".local/share"))
        .join("skep")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}
