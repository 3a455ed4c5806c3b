//! The names, ports and URLs that follow from a cluster's or a member's name.

use crate::PeerUrl;

/// Where the controllers run, and the only namespace in which static pods are honoured.
pub const SYSTEM_NAMESPACE: &str = "quorate-system";

/// Each is also the name of a ServiceAccount there.
pub(crate) const CONTROLLERS: [&str; 8] = [
    "cluster-membership",
    "member-pods",
    "cert-signer",
    "endpoint-publisher",
    "pdb-manager",
    "snapshot-manager",
    "user-manager",
    "static-pod-agent",
];

pub fn is_controller(name: &str) -> bool {
    CONTROLLERS.contains(&name)
}

/// The container that runs a member. A webhook may put others before it.
pub const ETCD_CONTAINER: &str = "etcd";

/// The user and the group that our Pods run as, unless the spec or a policy names another.
pub const USER: i64 = 65532;

pub const CLIENT_PORT: u16 = 2379;
pub const PEER_PORT: u16 = 2380;
pub const METRICS_PORT: u16 = 2381;
/// Where the Pod that writes the log reports to snapshot-manager.
pub const LOG_PORT: u16 = 2382;

/// A Service's name has at most 63 characters, and both `-client` and a member's suffix add 7.
pub const MAX_CLUSTER_NAME: usize = 56;

/// The key of [`endpoints_config_map`] that holds the value for `--etcd-servers`.
pub const ETCD_SERVERS_KEY: &str = "etcd-servers";
/// The same through the load balancer.
pub const EXTERNAL_SERVERS_KEY: &str = "external-etcd-servers";
pub const NODE_PORT_KEY: &str = "node-port";

/// The keys of Quorate's Secrets.
pub mod secret_key {
    /// Signs the server and client certificates. Every Secret has it.
    pub const CA: &str = "ca.crt";
    /// In the client's and the operator's Secret.
    pub const CERT: &str = "tls.crt";
    pub const KEY: &str = "tls.key";
    /// In an EtcdUser's.
    pub const ENDPOINTS: &str = "endpoints";
    pub const EXTERNAL_ENDPOINTS: &str = "external-endpoints";
    pub const USERNAME: &str = "username";
    pub const PASSWORD: &str = "password";
    pub const OF_USER: [&str; 7] =
        [CA, CERT, KEY, ENDPOINTS, EXTERNAL_ENDPOINTS, USERNAME, PASSWORD];
    /// In a member's Secret.
    pub const PEER_CA: &str = "peer-ca.crt";
    pub const PEER_CERT: &str = "peer.crt";
    pub const PEER_KEY: &str = "peer.key";
    /// For dialling peers that check the source address. It names no host, so that check passes.
    pub const PEER_CLIENT_CERT: &str = "peer-client.crt";
    pub const PEER_CLIENT_KEY: &str = "peer-client.key";
    pub const SERVER_CERT: &str = "server.crt";
    pub const SERVER_KEY: &str = "server.key";
    pub const METRICS_CERT: &str = "metrics.crt";
    pub const METRICS_KEY: &str = "metrics.key";
}

/// Whether it is a DNS label, as a namespace's name must be.
pub fn is_label(text: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
    (1..=63).contains(&text.len()) && text.chars().all(is_allowed) && text.trim_matches('-') == text
}

/// With no vowels, it never spells a word such as `client`.
const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
const MEMBER_SUFFIX: usize = 6;

/// Spells `bits` in `length` characters.
pub fn random_text(mut bits: u64, length: usize) -> String {
    let mut next = || {
        let letter = ALPHABET[(bits % 27) as usize];
        bits /= 27;
        char::from(letter)
    };
    (0..length).map(|_| next()).collect()
}

/// A name for a new member, and so for its Pod, peer Service and volume claim.
pub fn member(cluster: &str, random: u64) -> String {
    format!("{cluster}-{}", random_text(random, MEMBER_SUFFIX))
}

