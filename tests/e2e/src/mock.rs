//! An HTTPS server on the hub that stands in for a part of someone else's platform.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, crypto::ring, pki_types::PrivateKeyDer};
use xtask::lab::HUB_ADDRESS;

use crate::waiting::RUNTIME;

pub struct Mock {
    pub url: String,
    /// Its certificate, in PEM.
    pub certificate: String,
    task: JoinHandle<()>,
}

impl Mock {
    /// `answer` gets a request's path with its query, and its body. An error is a refusal.
    pub fn start(
        answer: impl Fn(&str, &[u8]) -> Result<String> + Send + Sync + 'static,
    ) -> Result<Self> {
        let own = rcgen::generate_simple_self_signed([HUB_ADDRESS.to_string()])?;
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
        #[expect(deprecated, reason = "ring is the one provider that the workspace builds")]
        let tls = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
        let tls = tls
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![own.cert.der().clone()], key)?;
        let (acceptor, answer) = (TlsAcceptor::from(Arc::new(tls)), Arc::new(answer));
        let listener = RUNTIME.block_on(TcpListener::bind((HUB_ADDRESS, 0)))?;
        let url = format!("https://{}", listener.local_addr()?);
        let service = service_fn(move |request: Request<Incoming>| {
            let answer = answer.clone();
            async move {
                let target = request.uri().to_string();
                let body = request.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
                let (status, text) = answer(&target, &body)
                    .map_or_else(|error| (403, error.to_string()), |text| (200, text));
                let response =
                    Response::builder().status(status).header("Content-Type", "application/json");
                Ok::<_, Infallible>(response.body(Full::<Bytes>::from(text)).unwrap_or_default())
            }
        });
        let task = RUNTIME.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, service) = (acceptor.accept(stream), service.clone());
                tokio::spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    http1::Builder::new()
                        .keep_alive(false)
                        .serve_connection(stream, service)
                        .await
                        .ok()
                });
            }
        });
        Ok(Self { url, certificate: own.cert.pem(), task })
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.task.abort();
    }
}
