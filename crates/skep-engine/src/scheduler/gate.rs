//! The scheduler's only port. An executor proves who it is with the secret that it was launched
//! with, once; Ballista's own service, which trusts every caller, is never exposed.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use datafusion::common::Result;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use socket2::SockRef;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, UnboundedSender, WeakUnboundedSender};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::metadata::MetadataMap;
use tonic::server::{Grpc, StreamingService};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Response, Status, Streaming};
use tonic_prost::ProstCodec;

use super::Tls;
use super::events::Event;
use super::orders::Outgoing;
use super::state::{Link, State};
use crate::error::external;
use crate::wire::protocol::{self, Order, Report, Update};

/// An executor that leaves a ping unanswered for this long is taken for lost.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(25);
/// A wide stage's executors all dial at once. Past the usual 128, some would wait for many seconds.
const BACKLOG: i32 = 4096;

pub(super) fn open(
    listener: TcpListener,
    tls: Option<Tls>,
    state: Arc<Mutex<State>>,
    events: UnboundedSender<Event>,
    stop: CancellationToken,
) -> Result<()> {
    let mut server = Server::builder()
        .http2_keepalive_interval(Some(HEARTBEAT_INTERVAL))
        .http2_keepalive_timeout(Some(HEARTBEAT_TIMEOUT));
    if let Some(tls) = tls {
        let identity = Identity::from_pem(tls.certificate_pem, tls.key_pem);
        server = server.tls_config(ServerTlsConfig::new().identity(identity)).map_err(external)?;
    }
    SockRef::from(&listener).listen(BACKLOG)?;
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let gate = Gate { state, events, stop: stop.clone() };
    tokio::spawn(async move {
        if let Err(error) =
            server.serve_with_incoming_shutdown(gate, incoming, stop.cancelled()).await
        {
            tracing::error!(%error, "the scheduler no longer accepts executors");
        }
    });
    Ok(())
}

#[derive(Clone)]
struct Gate {
    state: Arc<Mutex<State>>,
    events: UnboundedSender<Event>,
    stop: CancellationToken,
}

impl Gate {
    /// Links the caller to the executor that it proves to be, and returns that executor's id.
    fn admit(
        &self,
        headers: &MetadataMap,
        orders: UnboundedSender<Outgoing>,
    ) -> Result<String, Status> {
        let header = |name| headers.get(name).and_then(|v| v.to_str().ok()).unwrap_or_default();
        let (id, secret) = (header(protocol::ID_HEADER), header(protocol::SECRET_HEADER));
        let mut state = self.state.lock();
        let executor = state.executors.get_mut(id).filter(|executor| {
            let proven = executor.spec.secret.as_bytes().ct_eq(secret.as_bytes());
            bool::from(proven) && matches!(executor.link, Link::Starting)
        });
        let executor =
            executor.ok_or_else(|| Status::unauthenticated("no such executor is awaited"))?;
        if header(protocol::VERSION_HEADER) != protocol::VERSION {
            let message = format!("the scheduler is skep {}", protocol::VERSION);
            return Err(Status::failed_precondition(message));
        }
        executor.link = Link::Open(orders);
        Ok(id.to_owned())
    }

    /// An attempt that cannot be sent ends as if the executor had failed at it.
    fn encode(&self, executor: &str, order: Outgoing) -> Option<Order> {
        let fail = |report: Box<Report>| {
            let update = Update { report: Some(*report), draining: false };
            self.events.send(Event::Update { executor: executor.to_owned(), update }).ok();
        };
        order.encode().map_err(fail).ok()
    }

    /// The state drops `link` when it drops the executor.
    async fn listen(
        self,
        executor: String,
        link: WeakUnboundedSender<Outgoing>,
        mut updates: Streaming<Update>,
    ) {
        self.events.send(Event::Connected).ok();
        while let Ok(Some(update)) = updates.message().await
            && link.strong_count() > 0
        {
            self.events.send(Event::Update { executor: executor.clone(), update }).ok();
        }
        self.events.send(Event::Disconnected(executor)).ok();
    }
}

impl StreamingService<Update> for Gate {
    type Response = Order;
    type ResponseStream = BoxStream<'static, Result<Order, Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Streaming<Update>>) -> Self::Future {
        let (sender, orders) = mpsc::unbounded_channel();
        let link = sender.downgrade();
        ready(self.admit(request.metadata(), sender).map(|executor| {
            tokio::spawn(self.clone().listen(executor.clone(), link, request.into_inner()));
            let gate = self.clone();
            let orders = UnboundedReceiverStream::new(orders)
                .filter_map(move |order| ready(gate.encode(&executor, order).map(Ok)));
            Response::new(orders.take_until(self.stop.clone().cancelled_owned()).boxed())
        }))
    }
}

impl Service<http::Request<Body>> for Gate {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let gate = self.clone();
        async move {
            if request.uri().path() != protocol::METHOD {
                return Ok(Status::unimplemented("no such method").into_http());
            }
            let mut grpc = Grpc::new(ProstCodec::<Order, Update>::default())
                .apply_max_message_size_config(Some(protocol::MAX_UPDATE_BYTES), None);
            Ok(grpc.streaming(gate, request).await)
        }
        .boxed()
    }
}
