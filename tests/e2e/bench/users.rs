//! How soon EtcdUsers work, and what they cost at rest.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CLUSTERS, SECRETS, USERS};
use quorate_e2e::{Cluster, Scenario, User, is_denied, patiently, until, until_every};
use serde_json::json;

use crate::footprint::resting;
use crate::{Figure, POLL, seconds};

const MANY: usize = 500;

fn first_write(s: &Scenario, demo: &Cluster, name: &str) -> Result<(User, Figure)> {
    let started = Instant::now();
    let user = demo.user(&s.api, name, &["/shop/"])?;
    until_every(POLL, "its first write", || user.dial()?.put("/shop/a", ""))?;
    Ok((user, seconds(format!("From its apply to a write: the {name} user"), started.elapsed())))
}

pub fn one_and_many(s: &Scenario) -> Result<Vec<Figure>> {
    let demo = s.found(json!({}))?;
    let ((_, first), (_, second)) =
        (first_write(s, &demo, "first")?, first_write(s, &demo, "second")?);
    let started = Instant::now();
    let create = |number| demo.user(&s.api, &format!("user-{number}"), &[&format!("/{number}/")]);
    let users = (0..MANY).map(create).collect::<Result<Vec<_>>>()?;
    users.iter().try_for_each(|user| user.is("Granted").map(drop))?;
    let many = seconds("500 more, until all are ready", started.elapsed());
    for (number, user) in users.iter().enumerate() {
        user.dial()?.put(&format!("/{number}/"), "")?;
    }
    let mut figures = vec![first, second, many];
    figures.extend(resting(s, "502 users at rest")?);

    let (user, last) = first_write(s, &demo, "last")?;
    let (credentials, voters) = (user.credentials()?, demo.voters()?);
    let watches = voters
        .iter()
        .map(|it| it.dial_as(&credentials)?.watch("/shop/b"))
        .collect::<Result<Vec<_>>>()?;
    let (mut etcd, started) = (user.dial()?, Instant::now());
    s.api.delete(USERS, &user.name)?;
    until_every(POLL, "its revocation", || is_denied(etcd.get("/shop/a")))?;
    figures.extend([last, seconds("From its deletion until a read is refused", started.elapsed())]);
    watches.into_iter().try_for_each(|watch| until("its watch to end", watch))?;
    figures.push(seconds(
        "The same until its watches on all three members have ended",
        started.elapsed(),
    ));

    // What is left would take the next run's cores.
    s.api.delete(CLUSTERS, "demo")?;
    s.kubectl(&[
        "delete",
        "--raw",
        &format!("/apis/etcd.quorate.dev/v1alpha1/namespaces/{}/etcdusers", s.namespace()),
    ])?;
    patiently("their Secrets to be gone", || {
        ensure!(
            s.api.names(SECRETS, "quorate.dev/user").context("no answer")?.is_empty(),
            "some are left"
        );
        Ok(())
    })?;
    Ok(figures)
}
