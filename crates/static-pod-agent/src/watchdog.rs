//! What the agent does from its start, with or without the API.

use std::collections::BTreeMap;
use std::{io, path::Path, time::Duration};

use anyhow::{Result, ensure};
use http::Request;
use jiff::Timestamp;
use kube::{Client, Config};
use tokio::time::{sleep, timeout};

use crate::host::{self, Host};
use crate::trial::{Answer, Seen, Trial};

const PERIOD: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// One probe that fails is not worth a second restart.
const FAILED_PROBES: u32 = 10;

/// Tells whether the agent still sees the node's folders.
#[derive(Clone)]
pub struct Mounts {
    host: Host,
    at_start: Vec<String>,
}

impl Mounts {
    pub fn new(host: &Host) -> io::Result<Self> {
        Ok(Self { at_start: Self::sources(host)?, host: host.clone() })
    }

    fn sources(host: &Host) -> io::Result<Vec<String>> {
        Ok(host.mount_sources(&host::read(Path::new("/proc/self/mountinfo"))?.unwrap_or_default()))
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            Self::sources(&self.host)? == self.at_start,
            "a folder was moved or deleted on the node: ending, so that it is mounted afresh"
        );
        Ok(())
    }
}

/// Returns when the agent has to be started again.
pub async fn run(mounts: Mounts, limit: Duration) -> anyhow::Error {
    let (host, mut failures) = (&mounts.host, BTreeMap::new());
    let mut complaints = Vec::new();
    loop {
        if let Err(error) = mounts.check() {
            return error;
        }
        let mut errors = Vec::new();
        for file in Trial::files(host).map_err(|error| errors.push(error)).unwrap_or_default() {
            let failures = failures.entry(file.clone()).or_default();
            errors.extend(attend(host, &file, failures, limit).await.err());
        }
        if !host.installed_launcher().exists() && host.is_in_use().unwrap_or(true) {
            errors.extend(host.install_programs().err());
        }
        let errors: Vec<_> = errors.iter().map(io::Error::to_string).collect();
        for error in errors.iter().filter(|error| !complaints.contains(*error)) {
            tracing::error!("{error}");
        }
        complaints = errors;
        sleep(PERIOD).await;
    }
}

async fn attend(host: &Host, file: &str, failures: &mut u32, limit: Duration) -> io::Result<()> {
    let Some(trial) = Trial::load(host, file)?.filter(Trial::is_open) else {
        *failures = 0;
        return Ok(());
    };
    let replaced = trial.is_replaced()?;
    let answer = probe(&trial.url).await;
    let is_well = answer == Answer::Ready && (replaced || trial.restart.is_none());
    *failures = if is_well { 0 } else { failures.saturating_add(1) };
    // A reconcile may have begun another trial during the probe.
    if Trial::load(host, file)?.as_ref() != Some(&trial) {
        return Ok(());
    }
    let in_doubt = *failures < FAILED_PROBES;
    trial.advance(host, Seen { replaced, answer, in_doubt, now: Timestamp::now() }, limit)
}

/// Like the kubelet's probe, it sends no credentials and verifies no certificate.
async fn probe(url: &str) -> Answer {
    let ask = async {
        let path = url.find("/readyz")?;
        let mut config = Config::new(url[..path].parse().ok()?);
        (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
        config.default_retry = false;
        let request = Request::get(&url[path..]).body(Vec::new().into()).ok()?;
        Some(Client::try_from(config).ok()?.send(request).await)
    };
    match timeout(PROBE_TIMEOUT, ask).await {
        // An API server listens only once it has reached etcd, also one that admits no strangers.
        Ok(Some(Ok(reply))) if matches!(reply.status().as_u16(), 200 | 401 | 403) => Answer::Ready,
        Ok(Some(Err(error))) if is_refused(&error) => Answer::Refused,
        _ => Answer::Unready,
    }
}

fn is_refused(error: &(dyn std::error::Error + 'static)) -> bool {
    std::iter::successors(Some(error), |error| (*error).source())
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_probe_tells_a_server_that_is_gone_from_one_that_is_not_ready() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let replies = [(200, Answer::Ready), (500, Answer::Unready), (401, Answer::Ready)];
        let server = std::thread::spawn(move || {
            for ((status, _), stream) in replies.into_iter().zip(listener.incoming()) {
                let mut stream = stream.unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert_eq!(head[0], "GET /readyz HTTP/1.1");
                write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").unwrap();
            }
        });
        for (_, answer) in replies {
            assert_eq!(probe(&format!("http://{address}/readyz")).await, answer);
        }
        server.join().unwrap();
        assert_eq!(probe(&format!("https://{address}/readyz")).await, Answer::Refused);
    }
}
