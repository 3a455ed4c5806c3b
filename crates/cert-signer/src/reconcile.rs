//! Observe, decide, act, report.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::{join, join_all, try_join, try_join_all};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use quorate_core::{CertificateStatus, EtcdCluster, EtcdMember, TlsStatus, labels};
use quorate_runtime::{
    ApiError, Cache, Events, Failures, Key, Next, Precondition, Reconciler, Setup,
};
use serde_json::json;

use crate::Flags;
use crate::clock::{self, Clock};
use crate::decide::{CaStep, LeafStep, decide, decide_deletion, is_stranded};
use crate::leftovers::unheld;
use crate::news::{news, news_of_custody};
use crate::round::{Holder, Inspected, KeyringSecret, Leaf, Round, keyring_names};
use crate::users::Users;

/// How often a user's CA Secret is read. It has no label of ours, so no watch shows it.
const OFFER_PERIOD: Duration = Duration::from_secs(30);
/// How long members that cannot serve wait for a restore to bring their CA.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct CertSigner {
    clock: Clock,
    clusters: Cache<EtcdCluster>,
    members: Cache<EtcdMember>,
    secrets: Cache<Secret>,
    users: Users,
    events: Events,
    domain: String,
}

/// What cert-signer remembers of a cluster, only to save work and repetition.
#[derive(Default)]
pub struct Memory {
    inspected: Inspected,
    of_users: crate::users::Memory,
    /// The user's CA Secret, when it was read, and for which generation of the spec.
    offer: Option<(Arc<Secret>, Instant, Option<i64>)>,
    /// Each member and refusal that an Event has told of.
    warned: BTreeSet<(String, String)>,
    stranded_since: Option<Instant>,
}

impl Reconciler for CertSigner {
    type Kind = EtcdCluster;
    type State = Memory;

    fn reconciled(&self) -> &Cache<EtcdCluster> {
        &self.clusters
    }

    async fn reconcile(
        &self,
        key: &Key,
        cluster: Option<Arc<EtcdCluster>>,
        Memory { inspected, of_users, offer, warned, stranded_since }: &mut Memory,
    ) -> Result<Next> {
        let mut failures = Failures::default();
        self.free_leftovers(key, cluster.as_deref(), &mut failures).await;
        let Some(cluster) = cluster.as_deref() else {
            *stranded_since = None;
            self.users.keep(key, None, of_users).await?;
            return failures.finish(false, Next::Done);
        };
        if cluster.is_ending() {
            return self.finalize(key, cluster).await.map(|()| Next::Done);
        }
        let Some(incarnation) = cluster.incarnation().filter(|_| !cluster.is_misplaced()) else {
            return failures.finish(false, Next::Done);
        };
        let (time, members) = (self.clock.read().await?, self.members.of(key));
        let mut round = Round::new(cluster, incarnation, members, &self.domain, time.earliest);
        round.latest = time.latest;
        self.observe(key, &mut round, inspected).await?;
        self.observe_cas(key, &mut round, offer).await?;
        let since = stranded_since.unwrap_or_else(Instant::now);
        *stranded_since = (round.keyring.is_none() && is_stranded(&round.facts())).then_some(since);
        round.has_waited = since.elapsed() >= PATIENCE;

        self.keep_keyring(&mut round, &mut failures).await?;
        let steps = decide(&round.facts()).leaves;
        round.answer(&steps);
        self.warn_of_refusals(&round, warned);
        let writes = round.leaves.iter().zip(steps);
        let written = join_all(writes.map(|(leaf, step)| self.carry_out(&round, leaf, step))).await;
        for (index, result) in written.into_iter().enumerate() {
            if let Some(live) = failures.note(result?) {
                round.see(index, live, inspected);
            }
        }
        // Users come last and are not waited for, so that no namespace can hold up a rotation.
        let own = self.report(&round, failures).await;
        let of_users = self.users.keep(key, Some(&round), of_users).await;
        Ok(match (own?, of_users?) {
            (Next::After(one), Next::After(other)) => Next::After(one.min(other)),
            (Next::Done, next) | (next, Next::Done) => next,
        })
    }
}

