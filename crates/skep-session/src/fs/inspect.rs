//! The commands that only read, in the layouts that scripts cut up.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::AsArray;
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use skep_catalog::{DataFile, Stores};
use skep_formats::{Classes, Format, ReadRequest, SourceFile};
use skep_types::{Column, HiveType, Zone};

use super::paths::{Entry, Side};
use super::request::Verb;
use super::{FsOutput, Shell};
use crate::Result;

impl Shell<'_> {
    pub(super) async fn list(&self) -> Result<FsOutput> {
        let (request, mut lines) = (&self.request, Vec::new());
        for entry in self.expand(Side::Store, &request.paths).await? {
            let is_opened = entry.file().is_none() && !request.has("-d");
            let mut listed = match is_opened {
                false => vec![entry],
                true if request.has("-R") => self.descendants(&entry).await?,
                true => self.children(&entry).await?,
            };
            if request.has("-t") {
                listed.sort_by_cached_key(|entry| Reverse(modified(entry)));
            } else if request.has("-S") {
                listed.sort_by_key(|entry| Reverse(entry.size()));
            }
            if request.has("-r") {
                listed.reverse();
            }
            if is_opened && !listed.is_empty() && !request.has("-R") && !request.has("-C") {
                lines.push(format!("Found {} items", listed.len()));
            }
            lines.extend(listed.iter().map(|entry| self.line(entry)));
        }
        Ok(FsOutput::lines(lines))
    }

    fn line(&self, entry: &Entry) -> String {
        if self.request.has("-C") {
            return entry.path.clone();
        }
        let mode = if entry.file().is_some() { "-rw-r--r--   1" } else { "drwxr-xr-x   -" };
        let time = modified(entry);
        let instant = i128::from(time.timestamp()) * 1_000_000_000;
        let offset = self.execution.context.zone.offset_seconds(instant);
        let time = (time + TimeDelta::seconds(offset.into())).format("%Y-%m-%d %H:%M");
        let (user, size) = (&self.execution.session.user, self.size(entry.size()));
        format!("{mode} {user} supergroup {size:>10} {time} {}", entry.path)
    }

    fn size(&self, bytes: u64) -> String {
        let power = bytes.max(1).ilog2() / 10;
        match ["K", "M", "G", "T", "P", "E"].get((power as usize).wrapping_sub(1)) {
            Some(unit) if self.request.has("-h") => {
                let number = format!("{:.1}", bytes as f64 / (1_u64 << (10 * power)) as f64);
                format!("{} {unit}", number.trim_end_matches(".0"))
            }
            _ => bytes.to_string(),
        }
    }

    /// As in Hadoop 3, the second size counts replicas. There are none.
    pub(super) async fn usage(&self) -> Result<FsOutput> {
        let mut lines = Vec::new();
        for entry in self.expand(Side::Store, &self.request.paths).await? {
            let parts =
                if self.request.has("-s") { vec![entry] } else { self.children(&entry).await? };
            for part in parts {
                let size = self.size(self.descendants(&part).await?.iter().map(Entry::size).sum());
                lines.push(format!("{size}  {size}  {}", part.path));
            }
        }
        Ok(FsOutput::lines(lines))
    }

    pub(super) async fn count(&self) -> Result<FsOutput> {
        let mut lines = Vec::new();
        for entry in self.expand(Side::Store, &self.request.paths).await? {
            let all = self.descendants(&entry).await?;
            let files = all.iter().filter_map(Entry::file).count();
            let folders = all.len() - files + usize::from(entry.file().is_none());
            let size = self.size(all.iter().map(Entry::size).sum());
            lines.push(format!("{folders:>12} {files:>12} {size:>18} {}", entry.path));
        }
        Ok(FsOutput::lines(lines))
    }

    pub(super) async fn test(&self) -> Result<FsOutput> {
        let (request, path) = (&self.request, self.request.sources_and_target().1);
        let entries = self.matches(Side::Store, path).await?;
        let holds = |entry: &Entry| {
            request.has("-e")
                || (request.has("-d") && entry.file().is_none())
                || (request.has("-f") && entry.file().is_some())
                || (request.has("-s") && entry.size() > 0)
                || (request.has("-z") && entry.size() == 0)
        };
        let is_true = !entries.is_empty() && entries.iter().all(holds);
        Ok(if is_true { FsOutput::Done } else { FsOutput::False })
    }

    pub(super) async fn print(&self) -> Result<FsOutput> {
        let mut contents = Vec::new();
        for entry in self.expand(Side::Store, &self.request.paths).await? {
            let file = entry.file().ok_or_else(|| self.fault(&entry.path, "Is a directory"))?;
            let lines = match self.request.verb {
                Verb::Text => decompressed(self.stores(), file)?,
                _ => None,
            };
            contents.push(match lines {
                Some(lines) => lines,
                None => self.stores().read(file)?.err_into().boxed(),
            });
        }
        Ok(FsOutput::Bytes(stream::iter(contents).flatten().boxed()))
    }
}

/// A folder in S3 has no time.
fn modified(entry: &Entry) -> DateTime<Utc> {
    let on_disk = || Some(entry.location().local_path()?.metadata().ok()?.modified().ok()?.into());
    entry.file().map(|file| file.modified).or_else(on_disk).unwrap_or_default()
}

/// The lines of the file if it is compressed, read as a table with one column.
fn decompressed(
    stores: &Stores,
    file: &DataFile,
) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
    let whole_lines =
        [("serialization.last.column.takes.rest", "true"), ("serialization.null.format", "\n")];
    let properties: skep_formats::Properties =
        whole_lines.map(|(key, value)| (key.into(), value.into())).into();
    let format = Format::new(Classes::TEXT, &properties)?;
    if format.expansion(file.location.name()) == 1 {
        return Ok(None);
    }
    let columns: Arc<[Column]> = [Column::new("line", HiveType::String)].into();
    let request = ReadRequest {
        stored_columns: columns.clone(),
        columns,
        projection: vec![0],
        offsets: false,
        batch_size: 8192,
        zone: Zone::UTC,
    };
    let (store, path) = stores.resolve(&file.location)?;
    let source =
        SourceFile { store, path, size: file.size, name: file.location.to_string().into() };
    let rows = format.read(source, 0..file.size, request.into());
    let text = |rows: skep_formats::Rows| {
        let columns = rows.columns.iter().filter_map(|column| column.as_string_view_opt());
        let lines = columns.flat_map(|column| column.iter());
        Bytes::from(lines.flat_map(|line| [line.unwrap_or_default(), "\n"]).collect::<String>())
    };
    Ok(Some(rows.map_ok(text).err_into().boxed()))
}
