//! Keeping the server's memory bounded, however many callers come at once. Those beyond the limits wait.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::serve::Listener;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MOST_BYTES: usize = 32_000_000;
/// The bodies of all the requests in memory.
const MOST_BYTES_AT_ONCE: usize = 2 * MOST_BYTES;
const MOST_CONNECTIONS: usize = 512;
/// A caller that stalls holds up the others for no longer than this.
const TIME_FOR_A_BODY: Duration = Duration::from_secs(10);

pub struct BodyBudget(Arc<Semaphore>);

impl BodyBudget {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(MOST_BYTES_AT_ONCE)))
    }

    /// Waits until there is room for the body. Dropping the permit frees that.
    pub async fn read(&self, body: Body) -> Result<(Bytes, OwnedSemaphorePermit), (StatusCode, String)> {
        let stated = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let room = stated.unwrap_or(MOST_BYTES).min(MOST_BYTES);
        let permit = Arc::clone(&self.0).acquire_many_owned(room as u32).await.expect("it is never closed");
        match tokio::time::timeout(TIME_FOR_A_BODY, axum::body::to_bytes(body, MOST_BYTES)).await {
            Ok(Ok(bytes)) => Ok((bytes, permit)),
            Ok(Err(cause)) if room < MOST_BYTES => Err((StatusCode::BAD_REQUEST, cause.to_string())),
            Ok(Err(_)) => Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the request is too large; the limit is {MOST_BYTES} bytes"),
            )),
            Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time".into())),
        }
    }
}

pub struct LimitedListener {
    listener: TcpListener,
    free_connections: Arc<Semaphore>,
}

/// It gives back its place when it is dropped.
pub struct Connection {
    stream: TcpStream,
    _permit: OwnedSemaphorePermit,
}

impl LimitedListener {
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, free_connections: Arc::new(Semaphore::new(MOST_CONNECTIONS)) }
    }
}

impl Listener for LimitedListener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let permit = Arc::clone(&self.free_connections).acquire_owned().await.expect("it is never closed");
        let (stream, address) = Listener::accept(&mut self.listener).await;
        stream.set_nodelay(true).ok();
        (Connection { stream, _permit: permit }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
