//! The fields of etcd's messages that the controllers read, and gRPC's framing.

use anyhow::{Context, Result};
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Header {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(int64, tag = "3")]
    pub revision: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Status {
    #[prost(message, tag = "1")]
    pub header: Option<Header>,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(uint64, tag = "4")]
    pub leader: u64,
    #[prost(uint64, tag = "6")]
    pub term: u64,
    #[prost(uint64, tag = "7")]
    pub applied_index: u64,
    #[prost(bool, tag = "10")]
    pub is_learner: bool,
}

/// Its first field is also the request of MemberRemove and MemberPromote.
#[derive(Clone, PartialEq, Message)]
pub struct Member {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub peer_url: String,
    #[prost(bool, tag = "5")]
    pub is_learner: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Add {
    #[prost(string, tag = "1")]
    pub peer_url: String,
}

/// The reply of MemberList and MemberAdd. With no members, that of every other call.
#[derive(Clone, PartialEq, Message)]
pub struct Members {
    #[prost(message, tag = "1")]
    pub header: Option<Header>,
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Member>,
}

pub fn read<M: Message + Default>(frame: &[u8]) -> Result<M> {
    Ok(M::decode(frame.get(5..).context("a short frame")?)?)
}

pub fn write(message: &impl Message) -> Vec<u8> {
    let body = message.encode_to_vec();
    [&[0][..], &(body.len() as u32).to_be_bytes(), &body].concat()
}
