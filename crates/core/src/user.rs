//! EtcdUser: one application's rights in a cluster, and the Secret that carries them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Problem, condition::Condition, is_default, names::secret_key};

/// What the name of each of Quorate's users and roles in etcd begins with.
pub const ACCOUNT_PREFIX: &str = "quorate/";

/// The rights that are wanted.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.quorate.dev",
    version = "v1alpha1",
    kind = "EtcdUser",
    doc = "A user of an EtcdCluster, confined to its prefixes. Its Secret is NAME-etcd. Deleting this revokes the user and leaves its keys.",
    namespaced,
    status = "EtcdUserStatus",
    derive = "PartialEq",
    shortname = "etcdu",
    category = "quorate",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster.name"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Expires", type_ = "string", json_path = ".status.certificate.notAfter"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message",
        priority = "1"
    )
)]
pub struct EtcdUserSpec {
    /// The EtcdCluster. It cannot be changed.
    pub cluster: ClusterReference,
    /// The keys that the user may reach, in up to 32 prefixes. A user outside the cluster's namespace gets only those under /NAMESPACE/.
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["prefix"]))]
    pub grants: Vec<Grant>,
    /// Password is for clients of etcd's JSON gateway: their Secret also has a username and a password, and a certificate with no common name. It cannot be changed.
    #[serde(default)]
    pub login: Login,
    /// More keys for the Secret, each with the key that it is a copy of, for a client that expects other names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 8, "additionalProperties" = {"type": "string", "enum": (secret_key::OF_USER)}))]
    pub aliases: BTreeMap<String, String>,
    /// Things to do once. Each is done when its text changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests: UserRequests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterReference {
    /// Its name.
    #[schemars(length(max = 56))]
    pub name: String,
    /// Its namespace. Unset, it is the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// What the keys begin with. End it with a slash, or /shop also opens /shopping.
    #[schemars(length(min = 1, max = 256))]
    pub prefix: String,
    /// Read covers watches too.
    pub access: Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Right {
    Read,
    ReadWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Login {
    #[default]
    Certificate,
    Password,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserRequests {
    /// Put a new certificate and password into the Secret, and end all earlier ones at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub new_certificate: Option<String>,
}

/// What has become of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdUserStatus {
    #[serde(flatten)]
    pub account: AccountStatus,
    /// What its Secret holds. Written by cert-signer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<UserCertificate>,
}

/// The part that user-manager writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountStatus {
    /// The generation of the spec that this status is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, once etcd has the grants and the Secret opens them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Rises whenever its certificates are ended. It is the last part of its name in etcd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub serial: u64,
    /// The last spec.requests.newCertificate that was taken up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The life of the cluster that has admitted it. Without this it has no Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserCertificate {
    /// The user's name in etcd.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// When the certificate expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Time>,
    /// The resourceVersion of a Secret with a password. user-manager reads it again when this changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_version: Option<String>,
    /// Why the Secret cannot be written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
}

impl EtcdUser {
    /// The namespace and the name of its cluster.
    pub fn cluster(&self) -> Option<(&str, &str)> {
        let ClusterReference { name, namespace } = &self.spec.cluster;
        Some((namespace.as_ref().or(self.metadata.namespace.as_ref())?, name))
    }

    /// Whether its cluster is in another namespace.
    pub fn is_guest(&self) -> bool {
        self.cluster().map(|(namespace, _)| namespace) != self.metadata.namespace.as_deref()
    }

    /// Whether it may have this grant at all. `/registry/` is where kube-apiserver keeps its data by default.
    pub fn may_have(&self, grant: &Grant) -> bool {
        let home = format!("/{}/", self.namespace().unwrap_or_default());
        !self.is_guest() || (grant.prefix.starts_with(&home) && home != "/registry/")
    }

    /// The name of its user and of its role in etcd. etcd has no list of revoked certificates, so
    /// no later object and no later serial has the same.
    pub fn account_name(&self, serial: u64) -> String {
        let uid = self.uid().unwrap_or_default();
        let (namespace, name) = (self.namespace().unwrap_or_default(), self.name_any());
        let tail = uid.rsplit('-').next().unwrap_or_default();
        format!("{ACCOUNT_PREFIX}{namespace}/{name}/{tail}.{serial}")
    }

    /// The namespace and the name in an [`Self::account_name`].
    pub fn of_account(account: &str) -> Option<(&str, &str)> {
        account.strip_prefix(ACCOUNT_PREFIX)?.rsplit_once('/')?.0.split_once('/')
    }

    pub fn account(&self) -> Option<&AccountStatus> {
        Some(&self.status.as_ref()?.account)
    }

    pub fn certificate(&self) -> Option<&UserCertificate> {
        self.status.as_ref()?.certificate.as_ref()
    }
}

/// The password in a user's Secret, if it is for `account` and is such as cert-signer makes.
pub fn password_in<'a>(secret: &'a Secret, account: &str) -> Option<&'a str> {
    let text = |key| str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok();
    let is_ours = |it: &&str| it.len() == 32 && it.bytes().all(|it| it.is_ascii_hexdigit());
    text(secret_key::PASSWORD)
        .filter(is_ours)
        .filter(|_| text(secret_key::USERNAME) == Some(account))
}
