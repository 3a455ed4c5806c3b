//! EtcdUsers: their rights, their revocation, and those of other namespaces.

use anyhow::{Context, Result, ensure};
use etcd_client::Permission;
use quorate_core::fingerprint;
use quorate_e2e::api::{EVENTS, NAMESPACES, SECRETS, USERS, unless};
use quorate_e2e::etcd::Etcd;
use quorate_e2e::{User, Writer, is_denied, manual, scenario, until};
use serde_json::{Value, json};
use xtask::process::Run;

const PAGE: &str = "docs/users.md";

#[test]
fn a_user_has_its_prefixes_and_no_more_until_it_is_revoked() -> Result<()> {
    scenario("user", |s| {
        let (demo, plugin) = (s.found(json!({}))?, s.plugin()?);
        let (writer, pods, mut root) = (Writer::busy(&demo)?, demo.pods()?, demo.dial()?);
        root.call(async |it| it.user_add("ops", "password", None).await)?;
        let shop = User::create(&s.api, manual::object(PAGE, "/shop/")?)?;
        shop.is("Granted")?;
        writer.progresses()?;
        writer.is_undisturbed()?;
        writer.verify()?;

        let mut etcd = shop.dial()?;
        for key in ["/shop/a", "/shop/b"] {
            etcd.put(key, "mine")?;
        }
        for (key, end) in
            [("/shop", ""), ("/shop0", ""), ("/shop/", "\0"), ("/shop/", "/shop1"), ("\0", "\0")]
        {
            etcd.cannot_reach(key, end).with_context(|| format!("{key:?} to {end:?}"))?;
        }
        is_denied(etcd.call(async |it| it.compact(1, None).await))?;
        is_denied(etcd.call(async |it| it.user_list().await))?;

        let follow = |words| plugin.shell(&manual::block(PAGE, words)?)?.read();
        let listed = follow("quorate users")?;
        ensure!(
            listed.contains("  2     /shop/ (ReadWrite)") && listed.contains("/shop/b"),
            listed
        );
        ensure!(
            plugin
                .run_with("etcdctl demo --as-user shop -- get /other", "")?
                .err
                .contains("permission denied")
        );
        assert_eq!(plugin.run_with("etcdctl demo -- put /other", "piped")?.out, "OK\n");
        assert_eq!(root.get("/other")?.as_deref(), Some("piped"));

        shop.edit(json!({"grants": [{"prefix": "/shop/", "access": "Read"}, {"prefix": "/o", "access": "Read"}]}))?;
        shop.is("Granted")?;
        assert_eq!(etcd.get("/other")?.as_deref(), Some("piped"));
        is_denied(etcd.put("/shop/a", ""))?;
        let account = shop.account()?;
        root.call(async |it| it.role_grant_permission(&account, Permission::write("/x")).await)?;
        until("the change by hand to be put back", || is_denied(etcd.put("/x", "")))?;
        assert_eq!((demo.ready()?.len(), demo.pods()?), (3, pods), "no right to read has gone yet");

        let (old, host) = (shop.credentials()?, demo.client_host());
        let watch = |voter: &quorate_e2e::Member| voter.dial_as(&old)?.watch("/shop/a");
        let watches = demo.voters()?.iter().map(watch).collect::<Result<Vec<_>>>()?;
        s.api.delete(USERS, "shop")?;
        let namesake = demo.user(&s.api, "shop", &["/shop/"])?;
        for watch in watches {
            until("its watch to end", watch)?;
        }
        namesake.is("Granted")?;
        demo.ready()?;
        let mut revoked = Etcd::dial(&host, &host, &old)?;
        revoked.cannot_reach("/shop/a", "")?;
        // As the security page says.
        assert_eq!(revoked.call(async |it| it.member_list().await)?.members().len(), 3);
        revoked.call(async |it| it.lease_grant(5, None).await)?;
        revoked.call(async |it| it.status().await)?;
        assert_eq!(namesake.dial()?.get("/shop/a")?.as_deref(), Some("mine"));
        demo.dial()?.call(async |it| it.user_get("ops").await)?;
        demo.raised_no_false_alarm()
    })
}

