//! Which member list to believe.

use quorate_core::{ClusterId, Ledger, MemberId, MemberRecord, Role, quorum, recovered_at};

use super::member::Member;
use crate::observe::{Answer, Listed, Look, Observed};

pub(crate) enum Agreement<'a> {
    /// A linearizable member list that is this cluster's.
    Quorum(Quorum<'a>),
    /// The answers differ, but only as they would in the middle of an election.
    Unsettled,
    /// The members form groups, and none of them is clearly the cluster.
    Split(Vec<Group<'a>>),
    /// No member serves.
    Silence,
}

pub(crate) struct Quorum<'a> {
    pub group: Group<'a>,
    pub list: &'a [Listed],
    /// The members that answer as part of another cluster.
    pub dissenters: Vec<Group<'a>>,
}

/// Members that agree on the cluster ID, the member list and the leader.
pub(crate) struct Group<'a> {
    pub view: &'a Answer,
    pub members: Vec<&'a str>,
    /// Whether they answer with other IDs than they had.
    pub impostor: bool,
    /// Whether a person has deleted them all. Where nothing else shows who is right, that does.
    pub disowned: bool,
}

impl Quorum<'_> {
    pub fn cluster_id(&self) -> ClusterId {
        self.group.view.cluster_id
    }

    pub fn leader(&self) -> Option<MemberId> {
        self.group.view.leader
    }

    pub fn dissents(&self, name: &str) -> bool {
        self.dissenters.iter().any(|group| group.members.contains(&name))
    }
}

impl Group<'_> {
    pub fn describe(&self) -> String {
        let size = self.view.list.as_ref().map(|list| format!(", {} listed", list.len()));
        let leader = self.view.leader.map_or("no leader".to_owned(), |id| format!("leader {id}"));
        let (members, id) = (self.members.join(", "), self.view.cluster_id);
        format!("[{members}: cluster {id}, {leader}{}]", size.unwrap_or_default())
    }
}

pub(super) fn find<'a>(seen: &Observed<'a>, ledger: &Ledger) -> Agreement<'a> {
    let mut groups = group(seen, ledger);
    // What `static-pod-agent recover` has made is no rival while the old cluster is silent.
    let is_recovered = |group: &Group<'_>| {
        let names = group.view.lone_name.as_ref().zip(ledger.incarnation.as_ref());
        group.impostor && names.is_some_and(|(name, life)| recovered_at(name, life).is_some())
    };
    if groups.iter().all(is_recovered) {
        return Agreement::Silence;
    }
    let serving = groups.iter().filter(|group| group.view.serves()).count();
    if serving > 1 && !seen.first_look.is_some_and(|first| held_still(first, seen.look)) {
        return Agreement::Unsettled;
    }
    let electorate = Electorate::of(seen, ledger);
    let is_the_cluster = |group: &Group<'_>| {
        let mut rivals = groups.iter().filter(|it| it.members != group.members && it.view.serves());
        let is_unopposed = rivals.all(|rival| rival.disowned && !group.disowned);
        group.view.serves()
            && !group.impostor
            && (electorate.has_majority_in(group)
                || (is_unopposed && electorate.is_listed_by(group)))
    };
    match groups.iter().position(is_the_cluster) {
        Some(index) => {
            let group = groups.remove(index);
            let list = group.view.list.as_deref().unwrap_or_default();
            Agreement::Quorum(Quorum { group, list, dissenters: groups })
        }
        None => Agreement::Split(groups),
    }
}

/// Groups the members that serve, and those that answer with another ID, serving or not.
fn group<'a>(seen: &Observed<'a>, ledger: &Ledger) -> Vec<Group<'a>> {
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (name, answer) in seen.look {
        // Seeds are not members, so they can neither be the cluster nor split it.
        let Some(record) = ledger.member(name) else { continue };
        let disowned = Member::new(record, seen).is_deleted();
        let impostor = is_impostor(ledger, name, answer);
        if !answer.serves() && !impostor {
            continue;
        }
        let alike = groups
            .iter_mut()
            .find(|group| group.view.agrees_with(answer) && group.impostor == impostor);
        match alike {
            Some(group) => {
                group.members.push(name);
                group.disowned &= disowned;
            }
            None => groups.push(Group { view: answer, members: vec![name], impostor, disowned }),
        }
    }
    groups
}

fn is_impostor(ledger: &Ledger, name: &str, answer: &Answer) -> bool {
    let id = ledger.member(name).and_then(|record| record.id);
    // The founder of a recovery is the only one that is probed, and brings a new ID.
    ledger.cluster_id.is_some_and(|ours| ours != answer.cluster_id && ledger.rebuilding().is_none())
        || id.is_some_and(|id| id != answer.id)
}

/// In one cluster, a linearizable read never shows an older view than one that ended before it
/// began. So views that differ, and are the same in two looks, cannot be of one cluster.
fn held_still(first: &Look, second: &Look) -> bool {
    second.iter().filter(|(_, answer)| answer.serves()).all(|(name, answer)| {
        first
            .get(name)
            .is_some_and(|before| before.agrees_with(answer) && before.term == answer.term)
    })
}

/// The voters as they were last known.
struct Electorate<'r> {
    members: Vec<Member<'r>>,
    strangers: usize,
}

impl<'r> Electorate<'r> {
    fn of(seen: &'r Observed<'_>, ledger: &'r Ledger) -> Self {
        // Until etcd has spoken, a member without a role may be a voter that lost its label.
        let may_vote = |record: &&MemberRecord| {
            record.is_voter()
                || (ledger.rebuilding().is_some() && !record.is_removed())
                || (ledger.cluster_id.is_none() && record.role.is_none() && !record.is_removed())
        };
        let voters = ledger.members.iter().filter(may_vote);
        let members = voters.map(|record| Member::new(record, seen)).collect();
        let strangers =
            ledger.strangers.iter().filter(|stranger| stranger.role == Role::Voter).count();
        Self { members, strangers }
    }

    fn has_majority_in(&self, group: &Group<'_>) -> bool {
        let votes =
            self.members.iter().filter(|member| group.members.contains(&member.name.as_str()));
        votes.count() >= quorum::of(self.members.len() + self.strangers)
    }

    /// A minority is believed unless it could be a member that was started with --force-new-cluster:
    /// one that has kept only itself, and dropped others who could be serving elsewhere.
    fn is_listed_by(&self, group: &Group<'_>) -> bool {
        let list = group.view.list.as_deref().unwrap_or_default();
        let may_be_gone = |member: &Member<'_>| {
            member.is_leaving() || member.loss().is_some() || member.is_deleted()
        };
        let listed = |member: &Member<'_>| list.iter().any(|entry| member.is(entry));
        match self.members.iter().filter(|member| listed(member)).count() {
            0 => false,
            1 => self.members.iter().all(|member| listed(member) || may_be_gone(member)),
            _ => true,
        }
    }
}
