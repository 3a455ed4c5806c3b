//! What may stand between a Pod and its store.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::{thread, time::Duration};

use anyhow::Result;
use xtask::lab::HUB_ADDRESS;

use crate::Background;

/// It takes connections until it is dropped.
pub struct Relay {
    pub url: String,
    _accepting: Background,
}

type Client = BufReader<TcpStream>;

/// An egress proxy. It alone knows that `host` is `server`.
pub fn proxy(host: &'static str, server: SocketAddr) -> Result<Relay> {
    start(server, move |client, server| {
        if head(client)?.starts_with(&format!("CONNECT {host}:")) {
            client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            io::copy(client, server)?;
        }
        Ok(())
    })
}

/// Refuses a part with no checksum, as Amazon's S3 does under Object Lock and MinIO does not.
pub fn demanding_checksums(server: SocketAddr) -> Result<Relay> {
    start(server, |client, server| {
        while let head = head(client)?
            && !head.is_empty()
        {
            let lower = head.to_lowercase();
            let length =
                lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = client.take(length.unwrap_or(0));
            if head.starts_with("PUT ") && !lower.contains("\nx-amz-checksum-") {
                io::copy(&mut body, &mut io::sink())?;
                let refusal = "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nObject Lock needs a checksum";
                return client.get_mut().write_all(refusal.as_bytes());
            }
            server.write_all(head.as_bytes())?;
            io::copy(&mut body, server)?;
        }
        Ok(())
    })
}

/// Empty once the client has hung up.
fn head(client: &mut Client) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head)? > 0 {}
    Ok(head)
}

fn start(
    server: SocketAddr,
    forward: impl Fn(&mut Client, &mut TcpStream) -> io::Result<()> + Copy + Send + 'static,
) -> Result<Relay> {
    let listener = TcpListener::bind((HUB_ADDRESS, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    listener.set_nonblocking(true)?;
    let accepting = Background::repeat(Duration::from_millis(10), move || {
        let Ok((client, _)) = listener.accept() else { return Ok(()) };
        let mut server = TcpStream::connect(server)?;
        let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut answers, &mut back));
        thread::spawn(move || {
            let mut client = BufReader::new(client);
            // However it ends, both sides have to learn of it.
            let _ = (
                forward(&mut client, &mut server),
                server.shutdown(Shutdown::Both),
                client.get_ref().shutdown(Shutdown::Both),
            );
        });
        Ok(())
    });
    Ok(Relay { url, _accepting: accepting })
}
