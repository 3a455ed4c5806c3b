//! etcd's users and roles.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use etcd_client::{PermissionType, RoleRevokePermissionOptions, UserAddOptions};
use futures::{StreamExt, TryStreamExt, stream};
use quorate_core::{ACCOUNT_PREFIX, Grant, Right};

use crate::connection::{CALL, within};
use crate::{Connection, Error};

/// Even a read of a user goes through etcd's log, and calls that are made together share a sync.
const AT_ONCE: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    pub is_enabled: bool,
    /// The roles of each user.
    pub users: BTreeMap<String, BTreeSet<String>>,
    /// Only the roles under [`ACCOUNT_PREFIX`].
    pub roles: BTreeMap<String, Vec<Permission>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    pub key: Vec<u8>,
    /// The first key beyond it. Empty, it is for one key, and `[0]` is beyond all keys.
    pub end: Vec<u8>,
    pub reads: bool,
    pub writes: bool,
}

impl From<&Grant> for Permission {
    fn from(grant: &Grant) -> Self {
        let key = grant.prefix.as_bytes().to_vec();
        let mut end = key.clone();
        // No byte of UTF-8 is 0xff.
        end.last_mut().into_iter().for_each(|last| *last += 1);
        Self { key, end, reads: true, writes: grant.access == Right::ReadWrite }
    }
}

impl Permission {
    pub fn has_range_of(&self, other: &Self) -> bool {
        (&self.key, &self.end) == (&other.key, &other.end)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AuthChange {
    AddUser(String, Option<Password>),
    DeleteUser(String),
    AddRole(String),
    DeleteRole(String),
    GrantRole {
        user: String,
        role: String,
    },
    RevokeRole {
        user: String,
        role: String,
    },
    /// It replaces a permission for the same range, unless another range begins at the same key.
    Grant(String, Permission),
    /// It removes every permission for that range.
    Revoke(String, Permission),
    Enable,
}

impl Accounts {
    /// Does here what etcd has done. Returns how far that has moved etcd's auth revision.
    pub fn follow(&mut self, change: &AuthChange) -> u64 {
        match change.clone() {
            AuthChange::AddUser(user, _) => drop(self.users.insert(user, BTreeSet::new())),
            AuthChange::DeleteUser(user) => drop(self.users.remove(&user)),
            AuthChange::AddRole(role) => drop(self.roles.insert(role, Vec::new())),
            AuthChange::DeleteRole(role) => {
                self.roles.remove(&role);
                self.users.values_mut().for_each(|roles| roles.retain(|it| *it != role));
            }
            AuthChange::GrantRole { user, role } => {
                self.users.entry(user).or_default().extend([role])
            }
            AuthChange::RevokeRole { user, role } => {
                self.users.entry(user).or_default().remove(&role);
            }
            AuthChange::Grant(role, permission) => {
                let held = self.roles.entry(role).or_default();
                held.retain(|it| !it.has_range_of(&permission));
                held.insert(held.partition_point(|it| it.key < permission.key), permission);
            }
            AuthChange::Revoke(role, permission) => {
                self.roles.entry(role).or_default().retain(|it| !it.has_range_of(&permission));
            }
            AuthChange::Enable => self.is_enabled = true,
        }
        u64::from(*change != AuthChange::Enable)
    }
}

impl Connection {
    /// This takes many calls. If a change comes between them, the [`Self::auth_mark`] from before
    /// them is out of date.
    pub async fn accounts(&self, is_enabled: bool) -> Result<Accounts, Error> {
        let user = async |name: &String| {
            let found = within(CALL, self.0.auth_client().user_get(name)).await?;
            Ok::<_, Error>((name.clone(), found.roles().iter().cloned().collect()))
        };
        let role = async |name: &String| {
            let found = within(CALL, self.0.auth_client().role_get(name)).await?;
            let held = found.permissions().into_iter().map(|it| Permission {
                key: it.key().to_vec(),
                end: it.range_end().to_vec(),
                reads: it.get_type() != PermissionType::Write as i32,
                writes: it.get_type() != PermissionType::Read as i32,
            });
            Ok::<_, Error>((name.clone(), held.collect()))
        };
        let users = within(CALL, self.0.auth_client().user_list()).await?;
        let roles = within(CALL, self.0.auth_client().role_list()).await?;
        let ours = roles.roles().iter().filter(|name| name.starts_with(ACCOUNT_PREFIX));
        Ok(Accounts {
            is_enabled,
            users: stream::iter(users.users())
                .map(user)
                .buffer_unordered(AT_ONCE)
                .try_collect()
                .await?,
            roles: stream::iter(ours).map(role).buffer_unordered(AT_ONCE).try_collect().await?,
        })
    }

    pub async fn change_auth(&self, change: &AuthChange) -> Result<(), Error> {
        let mut auth = self.0.auth_client();
        let call = async {
            match change.clone() {
                AuthChange::AddUser(user, Some(Password(password))) => {
                    auth.user_add(user, password, None).await.map(drop)
                }
                AuthChange::AddUser(user, None) => auth
                    .user_add(user, "", Some(UserAddOptions::new().with_no_pwd()))
                    .await
                    .map(drop),
                AuthChange::DeleteUser(user) => auth.user_delete(user).await.map(drop),
                AuthChange::AddRole(role) => auth.role_add(role).await.map(drop),
                AuthChange::DeleteRole(role) => auth.role_delete(role).await.map(drop),
                AuthChange::GrantRole { user, role } => {
                    auth.user_grant_role(user, role).await.map(drop)
                }
                AuthChange::RevokeRole { user, role } => {
                    auth.user_revoke_role(user, role).await.map(drop)
                }
                AuthChange::Grant(role, Permission { key, end, reads, writes }) => {
                    let kind = match (reads, writes) {
                        (_, false) => PermissionType::Read,
                        (false, true) => PermissionType::Write,
                        (true, true) => PermissionType::Readwrite,
                    };
                    let permission = etcd_client::Permission::new(kind, key).with_range_end(end);
                    auth.role_grant_permission(role, permission).await.map(drop)
                }
                AuthChange::Revoke(role, Permission { key, end, .. }) => {
                    let range = RoleRevokePermissionOptions::new().with_range_end(end);
                    auth.role_revoke_permission(role, key, Some(range)).await.map(drop)
                }
                AuthChange::Enable => auth.auth_enable().await.map(drop),
            }
        };
        within(CALL, call).await
    }

    /// Auth must be on.
    pub async fn takes_password(&self, user: &str, password: &Password) -> Result<bool, Error> {
        let mut auth = self.0.auth_client();
        match within(CALL, auth.authenticate(user.to_owned(), password.0.clone())).await {
            Err(Error::WrongPassword) => Ok(false),
            other => other.map(|_| true),
        }
    }
}
