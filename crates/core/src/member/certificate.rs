use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateStatus {
    /// The Secret that holds a Pod's peer, server and metrics certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// A static pod's certificates, for the keys in its request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issued: Option<IssuedCertificates>,
    /// When the first of them expires.
    pub not_after: Time,
}

/// Public keys, each a PEM SubjectPublicKeyInfo. It has no names, so an agent cannot choose any.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CertificateRequest {
    /// The public key of the peer certificate.
    #[schemars(length(max = 4096))]
    pub peer: String,
    /// The public key of the server certificate.
    #[schemars(length(max = 4096))]
    pub server: String,
    /// The public key of the node's kube-apiserver, where that is managed.
    #[serde(rename = "apiServer", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub api_server: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IssuedCertificates {
    /// The CA of servers and clients, in PEM like the rest.
    pub ca: String,
    /// The CA of peers.
    #[serde(rename = "peerCA")]
    pub peer_ca: String,
    /// The peer certificate.
    pub peer: String,
    /// The server certificate.
    pub server: String,
    /// The client certificate of the node's kube-apiserver.
    #[serde(rename = "apiServer", default, skip_serializing_if = "Option::is_none")]
    pub api_server: Option<String>,
}
