//! The calls.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use etcd_client::{
    AlarmAction, AlarmOptions, AlarmType, Client, CompactionOptions, DowngradeOptions, GetOptions,
    MemberAddOptions, UserAddOptions,
};
use quorate_core::{MemberId, PeerUrl, Role, Version};
use tonic::transport::{Channel, ClientTlsConfig};

use crate::{Credentials, Error, Page, Span, Status, Watch, channel};

/// etcd gives up on a proposal after 7 s. A caller that cannot wait that long drops the call.
pub(crate) const CALL: Duration = Duration::from_secs(8);
/// HashKV reads the whole database.
const HASH: Duration = Duration::from_secs(40);

/// The largest page of several keys. One key is as large as etcd let it be.
const PAGE: usize = 8 << 20;

/// A connection to one member. It dials at its first call, and again after a failure.
#[derive(Clone)]
pub struct Connection(
    /// Kilobytes in size, and a `BTreeMap` reserves room for eleven.
    pub(crate) Arc<Client>,
    /// For the calls that etcd-client cannot make.
    pub(crate) Channel,
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedMember {
    pub id: MemberId,
    pub peer_urls: Vec<PeerUrl>,
    /// These two are empty until it has started.
    pub name: String,
    pub client_urls: Vec<String>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash {
    pub hash: u32,
    pub compact_revision: i64,
}

pub struct Snapshot(etcd_client::SnapshotStreaming);

impl Snapshot {
    /// Hands over the next piece. Returns false at the end.
    pub async fn read(&mut self, take: impl FnOnce(&[u8])) -> Result<bool, Error> {
        Ok(within(HASH, self.0.message()).await?.map(|piece| take(piece.blob())).is_some())
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T, Error> {
    Ok(tokio::time::timeout(limit, call).await.map_err(|_| Error::Timeout)??)
}

impl Connection {
    /// Only the holder of a certificate for `server_name` is believed, whoever has the address now.
    pub async fn tls(
        url: &str,
        server_name: &str,
        credentials: &Credentials,
    ) -> Result<Self, Error> {
        Self::open(url, Some(credentials.0.clone().domain_name(server_name))).await
    }

    /// For a member that runs without TLS.
    pub async fn plain(address: SocketAddr) -> Result<Self, Error> {
        Self::open(&format!("http://{address}"), None).await
    }

    async fn open(url: &str, tls: Option<ClientTlsConfig>) -> Result<Self, Error> {
        let channel = channel::lazy(url, tls)?;
        let client =
            Client::from_channel(etcd_client::Channel::Tonic(channel.clone()), None).await?;
        Ok(Self(Arc::new(client), channel))
    }

    pub async fn status(&self) -> Result<Status, Error> {
        within(CALL, self.0.maintenance_client().status()).await?.try_into()
    }

    /// Returns once the member has applied all that the cluster had committed when it was asked.
    pub async fn linearizable_read(&self) -> Result<(), Error> {
        let count = GetOptions::new().with_count_only();
        within(CALL, self.0.kv_client().get("health", Some(count))).await.map(drop)
    }

    /// The members, sorted by ID. MemberList alone would give the member's own, perhaps old, view.
    pub async fn linearizable_members(&self) -> Result<Vec<ListedMember>, Error> {
        self.linearizable_read().await?;
        let reply = within(CALL, self.0.cluster_client().member_list()).await?;
        let listed = reply.members().iter().map(|member| ListedMember {
            id: MemberId(member.id()),
            name: member.name().to_owned(),
            peer_urls: member.peer_urls().iter().cloned().map(PeerUrl).collect(),
            client_urls: member.client_urls().to_vec(),
            role: if member.is_learner() { Role::Learner } else { Role::Voter },
        });
        let mut listed: Vec<_> = listed.collect();
        listed.sort_by_key(|member| member.id);
        Ok(listed)
    }

    /// Appends a log entry that changes nothing, and returns an index at or after it.
    pub async fn mark_log(&self) -> Result<u64, Error> {
        let before = self.status().await?.applied_index;
        within(CALL, self.0.maintenance_client().alarm(AlarmAction::Get, AlarmType::None, None))
            .await?;
        // The reply may leave before the applied index moves.
        Ok(self.status().await?.applied_index.max(before + 1))
    }

    /// Reads the member's own data as it was at `revision`.
    pub async fn page(&self, span: &Span, revision: i64) -> Result<Page, Error> {
        let options = GetOptions::new()
            .with_serializable()
            .with_revision(revision)
            .with_range(span.end.clone().unwrap_or_else(|| vec![0]))
            .with_limit(span.limit.try_into().unwrap_or(i64::MAX));
        let largest = if span.limit > 1 { PAGE } else { usize::MAX };
        let mut client = self.0.kv_client().max_decoding_message_size(largest);
        within(CALL, client.get(span.from.clone(), Some(options))).await.map(Page::from)
    }

    /// The member takes no write until it has read its whole database.
    pub async fn hash(&self, revision: i64) -> Result<Hash, Error> {
        let reply = within(HASH, self.0.maintenance_client().hash_kv(revision)).await?;
        Ok(Hash { hash: reply.hash(), compact_revision: reply.compact_version() })
    }

    /// Every change to any key, from `revision` on.
    pub fn watch(&self, revision: i64) -> Watch {
        Watch::new(self.0.watch_client(), revision)
    }

    /// The member's own database, followed by the SHA-256 of that.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        within(CALL, self.0.maintenance_client().snapshot()).await.map(Snapshot)
    }

    pub async fn add_learner(&self, url: &PeerUrl) -> Result<MemberId, Error> {
        let learner = MemberAddOptions::new().with_is_learner();
        let reply =
            within(CALL, self.0.cluster_client().member_add([url.0.clone()], Some(learner)))
                .await?;
        let added =
            reply.member().ok_or_else(|| Error::Other("MemberAdd named no member".to_owned()))?;
        Ok(MemberId(added.id()))
    }

    pub async fn promote(&self, id: MemberId) -> Result<(), Error> {
        within(CALL, self.0.cluster_client().member_promote(id.0)).await.map(drop)
    }

    pub async fn remove(&self, id: MemberId) -> Result<(), Error> {
        within(CALL, self.0.cluster_client().member_remove(id.0)).await.map(drop)
    }

    /// Only the leader takes this call.
    pub async fn move_leader(&self, to: MemberId) -> Result<(), Error> {
        within(CALL, self.0.maintenance_client().move_leader(to.0)).await.map(drop)
    }

    pub async fn disarm_corrupt(&self, id: MemberId) -> Result<(), Error> {
        self.disarm(AlarmType::Corrupt, id).await
    }

    pub async fn disarm_no_space(&self, id: MemberId) -> Result<(), Error> {
        self.disarm(AlarmType::Nospace, id).await
    }

    async fn disarm(&self, alarm: AlarmType, id: MemberId) -> Result<(), Error> {
        let mut of_member = AlarmOptions::new();
        of_member.with_member(id.0);
        let mut client = self.0.maintenance_client();
        within(CALL, client.alarm(AlarmAction::Deactivate, alarm, Some(of_member))).await.map(drop)
    }

    /// Whether etcd's own users could keep a certificate with this common name out altogether. They
    /// cannot without a `root`, and a user that has any role is as its owner wants it.
    pub async fn locks_out(&self, user: &str) -> Result<bool, Error> {
        let has_role = async |name| match within(CALL, self.0.auth_client().user_get(name)).await {
            Err(Error::NoSuchUser) => Ok(false),
            found => found.map(|user| !user.roles().is_empty()),
        };
        Ok(has_role("root").await? && !has_role(user).await?)
    }

    /// Gives a certificate with this common name all rights.
    pub async fn admit(&self, user: &str) -> Result<(), Error> {
        let (mut client, no_password) = (self.0.auth_client(), UserAddOptions::new().with_no_pwd());
        match within(CALL, client.user_add(user, "", Some(no_password))).await {
            Ok(_) | Err(Error::UserExists) => {
                within(CALL, client.user_grant_role(user, "root")).await.map(drop)
            }
            Err(error) => Err(error),
        }
    }

    /// Whether `revision` can still be read.
    pub async fn remembers(&self, revision: i64) -> Result<bool, Error> {
        let old = GetOptions::new().with_count_only().with_serializable().with_revision(revision);
        match within(CALL, self.0.kv_client().get("health", Some(old))).await {
            Err(Error::Compacted) => Ok(false),
            other => other.map(|_| revision > 0),
        }
    }

    /// Drops the history before `revision`, on every member.
    pub async fn compact(&self, revision: i64) -> Result<(), Error> {
        let physical = CompactionOptions::new().with_physical();
        within(CALL, self.0.kv_client().compact(revision, Some(physical))).await.map(drop)
    }

    /// Brings this member's size in use up to date. etcd counts at each commit, and a snapshot
    /// begins with one. It reads no further once the stream is dropped.
    pub async fn recount(&self) -> Result<(), Error> {
        self.snapshot().await?.read(|_| ()).await.map(drop)
    }

    /// This member answers nothing until it is done, and goes on if the call is dropped.
    pub async fn defragment(&self) -> Result<(), Error> {
        within(CALL, self.0.maintenance_client().defragment()).await.map(drop)
    }

    /// Has the members lay out their data for an older minor version, or with `None` stop that.
    pub async fn downgrade(&self, to: Option<Version>) -> Result<(), Error> {
        let options =
            to.map_or(DowngradeOptions::Cancel, |to| DowngradeOptions::Enable(to.to_string()));
        within(CALL, self.0.maintenance_client().downgrade(options)).await.map(drop)
    }
}
