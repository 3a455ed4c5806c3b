//! etcd's users are part of its data, and so go back with it.

use anyhow::{Context, Result, ensure};
use quorate_e2e::api::{CLUSTERS, DEPLOYMENTS, SECRETS, SERVICES, USERS};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::hosts::StaticCluster;
use quorate_e2e::{Cluster, is_denied, manual, new_ca, scenario, until, without_log};
use serde_json::json;

fn accounts(cluster: &Cluster) -> Result<Vec<String>> {
    let all = cluster.dial()?.call(async |it| it.user_list().await)?;
    Ok(all.users().iter().filter(|it| it.starts_with("quorate/")).cloned().collect())
}

#[test]
fn users_match_their_objects_after_a_rewind_a_recovery_and_a_restore() -> Result<()> {
    scenario("users-back", |s| {
        let (store, plugin) = (s.store_on_claim()?, s.plugin()?);
        let demo = s.found(json!({"backup": without_log(&store)}))?;
        s.api.create(SERVICES, &manual::object("docs/users.md", "kind: Service")?)?;
        let (own, host) = (format!("my-etcd.{}.svc", s.namespace()), demo.client_host());
        demo.snapshot("open")?;
        let old = demo.user(&s.api, "old", &["/old/"])?;
        old.is("Granted")?;
        let (revoked, file) = (old.credentials()?, demo.snapshot("with-old")?.file);
        s.api.delete(USERS, "old")?;
        let new = demo.user(&s.api, "new", &["/new/"])?;
        new.is("Granted")?;
        let are_right = || {
            demo.ready()?;
            assert_eq!(until("its users", || accounts(&demo))?, [new.account()?]);
            until("", || Etcd::dial(&own, &host, &new.credentials()?)?.put("/new/a", ""))?;
            until("", || new.dial()?.cannot_reach("/old/a", ""))?;
            until("", || is_denied(Etcd::dial(&host, &host, &revoked)?.get("/old/a")))
        };
        are_right()?;

        for snapshot in ["with-old", "open"] {
            let (credentials, host) = (revoked.clone(), host.clone());
            let prying =
                quorate_e2e::Background::repeat(std::time::Duration::from_millis(50), move || {
                    ensure!(
                        Etcd::dial(&host, &host, &credentials)
                            .and_then(|mut it| it.get("/old/a"))
                            .is_err(),
                        "a revoked user got in"
                    );
                    Ok(())
                });
            plugin.ends(0, &format!("rewind demo --snapshot {snapshot} --yes"))?;
            are_right()?;
            prying.finish()?;
        }
        let outage = demo.lose(&demo.ready()?[1..])?;
        demo.edit(json!({"requests": {"recover": {"outage": outage}}}))?;
        are_right()?;

        let restore =
            json!({"replicas": 1, "bootstrap": {"restore": {"store": store, "file": file}}});
        let copy = s.create("copy", restore.clone())?;
        until("the copy to lose the users that came with it", || {
            accounts(&copy)?.is_empty().then_some(()).context("it has some")
        })?;

        demo.edit(json!({"storage": {"whenDeleted": "Delete"}}))?;
        s.api.delete(CLUSTERS, "demo")?;
        s.api.gone(CLUSTERS, "demo")?;
        new.is("NoCluster")?;
        s.create("demo", restore)?;
        new.is("Granted")?;
        until("a Service of one's own to lead to the new incarnation", || {
            Etcd::dial(&own, &host, &new.credentials()?)?.put("/new/a", "")
        })?;
        Ok(())
    })
}

