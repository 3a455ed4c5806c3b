//! `users`: a cluster's EtcdUsers, with how many keys each can reach.

use std::collections::{BTreeMap, BTreeSet};
use std::{io::Cursor, process::Stdio};

use anyhow::{Result, ensure};
use kube::ResourceExt;
use quorate_core::condition::{self, READY};
use quorate_core::{EtcdCluster, EtcdUser, Grant};
use serde_json::{Value, json};

use crate::{api::Session, etcdctl::Etcdctl, exit::Exit, out};

/// etcd's default for --max-txn-ops.
const AT_ONCE: usize = 128;

pub fn is_of(user: &EtcdUser, cluster: &EtcdCluster) -> bool {
    user.cluster() == cluster.metadata.namespace.as_deref().zip(cluster.metadata.name.as_deref())
}

/// With the reason why those of other namespaces are left out, if they are.
pub async fn of(
    session: &Session,
    cluster: &EtcdCluster,
) -> Result<(Vec<EtcdUser>, Option<String>)> {
    let (mut users, left_out) = match session.list(&session.everywhere::<EtcdUser>(), "").await {
        Ok(all) => (all, None),
        Err(error) => {
            let note = format!("the users of other namespaces: {error}");
            (session.list(&session.beside(cluster), "").await?, Some(note))
        }
    };
    users.retain(|user| is_of(user, cluster));
    Ok((users, left_out))
}

/// What a user that has been admitted is granted.
fn granted(user: &EtcdUser) -> impl Iterator<Item = &Grant> + Clone {
    let is_admitted = user.account().is_some_and(|it| it.incarnation.is_some());
    user.spec.grants.iter().filter(move |grant| is_admitted && user.may_have(grant))
}

/// No key is under two of these.
fn outermost(user: &EtcdUser) -> impl Iterator<Item = &str> {
    let all = granted(user).map(|grant| grant.prefix.as_str());
    all.clone().filter(move |it| !all.clone().any(|outer| outer != *it && it.starts_with(outer)))
}

async fn count<'a>(
    session: &Session,
    cluster: &EtcdCluster,
    users: &'a [EtcdUser],
) -> Result<BTreeMap<&'a str, u64>> {
    let prefixes = Vec::from_iter(BTreeSet::from_iter(users.iter().flat_map(outermost)));
    let mut counts = BTreeMap::new();
    for some in prefixes.chunks(AT_ONCE) {
        let get = |prefix: &&str| {
            let escaped = String::from_iter(prefix.bytes().map(|byte| format!("\\x{byte:02x}")));
            format!("get --prefix --limit=1 --keys-only -- \"{escaped}\"\n")
        };
        let script = Cursor::new(format!("\n{}\n\n", String::from_iter(some.iter().map(get))));
        let etcdctl = Etcdctl::new(session, cluster, None).await?;
        let arguments = ["txn", "--write-out=json"].map(Into::into);
        let output = etcdctl.start(&arguments, script, Stdio::piped).await?.wait_with_output()?;
        etcdctl.check_launcher(output.status.code())?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let reply: Value = serde_json::from_slice(&output.stdout)?;
        for (index, prefix) in some.iter().enumerate() {
            let range = &reply["responses"][index]["Response"]["response_range"];
            ensure!(range.is_object(), "etcdctl's answer has no count");
            counts.insert(*prefix, range["count"].as_u64().unwrap_or(0));
        }
    }
    Ok(counts)
}

pub async fn list(session: &Session, cluster: Option<String>) -> Result<Exit> {
    let cluster = session.cluster(cluster.as_deref()).await?;
    let (users, left_out) = of(session, &cluster).await?;
    left_out.iter().for_each(|what| out::note(format!("left out {what}")));
    let counts = count(session, &cluster, &users).await;
    let counts =
        counts.inspect_err(|error| out::note(format!("cannot count the keys: {error:#}"))).ok();
    let keys =
        |user| outermost(user).map(|it| counts.as_ref()?.get(it).copied()).sum::<Option<u64>>();
    let ready = |user: &EtcdUser| condition::find(&user.account()?.conditions, READY).cloned();
    let expiry = |user: &EtcdUser| Some(user.certificate()?.not_after.as_ref()?.0);
    let items = users.iter().map(|user| {
        json!({
            "namespace": user.namespace(), "name": user.name_any(), "ready": ready(user),
            "grants": Vec::from_iter(granted(user)), "expires": expiry(user), "keys": keys(user),
        })
    });
    let rows = users.iter().map(|user| {
        let grants = granted(user).map(|it| format!("{} ({:?})", it.prefix, it.access));
        [
            user.namespace().unwrap_or_default(),
            user.name_any(),
            ready(user).map(|it| it.reason).unwrap_or_default(),
            expiry(user).map(|it| it.to_string()).unwrap_or_default(),
            keys(user).map(|it| it.to_string()).unwrap_or_default(),
            Vec::from_iter(grants).join(", "),
        ]
    });
    out::result(session.flags.output, &json!({"items": Vec::from_iter(items)}), || {
        out::table(["NAMESPACE", "NAME", "STATUS", "EXPIRES", "KEYS", "GRANTS"], rows)
    })?;
    Ok(Exit::Done)
}
