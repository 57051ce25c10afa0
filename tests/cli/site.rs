//! Defaults from `hive-site.xml` and `.hiverc`.

use std::process::Output;

use crate::support::{Sandbox, failed, succeeded};

fn sql(sandbox: &Sandbox, arguments: &[&str]) -> Output {
    let mut command = sandbox.skep();
    command.env("HIVE_CONF_DIR", sandbox.path("conf")).args(["sql", "-S"]).args(arguments);
    command.output().unwrap()
}

#[test]
fn flags_win_over_the_site_file_and_its_secrets_are_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "conf/hive-site.xml",
        "\u{feff}<?xml version=\"1.0\"?>\r\n<?xml-stylesheet href=\"configuration.xsl\"?>\r\n\
         <configuration><!-- ours -->\r\n\
         <property><name> a </name><value>1 &amp; 2</value><description/></property>\r\n\
         <property><name>b</name><value>site</value></property>\r\n\
         <property><name>fs.s3a.access.key</name><value>hidden</value></property>\r\n\
         <property><name>hive.metastore.warehouse.dir</name><value>hdfs://nn/w</value></property>\
         </configuration>",
    );
    let script = "SET a=3; RESET; SET a; SET b; SET fs.s3a.access.key";
    let output = succeeded(sql(&sandbox, &["--hiveconf", "b=flag", "-e", script]));
    assert_eq!(output, "a=1 & 2\nb=flag\nfs.s3a.access.key is undefined\n");
}

#[test]
fn a_broken_site_file_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/hive-site.xml", "<configuration><property>");
    assert!(failed(sql(&sandbox, &["-e", "SELECT 1"])).contains("conf/hive-site.xml: "));
}

#[test]
fn rc_files_run_first_unless_another_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/.hiverc", "SET a=site; SET b=site;");
    sandbox.write("home/.hiverc", "SET b=home;");
    sandbox.write("own.hql", "SET b=own;");
    assert_eq!(succeeded(sql(&sandbox, &["-e", "SET a; SET b"])), "a=site\nb=home\n");
    let output = succeeded(sql(&sandbox, &["-i", "own.hql", "-e", "SET a; SET b"]));
    assert_eq!(output, "a is undefined\nb=own\n");
}
