use std::io::{Read, Write};
use std::net::TcpListener;

use super::*;

/// Stores whose endpoint gives every request the same refusal.
fn refusing(status: &'static str, code: &'static str) -> Stores {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let body = format!(
                "<Error><Code>{code}</Code><AWSAccessKeyId>the-key</AWSAccessKeyId></Error>"
            );
            let head =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}", body.len());
            if client.read(&mut [0; 8192]).is_ok() {
                write!(client, "{head}\r\n\r\n{body}").ok();
            }
        }
    });
    let variables = [
        ("AWS_ENDPOINT_URL", endpoint.as_str()),
        ("AWS_ACCESS_KEY_ID", "the-key"),
        ("AWS_SECRET_ACCESS_KEY", "the-secret\n"),
    ];
    Stores::new(S3Settings::new(variables.map(|(name, value)| (name.into(), value.into()))))
}

#[tokio::test]
async fn a_refusal_is_explained_in_a_line_without_the_keys() {
    for (status, code, expected) in [
        ("403 Forbidden", "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"),
        ("403 Forbidden", "SignatureDoesNotMatch", "check AWS_SECRET_ACCESS_KEY"),
        ("404 Not Found", "NoSuchBucket", "the bucket does not exist"),
    ] {
        let catalog = Catalog::new(Arc::new(refusing(status, code)), at("s3://b/w"));
        let error = catalog.snapshot().databases().await.unwrap_err();
        let text = format!("{error} {error:?} {:?}", catalog.stores().list(&at("s3://b")).await);
        assert!(error.to_string().contains(expected) && error.to_string().len() < 150, "{error}");
        assert!(!text.contains("the-") && !error.is_transient(), "{text}");
    }
}

#[test]
fn missing_credentials_are_reported_before_any_client_is_made() {
    let error = Stores::default().resolve(&at("s3://b/w")).unwrap_err();
    assert!(error.to_string().contains("no S3 credentials"));
}

#[test]
fn confined_stores_refuse_other_places() {
    let stores = Stores::default().confined_to(vec![at("s3://b/tenant")]);
    assert!(stores.check(&at("s3://b/tenant/t")).is_ok());
    for outside in ["s3://b/tenant2", "s3://b/tenant/../other", "s3://c/tenant", "file:///tenant"] {
        assert!(stores.check(&at(outside)).is_err(), "{outside}");
    }
}

#[tokio::test]
async fn patterns_match_within_one_level() {
    let catalog = Bucket::default().catalog();
    for file in ["in/a1/x.txt", "in/a2/x.gz", "in/b1/y.txt", "in/a1/deep/z.txt"] {
        catalog.stores().put(&at("s3://b").join(file).unwrap(), "x".into()).await.unwrap();
    }
    for (pattern, expected) in [
        ("in/*/*.txt", "in/a1/x.txt in/b1/y.txt"),
        ("in/{a2,b?}", "in/a2 in/b1"),
        ("in/a[^1]/x.gz", "in/a2/x.gz"),
        ("in/none", ""),
    ] {
        let found = catalog.stores().glob(&at("s3://b").join(pattern).unwrap()).await.unwrap();
        assert_eq!(found.iter().map(|it| it.location().path()).join(" "), expected);
    }
}

#[tokio::test]
async fn a_large_file_is_copied_between_stores_in_parts() {
    let (catalog, folder) = (Bucket::default().catalog(), tempfile::TempDir::new().unwrap());
    let bytes = bytes::Bytes::from("0123456789".repeat(1_100_000));
    let local = Location::from_local(folder.path().join("copy")).unwrap();
    catalog.stores().put(&at("s3://b/large"), bytes.clone()).await.unwrap();
    catalog.stores().copy(&at("s3://b/large"), &local).await.unwrap();
    assert!(catalog.stores().get(&local).await.unwrap() == Some(bytes));
}

#[tokio::test]
async fn a_bucket_has_the_folders_that_were_made_and_those_of_tables_and_partitions() {
    let catalog = Bucket::default().catalog();
    create(&catalog, "t", true).await;
    let table = current(&catalog, "t").await;
    let partitions = vec![table.new_partition(values("1")).unwrap()];
    commit(&catalog, Change::AddPartitions { table, partitions, if_not_exists: false })
        .await
        .unwrap();
    for (folder, exists) in [
        ("", true),
        ("t", true),
        ("t/p=1", true),
        ("t/p=2", false),
        ("t/p=1/x", false),
        ("u", false),
    ] {
        let implied =
            catalog.snapshot().implies_folder(&catalog.warehouse().join(folder).unwrap()).await;
        assert_eq!(implied.unwrap(), exists, "{folder}");
    }

    let (stores, made) = (catalog.stores(), at("s3://b/made"));
    stores.make_folder(&made).await.unwrap();
    assert_eq!(stores.find(&made).await.unwrap(), Some(Found::Folder(made.clone())));
    stores.delete_tree(&made).await.unwrap();
    assert_eq!(stores.find(&made).await.unwrap(), None);
}

#[tokio::test]
async fn a_stream_that_fails_leaves_no_file() {
    let catalog = Bucket::default().catalog();
    for size in [1, 9 << 20] {
        let pieces = [Ok(vec![0_u8; size].into()), Err(Error::Invalid("cut".into()))];
        assert!(
            catalog
                .stores()
                .write(&at("s3://b/file"), futures::stream::iter(pieces))
                .await
                .is_err()
        );
        assert_eq!(catalog.stores().head(&at("s3://b/file")).await.unwrap(), None);
    }
}