impl CertSigner {
    pub fn new(flags: Flags, setup: &mut Setup) -> Self {
        setup.set_duty(clock::watch_for_jumps(setup.trigger()));
        Self {
            clock: Clock::new(setup.client()),
            clusters: setup.reconciled(),
            members: setup.watch(),
            secrets: setup.watch(),
            users: Users::new(setup),
            events: setup.events(),
            domain: flags.cluster_domain,
        }
    }

    async fn observe(
        &self,
        key: &Key,
        round: &mut Round<'_>,
        inspected: &mut Inspected,
    ) -> Result<()> {
        let leaves = round.leaves.iter().map(|leaf| self.secrets.find(&key.namespace, &leaf.name));
        for (index, live) in try_join_all(leaves).await?.into_iter().enumerate() {
            round.see(index, live, inspected);
        }
        inspected.retain(|name, _| round.leaves.iter().any(|leaf| leaf.name == *name));
        let live = self.secrets.find(&key.namespace, &round.keyring_name).await?;
        round.see_keyrings(live, self.secrets.get(&key.namespace, &round.spare_name));
        Ok(())
    }

    /// A problem is told, and a CA taken in, only from what the API server has now.
    async fn observe_cas(
        &self,
        key: &Key,
        round: &mut Round<'_>,
        offer: &mut Option<(Arc<Secret>, Instant, Option<i64>)>,
    ) -> Result<()> {
        let (cluster, generation) = (round.cluster, round.cluster.metadata.generation);
        offer.take_if(|(_, at, of)| at.elapsed() >= OFFER_PERIOD || *of != generation);
        round.see_offer(offer.as_ref().map(|(secret, ..)| &**secret));
        let decision = decide(&round.facts());
        if decision.problem.is_none() && decision.ca == CaStep::Keep {
            return Ok(());
        }
        if let Some(name) = &cluster.spec.tls.ca_secret_name {
            let live = self.secrets.fetch(&key.namespace, name).await?;
            round.see_offer(live.as_deref());
            *offer = live.map(|live| (live, Instant::now(), generation));
        }
        if round.keyring.is_some() || round.spare.is_some() || !round.facts().founding {
            let [keyring, spare] = [&round.keyring_name, &round.spare_name]
                .map(|name| self.secrets.fetch(&key.namespace, name));
            let (keyring, spare) = try_join(keyring, spare).await?;
            round.see_keyrings(keyring, spare);
        }
        Ok(())
    }

    /// Its write wakes the reconcile that takes the next step, if there is one.
    async fn keep_keyring(&self, round: &mut Round<'_>, failures: &mut Failures) -> Result<()> {
        let (secret, news) = match (decide(&round.facts()).ca, &round.keyring, &round.spare) {
            (CaStep::Write(change), ..) => (round.changed_keyring(&change)?, news(round, &change)),
            (CaStep::WriteOther(change), ..) => {
                (round.other_keyring(&change)?, news_of_custody(round, &change))
            }
            (CaStep::Relabel, ..) => (round.labelled_keyring(), None),
            (CaStep::LetGo, Some(found), _) | (CaStep::DropSpare, _, Some(found)) => {
                failures.note(self.discard(&found.live, round.cluster).await);
                return Ok(());
            }
            _ => return Ok(()),
        };
        if let Some(live) = failures.note(self.secrets.put(&secret).await) {
            round.see_written(live);
            match news {
                Some((reason @ "CALost", note)) => {
                    self.events.warning(round.cluster, reason, &note)
                }
                Some((reason, note)) => self.events.normal(round.cluster, reason, &note),
                None => {}
            }
        }
        Ok(())
    }

