//! The TCP load balancer that kubeadm asks for before several control planes.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{API_PORT, Lab, Node};

const CHECK_PAUSE: Duration = Duration::from_secs(1);
const CONNECT_LIMIT: Duration = Duration::from_secs(1);

struct Backend {
    node: Node,
    is_ready: AtomicBool,
    connections: Mutex<Vec<Weak<TcpStream>>>,
}

/// Runs until the lab is taken down.
pub fn run() -> Result<()> {
    let lab = Lab::open(&Lab::location()?)?;
    let listener = TcpListener::bind((lab.shape.network.hub(), API_PORT))?;
    let backend = |node| Backend { node, is_ready: false.into(), connections: Mutex::default() };
    let backends: Vec<_> = lab.nodes().into_iter().map(backend).collect();
    let backends = &backends;
    thread::scope(|scope| {
        for backend in backends {
            scope.spawn(|| backend.watch());
        }
        for (turn, client) in listener.incoming().flatten().enumerate() {
            // A client that gets no server sees its connection close.
            scope.spawn(move || serve(backends, turn, &client).ok());
        }
    });
    Ok(())
}

fn serve(backends: &[Backend], turn: usize, client: &TcpStream) -> Result<()> {
    let ready: Vec<_> = backends.iter().filter(|it| it.is_ready.load(Ordering::Relaxed)).collect();
    let mut in_turn = (0..ready.len()).map(|step| ready[(turn + step) % ready.len()]);
    let server = in_turn.find_map(|backend| backend.connect().ok()).context("none is ready")?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| pour(client, &server));
        pour(&server, client);
    });
    Ok(())
}

fn pour(mut from: &TcpStream, mut to: &TcpStream) {
    // However one side ends, the other has to learn of it.
    let _ = io::copy(&mut from, &mut to);
    let _ = to.shutdown(Shutdown::Both);
}

impl Backend {
    fn connect(&self) -> io::Result<Arc<TcpStream>> {
        let address = (self.node.address(), API_PORT).into();
        let stream = Arc::new(TcpStream::connect_timeout(&address, CONNECT_LIMIT)?);
        let mut connections = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
        connections.retain(|it| it.strong_count() > 0);
        connections.push(Arc::downgrade(&stream));
        Ok(stream)
    }

    /// Two failed checks in a row end a server's connections, which would hang if it is dead.
    fn watch(&self) {
        let node = &self.node;
        loop {
            let is_ready = node.has_api_server()
                && node.lab.api_is_ready(node.address(), Command::new("curl")).is_ok();
            let was_ready = self.is_ready.swap(is_ready, Ordering::Relaxed);
            if !is_ready && !was_ready {
                let mut open = self.connections.lock().unwrap_or_else(PoisonError::into_inner);
                for stream in open.drain(..).filter_map(|it| it.upgrade()) {
                    let _ = stream.shutdown(Shutdown::Both);
                }
            }
            thread::sleep(CHECK_PAUSE);
        }
    }
}
