//! A download over a link that keeps breaking.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use anyhow::Result;
use quorate_core::Store;
use quorate_launcher::settings::SEED_FILE;
use quorate_workload::cipher::Identities;
use quorate_workload::mover::INTERRUPTED;

use super::{snapshot, store};
use crate::fetch::download;
use crate::job::exit_code;
use crate::progress::{Progress, STALL};
use crate::secrets::Secrets;
use crate::store::Folder;

/// `reply` gets the lines of a request's head. Returns the endpoint.
fn listen(reply: impl Fn(&[String]) -> Vec<u8> + Send + 'static) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let endpoint = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(50) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            stream.write_all(&reply(&head)).unwrap();
        }
    });
    Ok(endpoint)
}

/// Answers each request with at most `piece` bytes of the snapshot, and with none after `end`.
fn serve(piece: usize, end: usize) -> Result<String> {
    let file = snapshot();
    listen(move |head| {
        let range = head.iter().find_map(|line| line.strip_prefix("range: bytes="));
        let from = range.and_then(|range| range.split('-').next()?.parse().ok());
        let (status, from) = from.map_or(("200 OK", 0), |from| ("206 Partial Content", from));
        let (size, last) = (file.len(), file.len() - 1);
        let head = format!(
            "HTTP/1.1 {status}\r\ncontent-length: {}\r\ncontent-range: bytes {from}-{last}/{size}\r\n\
             etag: \"1\"\r\nconnection: close\r\n\r\n",
            size - from
        );
        [head.as_bytes(), &file[from..(from + piece).min(size).min(end)]].concat()
    })
}

async fn fetch(endpoint: String) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    for key in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        fs::write(scratch.path().join(key), "test")?;
    }
    let store = Store { endpoint: Some(endpoint), ..store("s3://bucket") };
    let folder = Folder::open(&store, &Secrets::new(scratch.path()), scratch.path(), STALL)?;
    let (identities, progress) = (Identities::none(""), Progress::unwatched());
    download(&folder, "file.db", &identities, scratch.path(), &progress).await??.finish(|| ())?;
    Ok(fs::read(scratch.path().join(SEED_FILE))?)
}

#[tokio::test]
async fn a_download_goes_on_after_any_number_of_breaks_for_as_long_as_it_advances() -> Result<()> {
    assert!(fetch(serve(100_000, usize::MAX)?).await? == snapshot());
    assert!(fetch(serve(100_000, 200_000)?).await.is_err_and(|it| it.is::<object_store::Error>()));
    Ok(())
}

#[tokio::test]
async fn a_store_that_is_away_interrupts_a_job_and_one_that_refuses_fails_it() -> Result<()> {
    let answer = |head: &'static str| listen(move |_| head.into());
    for (endpoint, code) in [
        (answer("")?, INTERRUPTED),
        (serve(100_000, 200_000)?, INTERRUPTED),
        (answer("HTTP/1.1 503 Busy\r\n\r\n")?, INTERRUPTED),
        (answer("HTTP/1.1 429 Too Many Requests\r\n\r\n")?, INTERRUPTED),
        (answer("HTTP/1.1 408 Request Timeout\r\n\r\n")?, INTERRUPTED),
        (answer("HTTP/1.1 403 Forbidden\r\n\r\n")?, 1),
        (answer("HTTP/1.1 404 Not Found\r\n\r\n")?, 1),
    ] {
        let failure = fetch(endpoint).await.unwrap_err();
        assert_eq!(exit_code(&failure), code, "{failure:#}");
    }
    Ok(())
}
