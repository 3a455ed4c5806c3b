//! Stands in for every member, on one port, with each one's own certificate. It keeps member lists
//! and no data, and makes none of etcd's waits.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use quorate_core::{fingerprint, names};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::rustls::ServerConfig;
use xtask::tools::DEFAULT_ETCD_VERSION;

use super::wire::{self, Add, Header, Member, Members, Status};
use crate::waiting::{RUNTIME, lock};

pub struct StandIns {
    world: World,
    server: JoinHandle<()>,
}

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    clusters: HashMap<String, Group>,
    /// The cluster and the certificate of each member that runs.
    running: HashMap<String, (String, Arc<ServerConfig>)>,
}

#[derive(Default)]
struct Group {
    members: Vec<Member>,
    applied_index: u64,
    is_silent: bool,
}

impl StandIns {
    pub fn listen(address: Ipv4Addr) -> Result<Self> {
        let maximum = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
        let listener = RUNTIME.block_on(TcpListener::bind((address, names::CLIENT_PORT)));
        let listener = listener.context("the stand-ins need etcd's client port on loopback")?;
        let world = World::default();
        let shared = world.clone();
        let server = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(shared.clone().serve(stream));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { world, server })
    }

    pub fn world(&self) -> &World {
        &self.world
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// The first label of a host or of a URL's host.
fn name_in(host: &str) -> &str {
    host.trim_start_matches("https://").split('.').next().unwrap_or_default()
}

fn listed(peer_url: &str, is_learner: bool) -> Member {
    let name = name_in(peer_url).to_owned();
    Member { id: fingerprint(name.as_bytes()), name, peer_url: peer_url.to_owned(), is_learner }
}

impl World {
    /// `founders` is the member's --initial-cluster, or empty if it joins.
    pub fn start(&self, cluster: &str, member: &str, founders: &str, tls: ServerConfig) {
        let founders =
            founders.split(',').filter_map(|it| Some(listed(it.split_once('=')?.1, false)));
        let mut state = lock(&self.0);
        let group = || Group { members: founders.collect(), ..Group::default() };
        state.clusters.entry(cluster.to_owned()).or_insert_with(group);
        state.running.insert(member.to_owned(), (cluster.to_owned(), Arc::new(tls)));
    }

    pub fn stop(&self, member: &str) {
        lock(&self.0).running.remove(member);
    }

    pub fn silence(&self, cluster: &str) {
        lock(&self.0).clusters.entry(cluster.to_owned()).or_default().is_silent = true;
    }

    async fn serve(self, stream: TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let hello = LazyConfigAcceptor::new(Default::default(), stream).await?;
        let member = name_in(hello.client_hello().server_name().context("no name")?).to_owned();
        let tls = lock(&self.0).running.get(&member).context("it does not run")?.1.clone();
        let stream = TokioIo::new(hello.into_stream(tls).await?);
        let service = service_fn(move |request: Request<Incoming>| {
            let (world, member) = (self.clone(), member.clone());
            async move {
                let call = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
                let frame = request.collect().await?.to_bytes();
                let Some(reply) = lock(&world.0).answer(&member, &call, &frame)? else {
                    return std::future::pending().await;
                };
                let mut trailers = HeaderMap::new();
                trailers.insert("grpc-status", HeaderValue::from(0));
                let trailers = std::future::ready(Some(Ok::<_, Infallible>(trailers)));
                let body = Full::new(Bytes::from(reply)).with_trailers(trailers);
                anyhow::Ok(
                    Response::builder().header("content-type", "application/grpc").body(body)?,
                )
            }
        });
        Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?)
    }
}

impl State {
    fn answer(&mut self, member: &str, call: &str, frame: &[u8]) -> Result<Option<Vec<u8>>> {
        let (cluster, _) = self.running.get(member).context("it has stopped")?;
        let group = self.clusters.get_mut(cluster).context("it has no cluster")?;
        if group.is_silent {
            return Ok(None);
        }
        let own =
            group.members.iter().find(|it| it.name == member).context("it is removed")?.clone();
        let cluster_id = fingerprint(cluster.as_bytes());
        let header = Some(Header { cluster_id, member_id: own.id, revision: 1 });
        let mut members = Vec::new();
        match call {
            "Status" => {
                let can_lead = |it: &&Member| !it.is_learner && self.running.contains_key(&it.name);
                let leader = group.members.iter().find(can_lead).map_or(0, |it| it.id);
                let (applied_index, is_learner) = (group.applied_index, own.is_learner);
                let version = DEFAULT_ETCD_VERSION.to_owned();
                let status = Status { header, version, leader, term: 2, applied_index, is_learner };
                return Ok(Some(wire::write(&status)));
            }
            "Range" | "HashKV" | "AuthStatus" | "UserList" | "RoleList" => {}
            "Alarm" => group.applied_index += 1,
            "MemberList" => members.clone_from(&group.members),
            "MemberAdd" => {
                members.push(listed(&wire::read::<Add>(frame)?.peer_url, true));
                group.members.retain(|it| it.id != members[0].id);
                group.members.extend(members.clone());
            }
            "MemberPromote" => {
                let id = wire::read::<Member>(frame)?.id;
                group.members.iter_mut().for_each(|it| it.is_learner &= it.id != id);
            }
            "MemberRemove" => {
                let id = wire::read::<Member>(frame)?.id;
                group.members.retain(|it| it.id != id);
            }
            _ => bail!("a stand-in does not know {call}"),
        }
        Ok(Some(wire::write(&Members { header, members })))
    }
}
