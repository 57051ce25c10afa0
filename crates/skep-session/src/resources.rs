//! ADD, LIST and DELETE of the files and archives that TRANSFORM's programs find beside them.

use std::collections::BTreeMap;

use skep_hiveql::ast::ResourceKind;
use skep_mapreduce::SideFile;

use crate::execution::Execution;
use crate::job::{before_tasks, into_plan_error};
use crate::{Error, Result, Session};

#[derive(Clone)]
pub(crate) struct Resource {
    kind: ResourceKind,
    /// As it was typed.
    path: String,
    pub files: Vec<SideFile>,
}

/// The path on the caller's disk that follows ADD FILE, unless it is a store's URL.
pub(crate) fn local_path(text: &str) -> Option<&str> {
    let path = text.rsplit_once('#').map_or(text, |(path, _)| path);
    (path.starts_with("file:") || !path.contains("://")).then_some(path)
}

impl Session {
    /// As ADD FILE and ADD ARCHIVE, except that a path with no scheme is in the warehouse's store.
    pub async fn add_side_files(&mut self, files: &[String], archives: &[String]) -> Result<()> {
        self.add_resources(ResourceKind::File, files, false).await?;
        self.add_resources(ResourceKind::Archive, archives, false).await
    }

    /// Gives programs these variables, beside those of the process that runs them.
    pub fn set_program_variables(&mut self, variables: BTreeMap<String, String>) {
        self.program_variables = variables;
    }

    pub(crate) async fn add_resources(
        &mut self,
        kind: ResourceKind,
        paths: &[String],
        are_local: bool,
    ) -> Result<()> {
        if kind == ResourceKind::Jar {
            return Err(Error::unsupported(crate::commands::NO_JAVA));
        }
        for path in paths {
            let files = self.find_resource(kind, path, are_local).await?;
            self.delete_resources(kind, std::slice::from_ref(path));
            self.resources.push(Resource { kind, path: path.clone(), files });
        }
        Ok(())
    }

    async fn find_resource(
        &self,
        kind: ResourceKind,
        path: &str,
        is_local: bool,
    ) -> Result<Vec<SideFile>> {
        let execution = Execution::new(self)?;
        let locate = |text: &str| {
            let on_disk = is_local && local_path(text).is_some();
            let location =
                if on_disk { self.config.host.local(text) } else { execution.locate_file(text) };
            location.map_err(into_plan_error)
        };
        let found =
            SideFile::find(path, kind == ResourceKind::Archive, self.catalog.stores(), &locate);
        match found.await {
            // An earlier statement may be what writes it.
            Err(datafusion::error::DataFusionError::Plan(_)) if self.catalog.is_rehearsal() => {
                Ok(Vec::new())
            }
            found => found.map_err(before_tasks),
        }
    }

    /// With no paths, all of the kind.
    pub(crate) fn list_resources(&self, kind: ResourceKind, paths: &[String]) -> Vec<String> {
        let listed = self.resources.iter().filter(|resource| resource.is_among(kind, paths));
        listed.map(|resource| resource.path.clone()).collect()
    }

    pub(crate) fn delete_resources(&mut self, kind: ResourceKind, paths: &[String]) {
        self.resources.retain(|resource| !resource.is_among(kind, paths));
    }
}

impl Resource {
    fn is_among(&self, kind: ResourceKind, paths: &[String]) -> bool {
        self.kind == kind && (paths.is_empty() || paths.contains(&self.path))
    }
}
