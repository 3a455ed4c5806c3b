//! The changes that bring etcd's users and roles to what is wanted. No I/O.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use quorate_core::{ACCOUNT_PREFIX, EtcdUser, Login};
use quorate_etcd::AuthChange::{self, *};
use quorate_etcd::{Accounts, Password, Permission};

const ROOT: &str = "root";
/// It grants nothing. It tells the administrators that Quorate made from those made by hand.
const MARK: &str = "quorate/administrator";

/// A user, and the role of the same name.
#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub permissions: Vec<Permission>,
    pub proof: Proof,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Certificate,
    /// Nothing says that etcd has the wrong password, or there is none to give it yet.
    Password,
    NewPassword(Password),
}

impl Account {
    pub fn of(user: &EtcdUser) -> Self {
        let grants = user.spec.grants.iter().filter(|grant| user.may_have(grant));
        let proof = match user.spec.login {
            Login::Certificate => Proof::Certificate,
            Login::Password => Proof::Password,
        };
        Self { permissions: grants.map(Permission::from).collect(), proof }
    }
}

/// The changes to one name, in order.
#[derive(Debug, Default, PartialEq)]
pub struct Task {
    pub name: String,
    pub changes: Vec<AuthChange>,
    /// Whether it ends a right to read. etcd checks that right only when a watch begins.
    pub narrows: bool,
}

/// Whether Quorate has made any of these.
pub fn has_ours(accounts: &Accounts) -> bool {
    accounts.users.keys().chain(accounts.roles.keys()).any(|name| name.starts_with(ACCOUNT_PREFIX))
}

fn grant_role(user: &str, role: &str) -> AuthChange {
    GrantRole { user: user.to_owned(), role: role.to_owned() }
}

/// What must be there before auth is on, so that nobody who has all rights loses them.
pub fn admit(administrators: &BTreeSet<String>, found: &Accounts) -> Vec<AuthChange> {
    let mut changes =
        Vec::from_iter((!found.roles.contains_key(MARK)).then(|| AddRole(MARK.to_owned())));
    let others = administrators.iter().map(String::as_str).filter(|name| *name != ROOT);
    for name in [ROOT].into_iter().chain(others) {
        let roles = found.users.get(name);
        let has = |role| roles.is_some_and(|roles| roles.contains(role));
        let is_new = roles.is_none_or(BTreeSet::is_empty);
        changes.extend(roles.is_none().then(|| AddUser(name.to_owned(), None)));
        changes.extend((is_new && name != ROOT).then(|| grant_role(name, MARK)));
        // With auth on, a user that a person has given roles is as that person wants it.
        if !has(ROOT) && (is_new || has(MARK) || !found.is_enabled) {
            changes.push(grant_role(name, ROOT));
        }
    }
    changes
}

/// One for each name of Quorate's that is not wanted.
pub fn removals(
    wanted: &BTreeMap<String, Account>,
    administrators: &BTreeSet<String>,
    found: &Accounts,
) -> Vec<Task> {
    let is_unwanted = |name: &&String| match name.starts_with(ACCOUNT_PREFIX) {
        true => *name != MARK && !wanted.contains_key(*name),
        false => {
            *name != ROOT
                && !administrators.contains(*name)
                && found.users.get(*name).is_some_and(|roles| roles.contains(MARK))
        }
    };
    let names =
        BTreeSet::from_iter(found.users.keys().chain(found.roles.keys()).filter(is_unwanted));
    let task = |name: &String| {
        let user = found.users.contains_key(name).then(|| DeleteUser(name.clone()));
        let role = found.roles.contains_key(name).then(|| DeleteRole(name.clone()));
        Task {
            name: name.clone(),
            narrows: user.is_some(),
            changes: user.into_iter().chain(role).collect(),
        }
    };
    names.into_iter().map(task).collect()
}

/// One for each wanted account that etcd lacks, or has otherwise.
pub fn edits(wanted: &BTreeMap<String, Account>, found: &Accounts) -> Vec<Task> {
    let task = |(name, account): (&String, &Account)| {
        let mut task = Task { name: name.clone(), ..Task::default() };
        task.edit_role(&account.permissions, found.roles.get(name));
        task.edit_user(&account.proof, found.users.get(name));
        task
    };
    wanted.iter().map(task).filter(|task| !task.changes.is_empty()).collect()
}

impl Task {
    /// A right that stays is not interrupted, unless a person has doubled it.
    fn edit_role(&mut self, wanted: &[Permission], held: Option<&Vec<Permission>>) {
        let role = || self.name.clone();
        self.changes.extend(held.is_none().then(|| AddRole(role())));
        let held = held.map_or(&[][..], Vec::as_slice);
        let copies = |of: &Permission| held.iter().filter(|it| it.has_range_of(of)).count();
        let is_kept = |it: &Permission| {
            copies(it) == 1 && wanted.iter().any(|wanted| wanted.has_range_of(it))
        };
        let mut surplus = Vec::<&Permission>::new();
        for permission in held.iter().filter(|it| !is_kept(it)) {
            if !surplus.iter().any(|it| it.has_range_of(permission)) {
                surplus.push(permission);
            }
        }
        let is_in_the_way = |it: &&Permission| wanted.iter().any(|wanted| wanted.key == it.key);
        let (before, after): (Vec<_>, Vec<_>) = surplus.into_iter().partition(is_in_the_way);
        let lacking = wanted.iter().filter(|it| copies(it) != 1 || !held.contains(it));
        let revoke = |it: &Permission| Revoke(role(), it.clone());
        self.changes.extend(before.into_iter().map(revoke));
        self.changes.extend(lacking.map(|it| Grant(role(), it.clone())));
        self.changes.extend(after.into_iter().map(revoke));

        let is_covered = |it: &Permission| {
            let within = |outer: &Permission| {
                outer.key <= it.key && it.key < outer.end && it.end <= outer.end
            };
            it.end != [0] && wanted.iter().any(within)
        };
        self.narrows |= held.iter().any(|it| it.reads && !is_covered(it));
    }

    fn edit_user(&mut self, proof: &Proof, roles: Option<&BTreeSet<String>>) {
        let name = &self.name;
        match (proof, roles) {
            (Proof::Password, None) => {}
            (Proof::Certificate, None) => {
                self.changes.extend([AddUser(name.clone(), None), grant_role(name, name)])
            }
            // etcd does not let a user that was made with no password have one.
            (Proof::NewPassword(password), _) => {
                self.narrows |= roles.is_some();
                self.changes.extend(roles.map(|_| DeleteUser(name.clone())));
                self.changes.extend([
                    AddUser(name.clone(), Some(password.clone())),
                    grant_role(name, name),
                ]);
            }
            (_, Some(roles)) => {
                for role in roles.iter().filter(|role| *role != name) {
                    self.narrows = true;
                    self.changes.push(RevokeRole { user: name.clone(), role: role.clone() });
                }
                self.changes.extend((!roles.contains(name)).then(|| grant_role(name, name)));
            }
        }
    }
}
