//! Asks the members how they are: all at once, each under its own deadline.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::Client;
use quorate_core::{EtcdCluster, EtcdMember, Role, names};
use quorate_etcd::{Connection, Error, ListedMember, Status};
use quorate_planner::{
    Answer, Audit, Hashes, Hosts, Listed, Look, Silence, Silences, Target, ledger,
};
use quorate_runtime::ApiError;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{Survey, links::Links};

/// For a member that should answer. Two looks at this deadline outlast an election.
const PATIENT: Duration = Duration::from_secs(2);
/// For one that may not. The next call resumes the dial, so a slow member answers in a later round.
const BRIEF: Duration = Duration::from_millis(400);
const CATCH_UP: Duration = Duration::from_secs(1);
const CATCH_UP_POLL: Duration = Duration::from_millis(10);
const RECOUNT_EVERY: Duration = Duration::from_secs(60);

pub(crate) async fn survey(
    client: &Client,
    cluster: &EtcdCluster,
    members: &[&EtcdMember],
    hosts: &Hosts,
    links: &mut Links,
    audit: &Audit,
) -> Result<Survey, ApiError> {
    let targets = Survey::targets(cluster, members, hosts);
    if let Some(problem) = links.connect(client, cluster, &targets).await? {
        return Ok(Survey { blind: Some(problem), ..Survey::default() });
    }
    let mut survey = Survey::default();
    let mut silences = Silences::new();
    while survey.add(cluster, &targets, look(cluster, links, &targets, &mut silences).await) {
        links.connect(client, cluster, &targets).await?;
    }
    survey.silences = silences;
    if let Some(revision) = audit.due(cluster, &survey.look, Timestamp::now()) {
        survey.hashes = Some(hashes(links, &survey.look, revision).await);
    }
    Ok(survey)
}

