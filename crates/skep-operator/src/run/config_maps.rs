//! What a run takes from ConfigMaps: its script, and side files. Those are copied into the run's
//! folder, where any pod can fetch them.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use skep_api::{ConfigMapKey, FileSource, Reason};

use super::Run;
use crate::{Error, Result, paths_of};

const FOLDER: &str = "files";
const RETRY: Duration = Duration::from_secs(1);

impl Run {
    pub(super) async fn config_map_key(&self, ConfigMapKey { name, key }: &ConfigMapKey) -> String {
        let what = format!("{key} in the ConfigMap {name}");
        self.await_config_map(name, &what, |found| found.data?.remove(key)).await
    }

    pub(super) async fn side_files(&self, sources: &[FileSource]) -> Result<Vec<String>> {
        paths_of(sources, |name| self.store_config_map(name)).await
    }

    async fn store_config_map(&self, name: String) -> Result<Vec<String>> {
        let what = format!("the ConfigMap {name}");
        let ConfigMap { data, binary_data, .. } = self.await_config_map(&name, &what, Some).await;
        let mut files = Vec::new();
        for (key, text) in data.unwrap_or_default() {
            files.push((key, text.into_bytes()));
        }
        for (key, bytes) in binary_data.unwrap_or_default() {
            files.push((key, bytes.0));
        }
        let folder = self.folder.child(FOLDER).child(&name);
        let mut paths = Vec::new();
        for (key, bytes) in files {
            let file = folder.location.child(&key);
            folder.stores.put(&file, bytes.into()).await?;
            paths.push(file.to_string());
        }
        Ok(paths)
    }

    /// Waits until it exists and `pick` finds in it `what` is wanted.
    async fn await_config_map<T>(
        &self,
        name: &str,
        what: &str,
        pick: impl Fn(ConfigMap) -> Option<T>,
    ) -> T {
        let mut announced = false;
        loop {
            let cause = match self.operator.config_maps.get_opt(name).await {
                Ok(Some(found)) => match pick(found) {
                    Some(wanted) => return wanted,
                    None => "it has no such key".into(),
                },
                Ok(None) => "it does not exist".into(),
                Err(error) => Error::from(error).to_string(),
            };
            let message = format!("Waiting for {what}: {cause}");
            self.status.send_modify(|status| status.set_message(&message));
            if !std::mem::replace(&mut announced, true) {
                self.announce(Reason::WaitingForScript, &message);
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}
