//! Dialling a member: TCP, TLS and the start of HTTP/2.

use std::time::Duration;

use h2::client::{Builder, Connection, SendRequest};
use http::Uri;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_rustls::rustls::pki_types::ServerName;
use tonic::codegen::Bytes;
use tower::BoxError;

use crate::Credentials;

/// For TCP's handshake, and for the answer to a ping.
pub(crate) const ROUND_TRIP: Duration = Duration::from_secs(2);
/// So much of a snapshot may be on its way.
pub(crate) const WINDOW: u32 = 2 << 20;
const HEADERS: u32 = 16 << 10;

pub(crate) struct Route {
    /// The scheme, the host and the port.
    pub origin: Uri,
    pub tls: Option<(Credentials, ServerName<'static>)>,
}

pub(crate) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

impl Route {
    pub async fn dial(&self) -> Result<(SendRequest<Bytes>, Connection<Box<dyn Io>>), BoxError> {
        let tcp = self.connect().await?;
        tcp.set_nodelay(true)?;
        let io: Box<dyn Io> = match &self.tls {
            Some((Credentials(tls), name)) => {
                let tls = tls.connect(name.clone(), tcp).await?;
                tls.get_ref().1.alpn_protocol().ok_or("the server does not speak HTTP/2")?;
                Box::new(tls)
            }
            None => Box::new(tcp),
        };
        let mut settings = Builder::new();
        settings.enable_push(false).max_header_list_size(HEADERS).initial_window_size(WINDOW);
        Ok(settings.initial_connection_window_size(2 * WINDOW).handshake(io).await?)
    }

    /// A name's addresses share the time, so that a silent one does not hide the next.
    async fn connect(&self) -> Result<TcpStream, BoxError> {
        let host = self.origin.authority().ok_or("the URL has no host")?.as_str();
        let addresses = Vec::from_iter(lookup_host(host).await?);
        let mut error = BoxError::from("the host has no address");
        for address in &addresses {
            match timeout(ROUND_TRIP / addresses.len() as u32, TcpStream::connect(address)).await {
                Ok(Ok(tcp)) => return Ok(tcp),
                Ok(Err(refusal)) => error = refusal.into(),
                Err(_) => error = format!("{address} does not answer").into(),
            }
        }
        Err(error)
    }
}