#[test]
fn a_password_opens_the_json_gateway_until_a_new_one_is_asked_for() -> Result<()> {
    scenario("gateway", |s| {
        let (demo, plugin) = (s.found(json!({"replicas": 1}))?, s.plugin()?);
        s.api.create(SECRETS, &json!({"metadata": {"name": "apisix-etcd"}}))?;
        let apisix = User::create(&s.api, manual::object(PAGE, "login: Password")?)?;
        apisix.is("NameTaken")?;
        s.api.delete(SECRETS, "apisix-etcd")?;
        apisix.is("Granted")?;
        let load = || {
            ["ca.crt", "tls.crt", "tls.key"].into_iter().try_for_each(|key| {
                anyhow::Ok(std::fs::write(plugin.folder().join(key), apisix.read(key)?)?)
            })?;
            anyhow::Ok(
                json!({"name": apisix.read("username")?, "password": apisix.read("password")?}),
            )
        };
        let post = |path: &str, token: &Value, body: &Value| -> Result<Value> {
            let script = r#"curl -sS --noproxy '*' --cacert ca.crt --cert tls.crt --key tls.key -H "Authorization: $1" -d "$2" "$3""#;
            let url = format!("{}/v3/{path}", apisix.read("endpoints")?);
            let arguments = [token.as_str().unwrap_or_default(), &body.to_string(), &url];
            Ok(serde_json::from_str(&plugin.shell(script)?.args(arguments).read()?)?)
        };
        let log_in = |login: &Value| {
            anyhow::Ok(post("auth/authenticate", &Value::Null, login)?["token"].take())
        };
        // These are /apisix/ and /other.
        let (own, other) = (json!({"key": "L2FwaXNpeC8="}), json!({"key": "L290aGVy"}));
        let writes =
            |token: &Value, key| anyhow::Ok(post("kv/put", token, key)?["header"].is_object());
        let first = load()?;
        let token = log_in(&first)?;
        assert_eq!(
            [writes(&token, &own)?, writes(&token, &other)?, writes(&Value::Null, &own)?],
            [true, false, false]
        );
        ensure!(plugin.ends(0, "etcdctl --as-user apisix -- get /apisix/")?.contains("/apisix/"));

        apisix.edit(json!({"requests": {"newCertificate": "1"}}))?;
        apisix.is("Granted")?;
        until("the restart that ends its watches", || {
            demo.get()?.access().and_then(|it| it.revoked_at.clone()).context("none is due")
        })?;
        until("the new password to work", || {
            writes(&log_in(&load()?)?, &own)?.then_some(()).context("it does not")
        })?;
        assert_eq!(
            until("an answer", || Ok((log_in(&first)?, writes(&token, &own)?)))?,
            (Value::Null, false)
        );
        Ok(())
    })
}

#[test]
fn another_namespace_gets_only_its_own_prefix_and_only_while_it_is_admitted() -> Result<()> {
    scenario("guests", |s| {
        let mut spec = manual::object(PAGE, "namespaceSelector")?["spec"].take();
        spec["replicas"] = json!(1);
        let (team, stranger) = (s.team("a", json!({"etcd": "demo"}))?, s.team("b", json!({}))?);
        let home = |api: &quorate_e2e::api::Api| format!("/{}/", api.namespace());
        let outsider =
            quorate_e2e::Cluster::new(s, "demo").user(&stranger, "shop", &[&home(&stranger)])?;
        outsider.is("NotAdmitted")?;
        let before = stranger.get(USERS, "shop")?;
        let demo = s.found(spec)?;

        let own = home(&team);
        let pieces = [
            &own,
            &own[..own.len() - 1],
            "/",
            "..",
            "*",
            " ",
            "\0",
            "\u{10ffff}",
            "0",
            "-",
            "root",
            "é",
        ];
        let (mut guests, mut granted) = (Vec::new(), 0);
        for seed in 0..40_u8 {
            let roll = |index: u8| fingerprint(&[index, seed, index]) as usize >> 8;
            let prefix = String::from_iter(
                (0..=roll(9) % 3).map(|index| pieces[roll(index as u8) % (3 + 9 * index.min(1))]),
            );
            let name = if seed == 0 { "root".to_owned() } else { format!("user-{seed}") };
            guests.extend(
                unless(422, demo.user(&team, &name, &[&prefix]))?.map(|user| (user, prefix)),
            );
        }
        // etcd fails a request that is under way while any user changes.
        for (guest, prefix) in &guests {
            guest.is(if prefix.starts_with(&own) { "Granted" } else { "OutsideNamespace" })?;
        }
        for (guest, prefix) in &guests {
            let is_within = prefix.starts_with(&own);
            let mut etcd = until("its Secret", || guest.dial())?;
            if is_within {
                granted += 1;
                etcd.put(prefix, "")?;
            }
            let mut beyond = vec![
                ("\0", "\0"),
                (&own[..own.len() - 1], ""),
                (prefix, "\0"),
                ("/registry/", "/registry0"),
            ];
            beyond.extend((!is_within).then_some((prefix.as_str(), "")));
            for (key, end) in beyond {
                etcd.cannot_reach(key, end)
                    .with_context(|| format!("{prefix:?} reaches {key:?} to {end:?}"))?;
            }
        }
        ensure!(
            granted > 3 && guests.len() > granted + 3,
            "{granted} of {} were granted",
            guests.len()
        );
        assert_eq!(stranger.get(USERS, "shop")?, before, "it can tell that the cluster has come");
        assert_eq!((stranger.names(SECRETS, "")?, stranger.names(EVENTS, "")?), (vec![], vec![]));

        let shop = demo.user(&team, "shop", &[&own])?;
        shop.is("Granted")?;
        let (old, host) = (shop.credentials()?, demo.client_host());
        let is_revoked = || is_denied(Etcd::dial(&host, &host, &old)?.get(&own));
        let label = |value: Value| {
            team.patch(
                NAMESPACES,
                team.namespace(),
                &json!({"metadata": {"labels": {"etcd": value}}}),
            )
        };
        label(Value::Null)?;
        until("it to be revoked", is_revoked)?;
        team.none_left(SECRETS, "")?;
        label(json!("demo"))?;
        shop.is("Granted")?;
        until("its new certificate to work", || shop.dial()?.get(&own))?;
        until("the old one to be refused", is_revoked)
    })
}
