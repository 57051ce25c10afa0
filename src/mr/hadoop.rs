//! Hadoop's command lines as skep's, so that scripts which call `hadoop` can stay as they are.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;

use super::MrArgs;

/// Rewrites what follows a link named `hadoop`, `hdfs`, `mapred` or `yarn`, and the long flags of
/// `skep mr` that have one dash.
pub fn translate(arguments: &mut Vec<OsString>) -> Result<(), String> {
    let word = |index: usize| arguments.get(index).map(|word| word.to_string_lossy().into_owned());
    let (program, verb) = (word(0).unwrap_or_default(), word(1).unwrap_or_default());
    if ["hadoop", "hdfs", "mapred", "yarn"].iter().any(|name| Path::new(&program).ends_with(name)) {
        let (command, words) = match (verb.as_str(), word(2)) {
            ("fs" | "dfs", _) => ("fs", 1),
            ("streaming", _) => ("mr", 1),
            ("version", _) => ("--version", 1),
            ("jar", Some(jar)) if is_streaming(&jar) => ("mr", 2),
            ("jar", Some(jar)) => {
                return Err(format!(
                    "there is no JVM to run {jar}. Only hadoop-streaming*.jar works, with programs \
                     that read and print lines"
                ));
            }
            _ => return Err("this link takes `jar hadoop-streaming.jar ...` or `fs ...`".into()),
        };
        arguments.splice(1..=words, [command.into()]);
    }
    if arguments.get(1).is_some_and(|command| command == "mr") {
        let flags = MrArgs::augment_args(clap::Command::new("mr"));
        let longs = flags.get_arguments().flat_map(|flag| {
            flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
        });
        let longs: Vec<_> = longs.chain(["help"]).map(|long| format!("-{long}")).collect();
        for argument in arguments {
            if let Some(flag) = longs.iter().find(|flag| argument == flag.as_str()) {
                *argument = format!("-{flag}").into();
            }
        }
    }
    Ok(())
}

/// The file need not exist.
fn is_streaming(jar: &str) -> bool {
    jar.rsplit('/').next().is_some_and(|name| name.contains("streaming"))
}
