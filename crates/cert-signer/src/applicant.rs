//! Static members. They ask for certificates in their status, and are answered there.

#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use quorate_core::{EtcdCluster, EtcdMember, IssuedCertificates};

use crate::pki::{Certificate, Fault, PublicKey};
use crate::profile::{Profile, Profiles};
use crate::secrets::Authority;
use crate::{Issued, Source};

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
    /// None unless the answer is undamaged and for the keys that are asked for now.
    pub issued: Option<Issued>,
}

/// The node and the address that a member's certificates may name. Its spec alone is not enough,
/// since whoever may make an EtcdMember can write any.
fn place<'a>(cluster: &EtcdCluster, member: &'a EtcdMember) -> Option<(&'a str, IpAddr)> {
    let ledger = &cluster.status.as_ref()?.membership;
    let record = ledger.member(&member.name_any()).filter(|record| !record.is_removed())?;
    let (node, address) = (member.spec.node.as_deref()?, member.spec.address.as_deref()?);
    let place = record.place.as_ref()?;
    let agrees = place.node.as_deref() == Some(node) && place.host == address;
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
        let mut applicant = Self {
            member: member.clone(),
            peer: wish(&request.peer, "peer", peer)?,
            server: wish(&request.server, "server", server)?,
            // The API server's key is not of the agent's making, and the member does not need it.
            api_server: api_server.and_then(|pem| wish(pem, "apiServer", Profile::api_server())),
            answer: member.certificate().and_then(|status| status.issued.clone()),
            issued: None,
        };
        applicant.issued = applicant.inspect();
        Some(applicant)
    }

    pub fn issue(
        &mut self,
        authority: &Authority,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<(), Fault> {
        let (main, peers) = (authority.signer(false), authority.signer(true));
        let sign = |wish: &Wish| main.certify(&wish.key, &wish.profile, now, lifetime);
        self.answer = Some(IssuedCertificates {
            ca: main.certificate.pem(),
            peer_ca: peers.certificate.pem(),
            peer: peers.certify(&self.peer.key, &self.peer.profile, now, lifetime)?,
            server: sign(&self.server)?,
            api_server: self.api_server.as_ref().map(sign).transpose()?,
        });
        self.issued = self.inspect();
        Ok(())
    }

    fn inspect(&self) -> Option<Issued> {
        let answer = self.answer.as_ref()?;
        let first = |pem: &str| Certificate::all(pem.as_bytes(), "").ok()?.into_iter().next();
        let (ca, peer_ca) = (first(&answer.ca)?, first(&answer.peer_ca)?);
        let source = match ca == peer_ca {
            true => Source::User,
            false => ca.is_paired_with(&peer_ca).then_some(Source::Own)?,
        };
        let leaf = |pem: &str, wish: &Wish, signer| {
            first(pem).filter(|leaf| wish.key.belongs_to(leaf) && leaf.is_signed_by(signer))
        };
        let peer = leaf(&answer.peer, &self.peer, &peer_ca)?;
        let server = leaf(&answer.server, &self.server, &ca)?;
        let api_server_fits = match (&answer.api_server, &self.api_server) {
            (Some(pem), Some(wish)) => leaf(pem, wish, &ca).is_some(),
            (answer, wish) => answer.is_none() && wish.is_none(),
        };
        Some(Issued {
            by: ca.trust(),
            source,
            at: server.issued_at(),
            not_before: peer.not_before.max(server.not_before),
            not_after: peer.not_after.min(server.not_after),
            as_specified: api_server_fits
                && peer.profile == self.peer.profile
                && server.profile == self.server.profile,
        })
    }
}
