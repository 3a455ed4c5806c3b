//! tonic's channel to one address.

#[cfg(test)]
mod tests;

use std::time::Duration;

use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Uri};

use crate::Error;
use crate::error::root_cause;

/// For TCP's handshake, and for the answer to a ping.
const ROUND_TRIP: Duration = Duration::from_secs(2);
const TLS_HANDSHAKE: Duration = Duration::from_secs(8);
/// A machine that lost power, or a frozen process, leaves a connection open and says nothing. etcd
/// hangs up on a client that pings more often than every 5 s, or often with no call open.
const PING: Duration = Duration::from_secs(6);
/// So much of a snapshot may be on its way.
const WINDOW: u32 = 2 << 20;

/// It dials at its first call, and again after a failure.
pub(crate) fn lazy(url: &str, tls: Option<ClientTlsConfig>) -> Result<Channel, Error> {
    let uri: Uri = url.parse().map_err(|_| Error::Other(format!("{url:?} is no URL")))?;
    let mut endpoint = Endpoint::from(uri)
        .connect_timeout(ROUND_TRIP)
        .http2_keep_alive_interval(PING)
        .keep_alive_timeout(ROUND_TRIP)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(2 * WINDOW);
    if let Some(tls) = tls {
        let configured = endpoint.tls_config(tls.timeout(TLS_HANDSHAKE));
        endpoint =
            configured.map_err(|why| Error::Other(format!("{url}: {}", root_cause(&why))))?;
    }
    Ok(endpoint.connect_lazy())
}
