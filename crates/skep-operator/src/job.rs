//! What the spec of an MRJob means, whether a cluster or this machine runs it.

use skep_api::{Compression, FileSource, MRJobSpec, Partitioner, Program, Quantity, Tolerance};
use skep_session::{Job, Properties, TableInput};

use crate::{Error, Result};

/// The job, with no side files yet.
pub fn job_of(name: &str, spec: &MRJobSpec) -> Result<Job> {
    let command = |program: &Option<Program>| program.as_ref()?.command.clone();
    let tables = spec.tables.iter();
    Ok(Job {
        inputs: spec.input.clone(),
        tables: tables
            .map(|it| TableInput { name: it.name.clone(), filter: it.filter.clone() })
            .collect(),
        output: spec.output.clone(),
        overwrite: spec.overwrite,
        mapper: command(&spec.mapper),
        combiner: command(&spec.combiner),
        reducer: command(&spec.reducer),
        environment: spec.runtime.plain_variables(),
        properties: properties(name, spec)?,
        ..Job::default()
    })
}

/// The paths of side files. `place` puts a ConfigMap's keys somewhere, and gives their paths.
pub async fn paths_of<Placing: Future<Output = Result<Vec<String>>>>(
    sources: &[FileSource],
    place: impl Fn(String) -> Placing,
) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for source in sources {
        match (&source.config_map, &source.location) {
            (Some(name), None) => paths.extend(place(name.clone()).await?),
            (None, Some(location)) => paths.push(location.clone()),
            _ => return Err(Error::Invalid("a file needs one of configMap and location".into())),
        }
    }
    Ok(paths)
}

fn properties(name: &str, spec: &MRJobSpec) -> Result<Properties> {
    let named = [("mapreduce.job.name", name)].into_iter();
    let given = spec.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let mut properties: Properties = named.chain(given).collect();
    let mebibytes = |field: &str, program: &Option<Program>| -> Result<_> {
        let memory = program.as_ref().and_then(|program| program.memory.as_ref());
        Ok(bytes(field, memory, 64 << 20)?.map(|bytes| bytes.div_ceil(1 << 20) as i64))
    };
    let map_memory = mebibytes("mapper.memory", &spec.mapper)?
        .max(mebibytes("combiner.memory", &spec.combiner)?);
    let split = bytes("splitSize", spec.split_size.as_ref(), 1)?.map(|bytes| bytes as i64);
    let Tolerance { max_attempts, max_failed_percent, max_skipped_records, silence_seconds } =
        spec.tolerance.clone().unwrap_or_default();
    let wide = |number: Option<i32>| number.map(i64::from);
    for (name, number) in [
        ("mapreduce.job.reduces", wide(spec.reducers)),
        ("stream.num.map.output.key.fields", wide(spec.key_fields)),
        ("mapreduce.map.memory.mb", map_memory),
        ("mapreduce.reduce.memory.mb", mebibytes("reducer.memory", &spec.reducer)?),
        ("dfs.blocksize", split),
        ("mapreduce.input.fileinputformat.split.maxsize", split),
        ("mapreduce.map.maxattempts", wide(max_attempts)),
        ("mapreduce.reduce.maxattempts", wide(max_attempts)),
        ("mapreduce.map.failures.maxpercent", wide(max_failed_percent)),
        ("mapreduce.reduce.failures.maxpercent", wide(max_failed_percent)),
        ("skep.map.skip.limit", wide(max_skipped_records)),
        ("mapreduce.task.timeout", wide(silence_seconds).map(|seconds| seconds * 1000)),
    ] {
        number.into_iter().for_each(|number| properties.set(name, number));
    }
    if let Some(options) = &spec.sort {
        properties.set("mapreduce.job.output.key.comparator.class", "KeyFieldBasedComparator");
        properties.set("mapreduce.partition.keycomparator.options", options);
    }
    if let Some(compression) = spec.compression {
        properties.set("mapreduce.output.fileoutputformat.compress", true);
        properties.set("mapreduce.output.fileoutputformat.compress.codec", codec(compression));
    }
    if let Some(partitioner) = &spec.partitioner {
        set_partitioner(&mut properties, partitioner)?;
    }
    Ok(properties)
}

fn bytes(field: &str, amount: Option<&Quantity>, least: u64) -> Result<Option<u64>> {
    let check = |amount: &Quantity| {
        let least_text = Quantity::from_bytes(least);
        let refusal =
            || Error::Invalid(format!("{field} is {amount}, but must be at least {least_text}"));
        amount.bytes().filter(|bytes| *bytes >= least).ok_or_else(refusal)
    };
    amount.map(check).transpose()
}

fn codec(compression: Compression) -> &'static str {
    match compression {
        Compression::Gzip => "GzipCodec",
        Compression::Bzip2 => "BZip2Codec",
        Compression::Zstd => "ZStandardCodec",
        Compression::Snappy => "SnappyCodec",
        Compression::Lz4 => "Lz4Codec",
        Compression::Deflate => "DefaultCodec",
    }
}

fn set_partitioner(properties: &mut Properties, partitioner: &Partitioner) -> Result<()> {
    let Partitioner { fields, table, otherwise, total_order } = partitioner;
    let has_table = !table.is_empty() || otherwise.is_some();
    let class = match (total_order, has_table, fields.is_some()) {
        (true, false, false) => "TotalOrderPartitioner",
        (true, ..) => return Err(Error::Invalid("partitioner.totalOrder must stand alone".into())),
        (false, true, _) => "table",
        (false, false, true) => "KeyFieldBasedPartitioner",
        (false, false, false) => "HashPartitioner",
    };
    properties.set("mapreduce.job.partitioner.class", class);
    if let Some(options) = fields {
        properties.set("mapreduce.partition.keypartitioner.options", options);
    }
    if has_table {
        properties.set("skep.partitioner.table", serde_json::to_string(table)?);
        properties.set("skep.partitioner.otherwise", otherwise.unwrap_or(-1));
    }
    Ok(())
}