    async fn update(&self, live: &Secret, wanted: &Secret) -> Result<(), ApiError> {
        if wanted != live {
            self.secrets.replace(wanted).await?;
        }
        Ok(())
    }

    async fn discard(&self, live: &Secret, cluster: &EtcdCluster) -> Result<(), ApiError> {
        self.update(live, &unheld(live, &cluster.name_any())).await?;
        match live.metadata.deletion_timestamp {
            Some(_) => Ok(()),
            None => self.secrets.delete(live).await,
        }
    }

    /// A restore can bring a Secret with our finalizer and without its cluster, and nothing else
    /// would take that off.
    async fn free_leftovers(
        &self,
        key: &Key,
        cluster: Option<&EtcdCluster>,
        failures: &mut Failures,
    ) {
        let keyrings = cluster.and_then(|it| Some(keyring_names(&key.name, it.incarnation()?)));
        for secret in self.secrets.of(key) {
            let is_in_use = cluster.is_some_and(|it| it.owns(&secret.metadata))
                || keyrings.as_ref().is_some_and(|names| names.contains(&secret.name_any()));
            if !is_in_use && labels::get(&secret.metadata, labels::INCARNATION).is_some() {
                failures.note(self.update(&secret, &unheld(&secret, &key.name)).await);
            }
        }
    }

    /// Returns what is under the leaf's name afterwards. The outer error is from signing.
    async fn carry_out(
        &self,
        round: &Round<'_>,
        leaf: &Leaf,
        step: LeafStep,
    ) -> Result<Result<Option<Arc<Secret>>, ApiError>> {
        Ok(match (step, &leaf.live) {
            // It cannot be rewritten. Its deletion wakes the reconcile that makes it again.
            (LeafStep::Issue, Some(live)) if live.immutable == Some(true) => {
                self.secrets.delete(live).await.map(|()| None)
            }
            (LeafStep::Issue, earlier) => {
                let secret = round.issue(leaf).with_context(|| format!("Secret {}", leaf.name))?;
                self.secrets.put(&secret).await.map(|written| {
                    let note = format!("issued the certificates in Secret {}", leaf.name);
                    match earlier {
                        Some(_) => self.events.normal(round.cluster, "CertificateReissued", &note),
                        None => tracing::info!("{note}"),
                    }
                    Some(written)
                })
            }
            (LeafStep::Relabel, _) => self.secrets.replace(&leaf.relabelled()).await.map(Some),
            (LeafStep::Delete, Some(live)) => self.secrets.delete(live).await.map(|()| None),
            (LeafStep::Keep | LeafStep::Delete, live) => Ok(live.clone()),
        })
    }

    /// A refusal is no problem of the cluster, or one node could hold up all the others.
    fn warn_of_refusals(&self, round: &Round<'_>, warned: &mut BTreeSet<(String, String)>) {
        let earlier = std::mem::take(warned);
        for (member, fault) in &round.refusals {
            let refusal = (member.name_any(), fault.to_string());
            if !earlier.contains(&refusal) {
                self.events.warning(&**member, "CertificateRefused", &refusal.1);
            }
            warned.insert(refusal);
        }
    }

