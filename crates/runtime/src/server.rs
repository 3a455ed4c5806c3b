//! /metrics, /healthz and /readyz.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Pages {
    pub registry: Registry,
    pub ready: AtomicBool,
}

impl Pages {
    fn get(&self, path: &str) -> Response<Full<Bytes>> {
        let mut text = String::new();
        let (status, kind, body) = match path {
            "/healthz" => (StatusCode::OK, "text/plain", "ok\n"),
            "/readyz" if self.ready.load(Ordering::Relaxed) => {
                (StatusCode::OK, "text/plain", "ok\n")
            }
            "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, "text/plain", "waiting for the API\n"),
            "/metrics" => match encode(&mut text, &self.registry) {
                Ok(()) => (StatusCode::OK, OPEN_METRICS, text.as_str()),
                Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "text/plain", "cannot encode\n"),
            },
            _ => (StatusCode::NOT_FOUND, "text/plain", "try /metrics, /healthz or /readyz\n"),
        };
        let mut response = Response::new(Full::from(body.to_owned()));
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        response
    }
}

/// The kubelet probes a Pod's first address, which may be of either family.
pub(crate) async fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let without_ipv6 = (address.ip() == Ipv6Addr::UNSPECIFIED)
        .then(|| (Ipv4Addr::UNSPECIFIED, address.port()).into());
    TcpListener::bind(&Vec::from_iter([address].into_iter().chain(without_ipv6))[..]).await
}

pub(crate) async fn serve(listener: TcpListener, pages: Arc<Pages>) {
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        let pages = pages.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(pages.get(request.uri().path())))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(CONNECTION_TIMEOUT, connection));
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::metrics::Metrics;

    #[tokio::test]
    async fn serves_probes_and_metrics() {
        let mut registry = Registry::with_prefix("quorate");
        Metrics::register(&mut registry).reconciles.inc();
        let pages = Arc::new(Pages { registry, ready: AtomicBool::new(false) });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(serve(listener, pages.clone()));
        let get = async |path: &str| {
            let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
            stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.unwrap();
            reply
        };
        assert!(get("/healthz").await.starts_with("HTTP/1.1 200"));
        assert!(get("/readyz").await.starts_with("HTTP/1.1 503"));
        pages.ready.store(true, Ordering::Relaxed);
        assert!(get("/readyz").await.starts_with("HTTP/1.1 200"));
        assert!(get("/metrics").await.contains("\nquorate_reconciles_total 1\n"));
    }
}
