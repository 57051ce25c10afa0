//! What all runs share, and the operator's start and end.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use skep_api::{AnyRun, RunKind};
use skep_catalog::{Stores, system_folder};
use skep_engine::{Engine, Scheduler, SchedulerOptions, Tls};
use skep_session::{Host, SessionOptions};
use tokio::net::TcpListener;
use tokio::sync::{RwLock, Semaphore};
use tokio::task::JoinSet;

use crate::config::LOCATION_MAP_SETTING;
use crate::election::Election;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::pods::{self, Pods};
use crate::record::Folder;
use crate::run::Run;
use crate::server::{self, Attendance};
use crate::{Config, Error, Identity, Result, cleanup, controller, table};

const API_PORT: u16 = 8080;
const METRICS_PORT: u16 = 9090;
const SCHEDULER_PORT: u16 = 50050;
/// Within the 30 seconds that Kubernetes gives a pod to stop.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(20);

pub struct Operator {
    pub config: Config,
    pub stores: Arc<Stores>,
    /// Holds a folder for each run, named by its UID.
    pub folders: Folder,
    pub client: Client,
    pub config_maps: Api<ConfigMap>,
    pub scheduler: Scheduler,
    pub pods: Pods,
    pub events: Events,
    pub metrics: Metrics,
    pub attendance: Attendance,
    /// The runs that have not ended, by UID.
    pub runs: Mutex<HashMap<String, Arc<Run>>>,
    /// A lock for each `runKey` in use.
    pub run_keys: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    pub slots: Semaphore,
    /// Shared by the statements that are writing. Holding it alone keeps new ones from starting.
    pub writes: Arc<RwLock<()>>,
}

/// Runs the operator until `stop` completes.
pub async fn serve(
    config: Config,
    identity: Identity,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let operator = Arc::new(Operator::new(config, &identity).await?);
    let api = listen(&identity, API_PORT).await?;
    let monitoring = server::monitoring(operator.clone());
    tokio::spawn(axum::serve(listen(&identity, METRICS_PORT).await?, monitoring).into_future());

    let name = operator.config.service.split(':').next().unwrap_or_default();
    let election = Election::new(&operator.client, name, &identity.name);
    let mut stop = std::pin::pin!(stop);
    tokio::select! {
        () = election.win() => {}
        () = election.forward(&api, API_PORT) => {}
        () = &mut stop => return Ok(()),
    }
    tracing::info!(warehouse = %operator.config.warehouse, "leading");
    operator.metrics.leader.set(1);
    // Frames are small, and must not wait for each other.
    let api = api.tap_io(|stream| _ = stream.set_nodelay(true));
    tokio::spawn(axum::serve(api, server::api(operator.clone())).into_future());
    tokio::select! {
        led = lead(&operator, stop) => {
            election.resign().await;
            led
        }
        () = election.hold() => Err(Error::Unavailable("another replica has taken the lead".into())),
    }
}

async fn lead(operator: &Arc<Operator>, stop: impl Future<Output = ()>) -> Result<()> {
    let mut controllers = JoinSet::new();
    controllers.spawn(controller::control(operator.clone()));
    controllers.spawn(table::control(operator.clone()));
    controllers.spawn(crate::policy::control(operator.clone()));
    tokio::select! {
        _ = controllers.join_next() => {}
        _ = tokio::spawn(pods::watch(operator.clone())) => {}
        _ = tokio::spawn(cleanup::clean(operator.clone())) => {}
        () = stop => {
            // The next operator can resume a run between two writes, but not inside one.
            tracing::info!("stopping once no statement is writing");
            controllers.abort_all();
            let alone = tokio::time::timeout(SHUTDOWN_PATIENCE, operator.writes.write()).await;
            std::mem::forget(alone);
            return Ok(());
        }
    }
    Err(Error::Unavailable("a part of the operator has stopped".into()))
}

impl Operator {
    async fn new(config: Config, identity: &Identity) -> Result<Self> {
        let client = Client::try_default().await?;
        let namespace =
            Api::<Namespace>::all(client.clone()).get(client.default_namespace()).await?;
        let stores = Arc::new(Stores::from_env().confined_to(vec![config.bucket()?]));
        // Other clusters may share the warehouse, and the sweep must leave their runs alone.
        let name = format!("{}-{}", namespace.name_any(), namespace.uid().unwrap_or_default());
        let runs =
            Folder { stores: stores.clone(), location: system_folder(&config.warehouse, "runs") };
        Ok(Self {
            folders: runs.child(&name),
            config_maps: Api::default_namespaced(client.clone()),
            scheduler: scheduler(&config, identity).await?,
            pods: Pods::new(&client, &config.executors, identity),
            events: Events::new(&client, &identity.name),
            metrics: Metrics::new(),
            attendance: Attendance::default(),
            runs: Mutex::default(),
            run_keys: Mutex::default(),
            slots: Semaphore::new(config.max_runs.min(Semaphore::MAX_PERMITS)),
            writes: Arc::default(),
            stores,
            client,
            config,
        })
    }

    pub fn api(&self, kind: RunKind) -> Api<AnyRun> {
        Api::default_namespaced_with(self.client.clone(), &kind.resource())
    }

    /// For a session on the warehouse that sees nothing of the operator's own machine.
    pub fn session_options(&self, engine: Engine) -> SessionOptions {
        let mappings = (!self.config.location_mappings.is_empty())
            .then(|| (LOCATION_MAP_SETTING.into(), self.config.location_map()));
        SessionOptions {
            stores: self.stores.clone(),
            warehouse: self.config.warehouse.clone(),
            engine,
            variables: Vec::new(),
            settings: mappings.into_iter().collect(),
            database: None,
            user: self.client.default_namespace().into(),
            host: Host::Confined { local: None },
        }
    }

    pub fn run(&self, uid: &str) -> Option<Arc<Run>> {
        self.runs.lock().get(uid).cloned()
    }

    pub fn folder(&self, uid: &str) -> Folder {
        self.folders.child(uid)
    }
}

/// Executors dial this very pod, and trust only the certificate that it makes here.
async fn scheduler(config: &Config, identity: &Identity) -> Result<Scheduler> {
    let failed = |cause: String| Error::Unavailable(format!("cannot start the scheduler: {cause}"));
    let made = rcgen::generate_simple_self_signed([identity.ip.to_string()]);
    let made = made.map_err(|error| failed(error.to_string()))?;
    let options = SchedulerOptions {
        url: format!("https://{}", SocketAddr::new(identity.ip, SCHEDULER_PORT)),
        tls: Some(Tls {
            certificate_pem: made.cert.pem(),
            key_pem: made.signing_key.serialize_pem(),
            authority_pem: made.cert.pem(),
        }),
        keep_warm: Duration::from_secs(config.executors.idle_seconds),
    };
    let started = Scheduler::start(listen(identity, SCHEDULER_PORT).await?, options).await;
    started.map_err(|error| failed(error.to_string()))
}

async fn listen(identity: &Identity, port: u16) -> Result<TcpListener> {
    let any: IpAddr = match identity.ip {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let bound = TcpListener::bind((any, port)).await;
    bound.map_err(|error| Error::Unavailable(format!("cannot listen on port {port}: {error}")))
}
