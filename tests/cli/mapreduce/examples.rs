//! The manifests in `manifests/mapreduce`, beside the shell pipelines that they stand for.

use super::*;
use crate::support::{binary, repository};

fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&repository().join("examples"), "examples");
    sandbox.copy(&repository().join("manifests/mapreduce"), "manifests/mapreduce");
    sandbox
}

/// Writes the keys of a manifest's ConfigMap into the sandbox.
fn unpack_scripts(sandbox: &Sandbox, manifest: &str) {
    let text = fs::read_to_string(sandbox.path(manifest)).unwrap();
    for manifest in skep_api::Manifest::parse_all(&text).unwrap() {
        if let skep_api::Manifest::ConfigMap(map) = manifest {
            for (name, script) in map.data.unwrap() {
                sandbox.write(&name, script);
            }
        }
    }
}

#[test]
fn each_example_gives_the_same_bytes_in_both_places_and_the_lines_of_its_pipeline() {
    let sandbox = checkout();
    let each = |files, mapper| {
        format!("for f in {files}; do gzip -cdf $f | mapreduce_map_input_file=$f {mapper}; done")
    };
    let logs = "examples/weblog/logs/*/*";
    let sum = r#"sed 's/^[^:]*://' | uniq -c | awk '{ print $2 "\t" $1 }'"#;
    for (name, mapped, reducer) in [
        ("wordcount", each("examples/books/*", "awk -f words.awk"), "awk -f sum.awk"),
        (
            "top-k",
            each(logs, r#"awk -F'\t' '{ print $8 "\t" $5 }'"#),
            "sort -s -k1,1nr | head -n 5",
        ),
        ("unique-visitors", each(logs, "sh visits.sh"), "awk -f count.awk"),
        ("join", each("examples/shop/*", "awk -f tag.awk"), "awk -f join.awk"),
        ("naive-bayes", each("examples/reviews/*", "awk -f counts.awk"), sum),
        (
            "kmeans",
            "cd examples/points; awk -f ../../nearest.awk points.tsv".into(),
            "awk -f mean.awk",
        ),
    ] {
        let manifest = format!("manifests/mapreduce/{name}.yaml");
        let [here, on_executors] = PLACES.map(|place| {
            fs::remove_dir_all(sandbox.path("output")).ok();
            succeeded(sandbox.skep().args(["run", "-f", &manifest]).args(place).output().unwrap());
            sandbox.parts(&format!("output/{name}"))
        });
        assert_eq!(here, on_executors, "{name}");
        unpack_scripts(&sandbox, &manifest);
        let expected = sandbox.shell(&format!("({mapped}) | sort | {reducer}"));
        assert!(expected.lines().count() > 1, "{name}");
        assert_eq!(
            sorted_lines(str::from_utf8(&here.concat()).unwrap()),
            sorted_lines(&expected),
            "{name}"
        );
    }
}

#[test]
fn k_means_is_repeated_until_it_finds_the_three_clusters() {
    let sandbox = checkout();
    std::os::unix::fs::symlink(fs::canonicalize(binary()).unwrap(), sandbox.path("skep")).unwrap();
    let centres =
        sandbox.shell("PATH=$PWD:$PATH SKEP_WAREHOUSE=warehouse bash examples/points/kmeans.sh");
    let nearest_ten = |text: &str| (text.parse::<f64>().unwrap() / 10.0).round() as i32 * 10;
    let mut found: Vec<Vec<_>> =
        centres.lines().map(|line| line.split('\t').skip(1).map(nearest_ten).collect()).collect();
    found.sort();
    assert_eq!(found, [[10, 10], [30, 60], [50, 20]]);
    assert!(sandbox.path("output/kmeans-3").exists());
}