    async fn report(&self, round: &Round<'_>, mut failures: Failures) -> Result<Next> {
        let facts = round.facts();
        let decision = decide(&facts);
        let problem = decision.problem.clone().or(failures.problem());
        let mut tls = TlsStatus { problem, ..round.ca_status(&facts, &decision) };
        let mut members = Vec::new();
        for (leaf, seen) in round.leaves.iter().zip(&facts.leaves) {
            let issued = seen.issued.filter(|_| decision.vouches_for(seen, facts.now));
            let status = issued.map(|issued| CertificateStatus {
                secret_name: Some(leaf.name.clone()),
                issued: None,
                not_after: Time(issued.not_after),
            });
            match &leaf.holder {
                Holder::Member(member) => members.push(self.report_member(member, status)),
                Holder::Client => {
                    (tls.client_secret, tls.client_not_after) =
                        status.map(|status| (leaf.name.clone(), status.not_after)).unzip();
                }
                Holder::Operator => {
                    let contents = status.and(leaf.contents.as_ref());
                    tls.operator_fingerprint = contents.map(|it| it.fingerprint.to_string());
                }
            }
        }
        let answers = round.answers(&facts, &decision);
        members.extend(answers.map(|(member, status)| self.report_member(member, status)));
        let told = round.cluster.tls().map_or(0, |tls| tls.epoch);
        let (members, cluster) = if tls.epoch == told {
            join(join_all(members), self.report_cluster(round, &tls)).await
        } else {
            // A static member must have its answer before it restarts for the epoch.
            let members = join_all(members).await;
            tls.epoch = if members.iter().all(Result::is_ok) { tls.epoch } else { told };
            (members, self.report_cluster(round, &tls).await)
        };
        for result in members.into_iter().chain([cluster]) {
            failures.note(result);
        }
        let wait = decision.recheck.map(|at| at.duration_since(facts.now).unsigned_abs());
        // The user's Secret wakes no one.
        let wait = wait.into_iter().chain(facts.offer.map(|_| OFFER_PERIOD));
        // Nor does the API server's clock, when it is put right.
        let wait = wait.chain((facts.now != facts.latest).then_some(clock::PERIOD)).min();
        let has_problem = tls.problem.is_some() || failures.problem().is_some();
        failures.finish(has_problem, wait.map_or(Next::Done, Next::After))
    }

    async fn report_member(
        &self,
        member: &EtcdMember,
        status: Option<CertificateStatus>,
    ) -> Result<(), ApiError> {
        if member.certificate() != status.as_ref() {
            let fragment = status.map_or(json!({}), |status| json!({"certificate": status}));
            self.members.apply_status(member, &fragment, Precondition::SameObject).await?;
        }
        Ok(())
    }

    async fn report_cluster(&self, round: &Round<'_>, tls: &TlsStatus) -> Result<(), ApiError> {
        let change = (round.cluster.tls(), tls);
        self.clusters
            .report(&self.events, round.cluster, "tls", change, |it| it.problem.as_ref())
            .await
    }

    async fn finalize(&self, key: &Key, cluster: &EtcdCluster) -> Result<()> {
        if !labels::has_finalizer(&cluster.metadata, labels::CA_FINALIZER) {
            return Ok(());
        }
        let keyrings = cluster.incarnation().map(|it| keyring_names(&key.name, it));
        for name in keyrings.iter().flatten() {
            match self.settle_ca(key, cluster, name).await {
                // A Secret left behind does less harm than a deletion that hangs.
                Err(ApiError::Rejected(why)) => self.events.warning(cluster, "CALeftBehind", &why),
                result => result?,
            }
        }
        Ok(self.clusters.remove_finalizer(cluster, labels::CA_FINALIZER).await?)
    }

    async fn settle_ca(
        &self,
        key: &Key,
        cluster: &EtcdCluster,
        name: &str,
    ) -> Result<(), ApiError> {
        let Some(live) = self.secrets.find(&key.namespace, name).await? else { return Ok(()) };
        let found = KeyringSecret::new(live.clone());
        let is_only_a_copy =
            found.keyring.as_ref().is_ok_and(|it| it.next.is_none() && !it.current.facts().is_own);
        match decide_deletion(self.members.when_deleted(cluster).await?, is_only_a_copy) {
            _ if !found.is_own(cluster) => Ok(()),
            CaStep::Delete => self.discard(&live, cluster).await,
            _ => {
                let mut released = unheld(&live, &key.name);
                released.labels_mut().insert(labels::RELEASED.to_owned(), "true".to_owned());
                self.update(&live, &released).await
            }
        }
    }
}
