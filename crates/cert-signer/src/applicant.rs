//! Static members. They ask for certificates in their status, and are answered there.

#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdMember, IssuedCertificates};

use crate::decide::Issued;
use crate::profile::{Profile, Profiles};
use crate::secrets::{Contents, Terms};
use quorate_pki::{Certificate, Fault, PublicKey, Signer};

/// One certificate that is asked for.
struct Wish {
    key: PublicKey,
    profile: Profile,
}

/// A member whose request may be answered.
pub struct Applicant {
    pub member: Arc<EtcdMember>,
    peer: Wish,
    server: Wish,
    api_server: Option<Wish>,
    /// What status says, or is about to say.
    pub answer: Option<IssuedCertificates>,
}

/// The node and the address that a member's certificates may name. Its spec alone is not enough,
/// since whoever may make an EtcdMember can write any.
pub fn place<'a>(cluster: &EtcdCluster, member: &'a EtcdMember) -> Option<(&'a str, IpAddr)> {
    let ledger = &cluster.status.as_ref()?.ledger;
    let record = ledger.member(&member.name_any()).filter(|record| !record.is_removed())?;
    let (node, address) = (member.spec.node.as_deref()?, member.spec.address.as_deref()?);
    let agrees = record.place.node() == Some(node) && record.place.endpoint()?.host == address;
    agrees.then_some((node, address.parse().ok()?))
}

impl Applicant {
    /// None if the member asks for nothing or may have nothing. Unusable keys go to `refuse`.
    pub fn new(
        cluster: &EtcdCluster,
        member: &Arc<EtcdMember>,
        profiles: &Profiles<'_>,
        mut refuse: impl FnMut(Fault),
    ) -> Option<Self> {
        let manages_api_servers = cluster.static_pods()?.manage_api_servers;
        let request = member.status.as_ref()?.certificate_request.as_ref()?;
        let (node, address) = place(cluster, member)?;
        let (peer, server) = profiles.on_node(&member.name_any(), node, address);
        let mut wish = |pem: &str, name, profile| {
            Some(Wish { key: PublicKey::read(pem, name).map_err(&mut refuse).ok()?, profile })
        };
        let api_server = request.api_server.as_ref().filter(|_| manages_api_servers);
        Some(Self {
            member: member.clone(),
            peer: wish(&request.peer, "peer", peer)?,
            server: wish(&request.server, "server", server)?,
            // The API server's key is not of the agent's making, and the member does not need it.
            api_server: api_server.and_then(|pem| wish(pem, "apiServer", Profile::api_server())),
            answer: member.certificate().and_then(|status| status.issued.clone()),
        })
    }

    pub fn issue(
        &mut self,
        terms: Terms<'_>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<(), Fault> {
        let sign =
            |signer: &Signer, wish: &Wish| signer.certify(&wish.key, &wish.profile, now, lifetime);
        self.answer = Some(IssuedCertificates {
            ca: terms.bundle(false),
            peer_ca: terms.bundle(true),
            peer: sign(terms.signer(true), &self.peer)?,
            server: sign(terms.signer(false), &self.server)?,
            api_server: self
                .api_server
                .as_ref()
                .map(|it| sign(&terms.ahead.main, it))
                .transpose()?,
        });
        Ok(())
    }

    /// None unless the answer is undamaged and for the keys that are asked for now.
    pub fn issued(&self, terms: Option<Terms<'_>>) -> Option<Issued> {
        let answer = self.answer.as_ref()?;
        let all = |pem: &str| Certificate::all(pem.as_bytes(), "").ok();
        let leaf = |pem: &str, wish: &Wish| {
            all(pem)?.into_iter().next().filter(|it| wish.key.belongs_to(it))
        };
        let leaves = vec![
            (leaf(&answer.peer, &self.peer)?, true),
            (leaf(&answer.server, &self.server)?, false),
        ];
        let contents = Contents::of(&all(&answer.ca)?, &all(&answer.peer_ca)?, leaves)?;
        let mut issued =
            contents.issued([&self.peer.profile, &self.server.profile].into_iter(), terms);
        issued.as_specified &= match (&answer.api_server, &self.api_server) {
            (Some(pem), Some(wish)) => leaf(pem, wish)
                .zip(terms)
                .is_some_and(|(leaf, terms)| leaf.is_signed_by(&terms.ahead.main.certificate)),
            (answer, wish) => answer.is_none() && wish.is_none(),
        };
        Some(issued)
    }
}
