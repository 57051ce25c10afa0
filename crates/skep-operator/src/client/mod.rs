//! The other end of [`crate::protocol`]. It needs a kubeconfig and nothing else.

mod local;

use std::pin::Pin;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::api::{DeleteParams, ObjectMeta, PostParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use skep_api::{Access, ConditionType, HiveQuery, HiveQuerySpec, RunStatus};
use tokio::io::AsyncRead;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

pub use local::LocalFiles;

use crate::protocol::{Frame, TOKEN_HEADER, UPLOAD_KEY_HEADER, secret};
use crate::{Error, Result};

/// How long an operator gets to notice a run, or to come back after a restart.
const OPERATOR_PATIENCE: Duration = Duration::from_secs(60);

/// One namespace of the kubeconfig's current cluster.
pub struct Cluster {
    client: Client,
    namespace: String,
    queries: Api<HiveQuery>,
}

/// A run that the operator has taken up.
pub struct RemoteRun<'a> {
    cluster: &'a Cluster,
    name: String,
    access: Access,
}

pub struct Frames(Pin<Box<dyn AsyncRead + Send>>);

impl Cluster {
    pub async fn connect(namespace: Option<String>) -> Result<Self> {
        let config = kube::Config::infer().await.map_err(|error| {
            Error::Unavailable(format!("cannot find a cluster; is KUBECONFIG set? {error}"))
        })?;
        let client = Client::try_from(config)?;
        let namespace = namespace.unwrap_or_else(|| client.default_namespace().into());
        Ok(Self { queries: Api::namespaced(client.clone(), &namespace), client, namespace })
    }

    pub async fn create(&self, spec: HiveQuerySpec) -> Result<HiveQuery> {
        // Not `generateName`: a request that is sent twice must not run the script twice.
        let metadata =
            ObjectMeta { name: Some(format!("sql-{:.12}", secret())), ..Default::default() };
        let query = HiveQuery { metadata, spec, status: None };
        match self.queries.create(&PostParams::default(), &query).await {
            Err(kube::Error::Api(status)) if status.code == 404 && status.details.is_none() => {
                Err(Error::Unavailable(
                    "the cluster has no HiveQuery resource: install skep's chart".into(),
                ))
            }
            created => Ok(created?),
        }
    }

    pub async fn get(&self, name: &str) -> Result<HiveQuery> {
        self.queries.get_opt(name).await?.ok_or_else(|| {
            Error::Invalid(format!(
                "there is no HiveQuery {name} in the namespace {}",
                self.namespace
            ))
        })
    }

    /// Deletes the run, if it is there. That cancels it and removes its files.
    pub async fn delete(&self, name: &str) -> Result<()> {
        match self.queries.delete(name, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }

    /// Waits until the operator has taken the run up.
    pub async fn reach(&self, query: HiveQuery) -> Result<RemoteRun<'_>> {
        let name = query.name_any();
        let access = self.wait(query, |status| status.access.clone()).await?;
        Ok(RemoteRun { cluster: self, name, access })
    }

    /// Watches the status until `find` finds something in it.
    async fn wait<T>(
        &self,
        mut query: HiveQuery,
        find: impl Fn(&RunStatus) -> Option<T>,
    ) -> Result<T> {
        let name = query.name_any();
        let only = WatchParams::default().fields(&format!("metadata.name={name}"));
        let found = async {
            loop {
                if let Some(found) = query.status.as_ref().and_then(&find) {
                    return Ok(found);
                }
                let version = query.resource_version().unwrap_or_default();
                let mut changes = self.queries.watch(&only, &version).await?.boxed();
                while let Ok(Some(WatchEvent::Modified(changed))) = changes.try_next().await {
                    if let Some(found) = changed.status.as_ref().and_then(&find) {
                        return Ok(found);
                    }
                }
                query = self.get(&name).await?;
            }
        };
        timeout(OPERATOR_PATIENCE, found).await.unwrap_or_else(|_| {
            Err(Error::Unavailable(format!(
                "no operator attends to the HiveQuery {name}; is skep running in the namespace {}?",
                self.namespace
            )))
        })
    }
}

impl RemoteRun<'_> {
    /// The run's results from their start, following it until it ends.
    pub async fn results(&self) -> Result<Frames> {
        Ok(Frames(self.get("results", &[]).await?))
    }

    pub async fn logs(&self) -> Result<Frames> {
        Ok(Frames(self.get("logs", &[]).await?))
    }

    /// Why the run failed, once an operator has said so. It explains a lost connection.
    pub async fn failure(&self) -> Result<Option<String>> {
        let failure = |status: &RunStatus| {
            let failed = status.condition(ConditionType::Failed);
            status.is_finished().then(|| failed.map(|failed| failed.message.clone()))
        };
        self.cluster.wait(self.cluster.get(&self.name).await?, failure).await
    }

    async fn get(
        &self,
        what: &str,
        query: &[(&str, &str)],
    ) -> Result<Pin<Box<dyn AsyncRead + Send>>> {
        let body = self.send(self.request(Method::GET, what, query), Vec::new()).await?;
        Ok(Box::pin(StreamReader::new(body.into_data_stream().map_err(std::io::Error::other))))
    }

    async fn post(
        &self,
        what: &str,
        query: &[(&str, &str)],
        key: &str,
        body: Vec<u8>,
    ) -> Result<()> {
        let request = self.request(Method::POST, what, query).header(UPLOAD_KEY_HEADER, key);
        self.send(request, body).await.map(drop)
    }

    fn request(
        &self,
        method: Method,
        what: &str,
        query: &[(&str, &str)],
    ) -> http::request::Builder {
        let (namespace, service, name) =
            (&self.cluster.namespace, &self.access.service, &self.name);
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let uri = format!(
            "/api/v1/namespaces/{namespace}/services/{service}/proxy/v1/runs/{name}/{what}?{query}"
        );
        Request::builder().method(method).uri(uri).header(TOKEN_HEADER, &self.access.token)
    }

    async fn send(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<kube::client::Body> {
        let request = request.body(body.into()).map_err(kube::Error::HttpError)?;
        let response = self.cluster.client.send(request).await?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        // The API server refuses in JSON, and the operator in plain text.
        let text = response.into_body().collect_bytes().await?;
        Err(Error::Unavailable(match serde_json::from_slice::<kube::core::Status>(&text) {
            Ok(status) => format!("cannot reach the operator: {}", status.message),
            Err(_) => String::from_utf8_lossy(&text).into_owned(),
        }))
    }
}

impl Frames {
    /// The next frame. There is none after [`Frame::End`].
    pub async fn next(&mut self) -> Result<Frame> {
        Frame::read(&mut self.0).await.map_err(Error::Disconnected)
    }
}