/// The member of this cluster whose [`peer_url`] is `url`, if Quorate could have made that name.
pub fn member_at<'a>(url: &'a PeerUrl, cluster: &str, namespace: &str) -> Option<&'a str> {
    let (name, _) = url.0.strip_prefix("https://")?.split_once('.')?;
    let suffix = name.strip_prefix(cluster)?.strip_prefix('-')?;
    let is_random =
        suffix.len() == MEMBER_SUFFIX && suffix.bytes().all(|it| ALPHABET.contains(&it));
    (is_random && peer_url(name, namespace) == *url).then_some(name)
}

/// The name in status of an old member of a joined etcd. Whoever knows its URL can derive it.
pub fn external_member(peer_url: &PeerUrl) -> String {
    format!("external-{}", random_text(crate::fingerprint(peer_url.0.as_bytes()), 8))
}

pub fn url(host: &str, port: u16) -> String {
    match host.contains(':') {
        true => format!("https://[{host}]:{port}"),
        false => format!("https://{host}:{port}"),
    }
}

/// The host and the port of an https URL that has nothing else.
pub fn host_and_port(url: &str) -> Option<(&str, u16)> {
    let (host, port) = url.strip_prefix("https://")?.trim_end_matches('/').rsplit_once(':')?;
    Some((host.trim_start_matches('[').trim_end_matches(']'), port.parse().ok()?))
}

/// Where static pods have their mirror Pods.
pub const MIRROR_NAMESPACE: &str = "kube-system";

/// The name in a member's manifest. Its mirror Pod has the node's name after that.
pub fn static_pod(cluster: &str, is_kubeadms: bool) -> String {
    if is_kubeadms { "etcd".to_owned() } else { format!("quorate-{cluster}") }
}

/// The DNS name of a Service. It leaves the cluster domain to the resolver's search path.
pub fn service_host(service: &str, namespace: &str) -> String {
    format!("{service}.{namespace}.svc")
}

pub fn peer_url(member: &str, namespace: &str) -> PeerUrl {
    PeerUrl(format!("https://{}:{PEER_PORT}", service_host(member, namespace)))
}

/// The client URL behind a Service: a member's own, or [`client_service`].
pub fn client_url(service: &str, namespace: &str) -> String {
    format!("https://{}:{CLIENT_PORT}", service_host(service, namespace))
}

pub fn client_service(cluster: &str) -> String {
    format!("{cluster}-client")
}

pub fn endpoints_config_map(cluster: &str) -> String {
    format!("{cluster}-endpoints")
}

pub fn budget(cluster: &str) -> String {
    format!("{cluster}-voters")
}

/// The Pod that stands in for a static member in the budget.
pub fn guard(member: &str) -> String {
    format!("{member}-guard")
}

pub fn client_secret(cluster: &str) -> String {
    format!("{cluster}-client-tls")
}

pub fn user_secret(user: &str) -> String {
    format!("{user}-etcd")
}

/// kubeadm's, so that etcd sees the same user whoever renewed the certificate.
pub const API_SERVER_COMMON_NAME: &str = "kube-apiserver-etcd-client";

/// Holds the controllers' own client certificate, for etcd's `root` user.
pub fn operator_secret(cluster: &str) -> String {
    format!("{cluster}-operator-tls")
}

/// Has the incarnation in its name, so that a retained CA never meets a later cluster.
pub fn ca_secret(cluster: &str, incarnation: &str) -> String {
    format!("{cluster}-ca-{incarnation}")
}

/// The file in which an agent gives its node's kube-apiserver the CA with this fingerprint.
pub fn ca_file(fingerprint: &str) -> String {
    let digits = fingerprint.chars().filter(char::is_ascii_hexdigit).take(16);
    format!("{CA_FILE_PREFIX}{}.crt", String::from_iter(digits))
}

const CA_FILE_PREFIX: &str = "quorate-etcd-ca-";

pub fn is_ca_file(name: &str) -> bool {
    name.starts_with(CA_FILE_PREFIX)
}

pub fn member_secret(member: &str) -> String {
    format!("{member}-tls")
}

/// The common name of every peer certificate, and the only one that the peer port lets in.
pub fn peer_common_name(incarnation: &str) -> String {
    format!("quorate-peer-{incarnation}")
}
