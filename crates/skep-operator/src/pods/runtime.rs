//! An executor in a user's image, with the user's variables.
//!
//! An init container of skep's own image copies a kit into a shared folder: the binary, its C
//! library and that library's loader. The loader starts the executor, so nothing in the user's
//! image is needed, and nothing in it changes for the user's programs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use k8s_openapi::api::core::v1::{
    Container, EmptyDirVolumeSource, EnvFromSource, EnvVar, EnvVarSource, Pod, SecretEnvSource,
    SecretKeySelector, Volume, VolumeMount,
};
use skep_api::Runtime;
use skep_session::SECRET_PREFIX;

use crate::{Error, Result};

const KIT: &str = "/.skep";
const VOLUME: &str = "skep-kit";
const LOADER: &str = "loader";
const BINARY: &str = "skep";
const AUTHORITIES: &str = "authorities.pem";
const SYSTEM_AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
const AUTHORITIES_VARIABLE: &str = "SSL_CERT_FILE";

/// Makes an executor pod fit for the programs of `runtime`.
pub fn apply(pod: &mut Pod, runtime: &Runtime) {
    let Some(spec) = &mut pod.spec else { return };
    let Some(container) = spec.containers.first_mut() else { return };
    add_variables(container, runtime);
    let Some(image) = &runtime.image else { return };
    let mount = VolumeMount { name: VOLUME.into(), mount_path: KIT.into(), ..Default::default() };
    spec.init_containers.get_or_insert_default().push(Container {
        name: "kit".into(),
        args: Some(vec!["kit".into(), KIT.into()]),
        env: None,
        env_from: None,
        volume_mounts: Some(vec![mount.clone()]),
        ..container.clone()
    });
    spec.volumes.get_or_insert_default().push(Volume {
        name: VOLUME.into(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Default::default()
    });
    let in_kit = |name| format!("{KIT}/{name}");
    container.image = Some(image.clone());
    // Kubernetes chooses by the tag. The chart's policy is about skep's own image.
    container.image_pull_policy = None;
    container.command =
        Some(vec![in_kit(LOADER), "--library-path".into(), KIT.into(), in_kit(BINARY)]);
    container
        .volume_mounts
        .get_or_insert_default()
        .push(VolumeMount { read_only: Some(true), ..mount });
    let variables = container.env.get_or_insert_default();
    if !variables.iter().any(|variable| variable.name == AUTHORITIES_VARIABLE) {
        let (name, value) = (AUTHORITIES_VARIABLE.into(), Some(in_kit(AUTHORITIES)));
        variables.push(EnvVar { name, value, ..Default::default() });
    }
}

/// Under a prefix, so that none of them can change what the executor itself does.
fn add_variables(container: &mut Container, runtime: &Runtime) {
    let variables = container.env.get_or_insert_default();
    for (name, value) in runtime.plain_variables() {
        // Kubernetes would replace `$(NAME)` with one of the executor's own variables.
        let (name, value) = (format!("{SECRET_PREFIX}{name}"), Some(value.replace('$', "$$")));
        variables.push(EnvVar { name, value, ..Default::default() });
    }
    for (name, secret) in runtime.secret_variables() {
        let key = SecretKeySelector {
            name: secret.name.clone(),
            key: secret.key.clone(),
            optional: None,
        };
        let value_from = Some(EnvVarSource { secret_key_ref: Some(key), ..Default::default() });
        variables.push(EnvVar { name: format!("{SECRET_PREFIX}{name}"), value: None, value_from });
    }
    let secrets = runtime.env_from.iter().map(|source| EnvFromSource {
        prefix: Some(SECRET_PREFIX.into()),
        secret_ref: Some(SecretEnvSource { name: source.secret_ref.name.clone(), optional: None }),
        ..Default::default()
    });
    container.env_from.get_or_insert_default().extend(secrets);
}

/// Copies this program, and all that it needs to run, into `folder`.
pub fn copy_kit(folder: &Path) -> Result<()> {
    let files = kit_files().map_err(|error| {
        Error::Unavailable(format!("cannot list the libraries that skep needs: {error}"))
    })?;
    for (name, file) in files {
        fs::copy(&file, folder.join(name)).map_err(Error::file(&file))?;
    }
    let authorities = fs::read(SYSTEM_AUTHORITIES).unwrap_or_default();
    fs::write(folder.join(AUTHORITIES), authorities).map_err(Error::file(folder))
}

/// Each with its name in the kit.
fn kit_files() -> io::Result<Vec<(String, PathBuf)>> {
    let maps = fs::read_to_string("/proc/self/maps")?;
    let mut mapped = maps.lines().filter_map(|line| line.split_whitespace().nth(5));
    let loader =
        mapped.find(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with("ld-")));
    let loader = loader.ok_or_else(|| io::Error::other("it has no dynamic loader"))?;
    let binary = std::env::current_exe()?;
    let listing = Command::new(loader).arg("--list").arg(&binary).output()?;
    let mut files = vec![(LOADER.to_owned(), loader.into()), (BINARY.to_owned(), binary)];
    // A line is `libc.so.6 => /lib/libc.so.6 (0x7f00)`.
    for line in String::from_utf8_lossy(&listing.stdout).lines() {
        if let [name, "=>", path, _] = line.split_whitespace().collect::<Vec<_>>()[..]
            && !name.contains('/')
        {
            files.push((name.to_owned(), path.into()));
        }
    }
    Ok(files)
}
