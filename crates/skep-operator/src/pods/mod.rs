//! Executor pods. The scheduler decides when to start and stop one; this module does it, and
//! tells the scheduler of each pod that it has lost.

mod diagnosis;
mod runtime;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{EnvVar, Pod, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use skep_api::Runtime;
use skep_engine::{ExecutorSpec, Launcher, Loss, Pool};

pub use diagnosis::Obstacle;
pub use runtime::copy_kit;

use crate::config::{ExecutorConfig, Identity, Shape};
use crate::{Error, Operator};

pub struct Pods {
    api: Api<Pod>,
    template: Pod,
    cpu_request_percent: u64,
    /// The pods that the watch has shown, and what keeps each from starting.
    seen: Mutex<HashMap<String, Option<Obstacle>>>,
}

impl Pods {
    pub fn new(client: &Client, config: &ExecutorConfig, operator: &Identity) -> Self {
        let mut template = config.pod.clone();
        // Executors are of no use to another operator, so they go when this one's pod does.
        template.metadata.owner_references = Some(vec![OwnerReference {
            api_version: "v1".into(),
            kind: "Pod".into(),
            name: operator.name.clone(),
            uid: operator.uid.clone(),
            controller: Some(true),
            ..Default::default()
        }]);
        Self {
            api: Api::default_namespaced(client.clone()),
            template,
            cpu_request_percent: config.cpu_request_percent,
            seen: Mutex::default(),
        }
    }

    pub fn obstacle(&self, pod: &str) -> Option<Obstacle> {
        self.seen.lock().get(pod).cloned().flatten()
    }

    fn pod(&self, executor: &ExecutorSpec, cpu_millis: u64) -> Pod {
        let resources = |millis: u64| {
            let memory = skep_api::Quantity::from_bytes(executor.memory).to_string();
            let amounts = [("memory", memory), ("cpu", format!("{millis}m"))];
            Some(BTreeMap::from(amounts.map(|(name, amount)| (name.into(), Quantity(amount)))))
        };
        let mut pod = self.template.clone();
        pod.metadata.name = Some(executor.id.clone());
        for container in pod.spec.iter_mut().flat_map(|spec| &mut spec.containers) {
            container.args = Some(vec!["executor".into()]);
            container.resources = Some(ResourceRequirements {
                requests: resources(
                    cpu_millis.saturating_mul(self.cpu_request_percent).div_ceil(100),
                ),
                limits: resources(cpu_millis),
                ..Default::default()
            });
            let variables = executor.environment().into_iter().map(|(name, value)| EnvVar {
                name: name.into(),
                value: Some(value),
                ..Default::default()
            });
            container.env.get_or_insert_default().extend(variables);
        }
        pod
    }

    async fn delete(&self, name: &str) {
        match self.api.delete(name, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => tracing::warn!(pod = name, %error, "cannot delete an executor"),
            Ok(_) => tracing::debug!(pod = name, "deleted an executor"),
        }
    }
}

/// The pods of one shape, which the runs that ask for it share.
pub fn pool(operator: &Arc<Operator>, shape: &Shape, runtime: &Runtime) -> crate::Result<Pool> {
    // Side files are fetched by tasks, and are no part of a pod.
    let contents = serde_json::to_string(&(&runtime.image, &runtime.env, &runtime.env_from))?;
    let digest = crate::protocol::sha256(&contents);
    Ok(Pool {
        name: format!("{}-{}-{}m-{digest}", shape.memory, shape.max_memory, shape.cpu_millis),
        memory: shape.memory,
        max_memory: shape.max_memory,
        cores: shape.cpu_millis.div_ceil(1000) as usize,
        launcher: Arc::new(PodLauncher {
            operator: operator.clone(),
            cpu_millis: shape.cpu_millis,
            runtime: runtime.clone(),
        }),
    })
}

struct PodLauncher {
    operator: Arc<Operator>,
    cpu_millis: u64,
    runtime: Runtime,
}

#[async_trait]
impl Launcher for PodLauncher {
    async fn launch(&self, executor: &ExecutorSpec) -> Result<(), String> {
        let pods = &self.operator.pods;
        let mut pod = pods.pod(executor, self.cpu_millis);
        runtime::apply(&mut pod, &self.runtime);
        match pods.api.create(&PostParams::default(), &pod).await {
            Ok(_) => {}
            // Names are unique, so this is our own request, sent again.
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => return Err(Error::from(error).to_string()),
        }
        tracing::info!(pod = executor.id, "started an executor");
        self.operator.metrics.executors_started.inc();
        Ok(())
    }

    async fn stop(&self, id: &str) {
        self.operator.pods.delete(id).await;
    }
}

/// Follows the executor pods for as long as the operator runs.
pub async fn watch(operator: Arc<Operator>) {
    let pods = &operator.pods;
    let labels = pods.template.labels().iter().map(|(key, value)| format!("{key}={value}"));
    let selector = watcher::Config::default().labels(&labels.collect::<Vec<_>>().join(","));
    let mut events = watcher(pods.api.clone(), selector).default_backoff().boxed();
    // While the pods are listed afresh: those seen before that have not turned up yet.
    let mut missing = HashMap::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Init) => missing = pods.seen.lock().clone(),
            Ok(watcher::Event::InitApply(pod) | watcher::Event::Apply(pod)) => {
                missing.remove(&pod.name_any());
                changed(&operator, &pod);
            }
            Ok(watcher::Event::InitDone) => {
                missing.drain().for_each(|(name, _)| gone(&operator, &name))
            }
            Ok(watcher::Event::Delete(pod)) => gone(&operator, &pod.name_any()),
            Err(error) => tracing::warn!(%error, "cannot watch the executor pods"),
        }
        operator.metrics.executors.set(pods.seen.lock().len() as i64);
    }
}

fn changed(operator: &Arc<Operator>, pod: &Pod) {
    let name = pod.name_any();
    operator.pods.seen.lock().insert(name.clone(), diagnosis::obstacle(pod));
    if operator.scheduler.knows(&name) {
        if let Some(loss) = diagnosis::loss(pod) {
            report(operator, &name, loss);
        }
    } else if pod.metadata.deletion_timestamp.is_none() {
        // An earlier operator left it, or the request to delete it failed.
        let operator = operator.clone();
        tokio::spawn(async move { operator.pods.delete(&name).await });
    }
}

fn gone(operator: &Operator, name: &str) {
    operator.pods.seen.lock().remove(name);
    report(operator, name, diagnosis::deleted());
}

fn report(operator: &Operator, name: &str, loss: Loss) {
    let executors = operator.scheduler.executors();
    let Some(executor) = executors.iter().find(|executor| executor.id == name) else { return };
    tracing::warn!(pod = name, cause = loss.message, "lost an executor");
    operator.metrics.executors_lost.inc();
    for run in operator.runs.lock().values() {
        run.executor_lost(&executor.pool, &format!("lost {name}: {}", loss.message));
    }
    operator.scheduler.executor_lost(name, loss);
}
