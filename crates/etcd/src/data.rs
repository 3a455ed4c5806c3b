//! The calls that a backup needs: for what no watch shows, and to put keys back.

use etcd_client::proto::PbLeaseLeasesResponse;
use etcd_client::{LeaseGrantOptions, PutOptions, Txn, TxnOp};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic_prost::ProstCodec;

use crate::connection::{CALL, within};
use crate::{Connection, Entry, Error};

/// It differs after any change to users or roles, and when auth is turned on or off.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct AuthMark {
    #[prost(bool, tag = "2")]
    pub enabled: bool,
    #[prost(uint64, tag = "3")]
    pub revision: u64,
}

impl Connection {
    /// A call with no arguments, for an answer that etcd-client lacks or would find too large.
    async fn ask<T: prost::Message + Default + 'static>(
        &self,
        path: &'static str,
    ) -> Result<T, Error> {
        let call = async {
            let mut grpc = Grpc::new(self.1.clone()).max_decoding_message_size(usize::MAX);
            grpc.ready().await?;
            let (request, path) = (tonic::Request::new(()), PathAndQuery::from_static(path));
            Ok(grpc.unary(request, path, ProstCodec::default()).await?.into_inner())
        };
        within(CALL, call).await
    }

    /// This appends an entry to etcd's log, though it changes nothing.
    pub async fn auth_mark(&self) -> Result<AuthMark, Error> {
        self.ask("/etcdserverpb.Auth/AuthStatus").await
    }

    /// The IDs of the leases that this member knows of.
    pub async fn leases(&self) -> Result<Vec<i64>, Error> {
        let reply: PbLeaseLeasesResponse = self.ask("/etcdserverpb.Lease/LeaseLeases").await?;
        Ok(reply.leases.iter().map(|lease| lease.id).collect())
    }

    /// The seconds that a lease was granted for, unless it is gone.
    pub async fn granted_ttl(&self, lease: i64) -> Result<Option<i64>, Error> {
        let reply = within(CALL, self.0.lease_client().time_to_live(lease, None)).await?;
        Ok(Some(reply.granted_ttl()).filter(|ttl| *ttl > 0))
    }

    /// A lease that has this ID already stays as it is.
    pub async fn grant(&self, lease: i64, ttl: i64) -> Result<(), Error> {
        let id = LeaseGrantOptions::new().with_id(lease);
        match within(CALL, self.0.lease_client().grant(ttl, Some(id))).await {
            Ok(_) | Err(Error::LeaseExists) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Puts or deletes these keys, in one transaction.
    pub async fn write(&self, entries: &[Entry]) -> Result<(), Error> {
        let operation = |entry: &Entry| match entry.is_deletion() {
            true => TxnOp::delete(entry.key.clone(), None),
            false => TxnOp::put(
                entry.key.clone(),
                entry.value.clone(),
                Some(PutOptions::new().with_lease(entry.lease)),
            ),
        };
        let all = Txn::new().and_then(Vec::from_iter(entries.iter().map(operation)));
        within(CALL, self.0.kv_client().txn(all)).await.map(drop)
    }
}