pub(crate) async fn look(
    cluster: &EtcdCluster,
    links: &mut Links,
    targets: &[Target<'_>],
    silences: &mut Silences,
) -> Look {
    silences.clear();
    let asked = targets.iter().filter_map(|target| Some((target, links.get(target.name)?)));
    let replies = join_all(
        asked.map(async |(target, connection)| (target, ask(cluster, connection, target).await)),
    )
    .await;
    let mut look = Look::new();
    for (target, reply) in replies {
        match reply {
            Ok(answer) => drop(look.insert(target.name.to_owned(), answer)),
            Err(error) => {
                tracing::debug!(member = target.name, "{error}");
                silences.insert(target.name.to_owned(), silence(&error));
                if target.expected {
                    links.hang_up(target.name);
                }
            }
        }
    }
    test_learners(links, &mut look).await;
    recount(links, &look).await;
    look
}

/// In words that stay the same from one probe to the next.
fn silence(error: &Error) -> Silence {
    let Error::Unreachable(cause) = error else { return Silence::Timeout };
    if ["certificate", "alert", "handshake", "corrupt message"]
        .iter()
        .any(|word| cause.contains(word))
    {
        // rustls goes on with the time of day.
        let lasting = cause.split(": verification time").next().unwrap_or(cause);
        return Silence::Tls(lasting.to_owned());
    }
    if cause.contains("refused") { Silence::Refused } else { Silence::Timeout }
}

async fn ask(
    cluster: &EtcdCluster,
    connection: &Connection,
    target: &Target<'_>,
) -> Result<Answer, Error> {
    let first = timeout(if target.expected { PATIENT } else { BRIEF }, connection.status());
    let status = first.await.map_err(|_| Error::Timeout)??;
    if status.role == Role::Learner || status.leader.is_none() {
        return Ok(answer(status, None));
    }
    // The status is read again, so that its leader and term are no older than the list.
    let served = async {
        Ok::<_, Error>((connection.linearizable_members().await?, connection.status().await?))
    };
    let Ok(Ok((list, status))) = timeout(PATIENT, served).await else {
        return Ok(answer(status, None));
    };
    let mut answer = answer(status, Some(list));
    if let Some(revision) = answer.next_compaction(cluster) {
        let remembers = timeout(PATIENT, connection.remembers(revision - 1)).await;
        answer.has_history = remembers == Ok(Ok(true));
    }
    if ledger(cluster).checks_client {
        let user = names::client_service(cluster.metadata.name.as_deref().unwrap_or_default());
        let locks_out = timeout(PATIENT, connection.locks_out(&user)).await;
        answer.admits_client = locks_out.ok().and_then(Result::ok).map(|is_out| !is_out);
    }
    Ok(answer)
}

fn answer(status: Status, list: Option<Vec<ListedMember>>) -> Answer {
    let urls =
        list.iter().flatten().flat_map(|it| it.client_urls.iter().map(|url| (it.id, url.clone())));
    let client_urls = urls.collect();
    let lone_name = list.as_ref().filter(|list| list.len() == 1).map(|list| list[0].name.clone());
    let listed = |ListedMember { id, peer_urls, role, .. }| Listed { id, peer_urls, role };
    Answer {
        cluster_id: status.cluster_id,
        id: status.id,
        leader: status.leader,
        term: status.term,
        role: status.role,
        version: status.version,
        storage_version: status.storage_version,
        downgrade: status.downgrade,
        db_size: status.db_size,
        db_size_in_use: status.db_size_in_use,
        revision: status.revision,
        corrupt: status.corrupt,
        no_space: status.no_space,
        has_history: false,
        list: list.map(|list| list.into_iter().map(listed).collect()),
        client_urls,
        lone_name,
        caught_up: false,
        admits_client: None,
    }
}

/// etcd counts what a compaction freed as in use until its next write, and a full one takes none.
/// The true figure is in the next look.
async fn recount(links: &mut Links, look: &Look) {
    let served = || look.iter().filter(|(_, answer)| answer.list.is_some());
    if !served().any(|(_, answer)| !answer.no_space.is_empty() && !answer.has_history) {
        links.recounted_at = None;
    } else if links.recounted_at.is_none_or(|at| at.elapsed() >= RECOUNT_EVERY) {
        links.recounted_at = Some(Instant::now());
        let members = served().filter_map(|(name, _)| links.get(name));
        join_all(members.map(|it| timeout(PATIENT, it.recount()))).await;
    }
}

/// A learner that is cut off from its leader looks up to date for as long as nobody writes. So
/// write an entry, and see it arrive.
async fn test_learners(links: &Links, look: &mut Look) {
    if !look.values().any(|answer| answer.role == Role::Learner) {
        return;
    }
    let leader = look
        .iter()
        .filter(|(_, answer)| answer.serves())
        .max_by_key(|(_, it)| it.leader == Some(it.id));
    let Some(voter) = leader.and_then(|(name, _)| links.get(name)) else { return };
    let Ok(Ok(mark)) = timeout(PATIENT, voter.mark_log()).await else { return };
    let deadline = Instant::now() + CATCH_UP;
    let learners = look.iter_mut().filter(|(_, answer)| answer.role == Role::Learner);
    join_all(learners.map(async |(name, answer)| {
        let Some(learner) = links.get(name) else { return };
        let arrives = async {
            while learner.status().await?.applied_index < mark {
                sleep(CATCH_UP_POLL).await;
            }
            Ok::<_, Error>(())
        };
        answer.caught_up = matches!(timeout_at(deadline, arrives).await, Ok(Ok(())));
    }))
    .await;
}

async fn hashes(links: &mut Links, look: &Look, revision: i64) -> Hashes {
    let serving = || look.iter().filter(|(_, answer)| answer.serves());
    let in_use = serving().map(|(_, answer)| answer.db_size_in_use).max().unwrap_or(0);
    let mut sweep = std::mem::take(&mut links.sweep);
    let voters: Vec<_> = serving().filter_map(|(name, _)| Some((name, links.get(name)?))).collect();
    let hashes = sweep.compare(&voters, revision, in_use).await;
    links.sweep = sweep;
    hashes
}
