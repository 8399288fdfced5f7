//! Speaks HTTP on a thread of its own, within limits that keep any client from harming the run.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tokio::time::sleep;

/// One more ends the oldest. So idle clients neither shut a scraper out, nor use up the descriptors
/// that the guest and the profile need.
const MOST_CONNECTIONS: usize = 16;
/// For the request line and the headers together. A body is never read.
const LARGEST_HEAD_BYTES: usize = 64 << 10;
const TIME_FOR_HEAD: Duration = Duration::from_secs(10);
const TIME_TO_TAKE_ANSWER: Duration = Duration::from_secs(120);
/// Accepting fails for as long as the process has no descriptor to spare.
const REST_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Dropping it closes the port.
pub struct Listener {
    address: SocketAddr,
    /// Nothing is ever sent: the thread waits for the channel to close.
    _keeps_thread: oneshot::Sender<()>,
}

impl Listener {
    pub fn start<Answer>(
        address: SocketAddr,
        answer: impl Fn(Parts) -> Answer + Clone + Send + 'static,
    ) -> io::Result<Self>
    where
        Answer: Future<Output = Response<Full<Bytes>>> + Send + 'static,
    {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let address = listener.local_addr()?;
        let (keeps_thread, end) = oneshot::channel();
        runtime.spawn(accept_all(listener, answer));
        thread::Builder::new()
            .name("server".to_owned())
            .spawn(move || runtime.block_on(end))?;
        Ok(Self {
            address,
            _keeps_thread: keeps_thread,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

async fn accept_all<Answer>(
    listener: TcpListener,
    answer: impl Fn(Parts) -> Answer + Clone + Send + 'static,
) where
    Answer: Future<Output = Response<Full<Bytes>>> + Send + 'static,
{
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(REST_AFTER_FAILURE).await;
            continue;
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() == MOST_CONNECTIONS
            && let Some(oldest) = connections.pop_front()
        {
            oldest.abort();
            // Its descriptor is free only once it has ended.
            _ = oldest.await;
        }
        connections.push_back(tokio::spawn(serve(stream, answer.clone())));
    }
}

/// Answers one request. A client that fails or is too slow has only itself to harm.
async fn serve<Answer>(stream: TcpStream, answer: impl Fn(Parts) -> Answer)
where
    Answer: Future<Output = Response<Full<Bytes>>>,
{
    let answered = &Notify::new();
    let service = service_fn(move |request: Request<Incoming>| {
        let response = answer(request.into_parts().0);
        async move {
            let response = response.await;
            answered.notify_one();
            Ok::<_, Infallible>(response)
        }
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(TIME_FOR_HEAD)
        .max_buf_size(LARGEST_HEAD_BYTES)
        .keep_alive(false)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service);
    let too_late = async {
        answered.notified().await;
        sleep(TIME_TO_TAKE_ANSWER).await;
    };
    tokio::select! {
        _ = connection => {}
        () = too_late => {}
    }
}
