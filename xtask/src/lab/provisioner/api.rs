//! The Kubernetes API through `kubectl proxy`. A request takes milliseconds this way, where a
//! new kubectl takes a tenth of a second that every test would wait for.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::API_SOCKET;

/// Each new watch replays every object, which retries whatever failed.
const WATCH_SECONDS: u64 = 30;

/// Returns the status and the body. With HTTP/1.0 the body is never chunked.
fn open(method: &str, path: &str, body: &str) -> Result<(u16, impl BufRead + use<>)> {
    let mut stream = UnixStream::connect(API_SOCKET).context("cannot reach kubectl proxy")?;
    stream.set_read_timeout(Some(Duration::from_secs(WATCH_SECONDS + 15)))?;
    let format = match method {
        "PATCH" => "merge-patch+json",
        _ => "json",
    };
    let request = format!(
        "{method} {path} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/{format}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    let mut response = BufReader::new(stream);
    let head: Vec<_> =
        (&mut response).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let status = head.first().and_then(|line| line.split(' ').nth(1));
    Ok((status.context("no response")?.parse()?, response))
}

/// Creating what exists and deleting what does not both succeed, since events repeat.
pub fn request(method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
    let body = body.map(Value::to_string).unwrap_or_default();
    let (status, mut response) = open(method, path, &body)?;
    let mut text = String::new();
    response.read_to_string(&mut text)?;
    ensure!(
        matches!((method, status), (_, 200..300) | ("POST", 409) | ("DELETE", 404)),
        "{method} {path}: {status} {text}"
    );
    Ok(serde_json::from_str(&text)?)
}

/// Calls `handle` with every object of a collection and then with each change, for a while.
pub fn watch(collection: &str, mut handle: impl FnMut(&Value)) -> Result<()> {
    let path = format!("{collection}?watch=true&timeoutSeconds={WATCH_SECONDS}");
    let (status, response) = open("GET", &path, "")?;
    ensure!(status == 200, "GET {path}: {status}");
    for line in response.lines() {
        let event: Value = serde_json::from_str(&line?)?;
        if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
            handle(&event["object"]);
        }
    }
    Ok(())
}