#[test]
fn a_restore_from_before_auth_under_the_same_ca_gives_no_user_all_rights() -> Result<()> {
    scenario("same-ca", |s| {
        let store = s.store_on_claim()?;
        s.api
            .create(SECRETS, &json!({"metadata": {"name": "ca"}, "stringData": new_ca(|_| ())?}))?;
        let mut spec = json!({"replicas": 1, "tls": {"caSecretName": "ca"}, "storage": {"whenDeleted": "Delete"}, "backup": without_log(&store)});
        let demo = s.found(spec.clone())?;
        spec["bootstrap"] =
            json!({"restore": {"store": store, "file": demo.snapshot("open")?.file}});
        spec["access"] = json!({"administrators": []});
        demo.edit(json!({"access": spec["access"]}))?;
        let shop = demo.user(&s.api, "shop", &["/shop/"])?;
        shop.is("Granted")?;
        s.api.delete(CLUSTERS, "demo")?;
        s.api.gone(CLUSTERS, "demo")?;

        let system = s.api.in_namespace("quorate-system");
        let scale = move |replicas: u8| {
            system
                .patch(DEPLOYMENTS, "user-manager", &json!({"spec": {"replicas": replicas}}))
                .map(drop)
        };
        let (stop, start) = (scale.clone(), s.on_exit(move || scale(2)));
        stop(0)?;
        s.api
            .in_namespace("quorate-system")
            .none_left(quorate_e2e::api::PODS, "app.kubernetes.io/name=user-manager")?;
        let demo = s.create("demo", spec)?;
        demo.complains("Ready", "user-manager to match")?;
        assert_eq!(demo.published()?, [""; 0]);
        start.now()?;
        demo.ready()?;
        until("its own keys", || shop.dial()?.put("/shop/a", ""))?;
        shop.dial()?.cannot_reach("/other", "")
    })
}

#[test]
fn a_certificate_is_renewed_and_no_downgrade_lets_its_user_out() -> Result<()> {
    scenario("renewal", |s| {
        let demo = s.found(
            json!({"replicas": 1, "version": "3.5.36", "tls": {"certificateLifetime": "2m"}}),
        )?;
        let shop = demo.user(&s.api, "shop", &["/shop/"])?;
        shop.is("Granted")?;
        let (first, account) = (shop.read("tls.crt")?, shop.account()?);
        ensure!(
            demo.edit(json!({"version": "3.5.21"})).is_err(),
            "it may go to an etcd that leaks"
        );
        until("its renewal", || {
            (shop.read("tls.crt")? != first).then_some(()).context("it is the first")
        })?;
        assert_eq!(shop.account()?, account);
        shop.dial()?.put("/shop/a", "")?;
        shop.dial()?.call(async |it| it.status().await)?;
        shop.dial()?.cannot_reach("/shop/", "\0")
    })
}

#[test]
fn static_pods_have_users_and_keep_their_own_rights() -> Result<()> {
    scenario("static-users", |s| {
        let system = s.api.in_namespace("quorate-system");
        let doomed = system.clone();
        s.on_exit(move || doomed.delete(CLUSTERS, "shared"));
        let pods = json!({"nodeSelector": {"kubernetes.io/hostname": "n2"}, "ports": {"client": 3179, "peer": 3180, "metrics": 3181}});
        let spec = json!({"replicas": 1, "version": "3.7.4", "staticPods": pods, "access": {"namespaceSelector": {}}});
        let shared = StaticCluster::found(s, "shared", spec)?;
        shared.ready_on(&["n2"])?;
        let home = format!("/{}/", s.namespace());
        let shop = shared.user(&s.api, "shop", &[&home])?;
        shop.is("Granted")?;
        let mut etcd = shop.dial()?;
        etcd.put(&home, "")?;
        etcd.cannot_reach("/registry/", "/registry0")?;
        let plugin = s.plugin()?;
        assert_eq!(plugin.json("users shared -n quorate-system")?["items"][0]["keys"], 1);
        // The fence against an old quorum asks for this, with a certificate that is no user's.
        etcd.call(async |it| it.status().await)?;
        let watch = etcd.watch(&home)?;
        s.api.delete(USERS, "shop")?;
        until("its watch to end", watch)?;
        shared.ready_on(&["n2"])?;
        shared.delete()
    })
}
