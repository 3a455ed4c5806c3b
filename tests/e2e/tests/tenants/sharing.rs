//! Two real kube-apiservers and an application on one cluster.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_core::RotationStage::Overlapping;
use quorate_e2e::api::{Api, CONFIG_MAPS, MEMBERS};
use quorate_e2e::{HostedServer, User, Writer, manual, scenario, until};
use serde_json::json;

#[test]
fn each_keeps_to_its_prefix_and_keeps_working_through_every_change() -> Result<()> {
    scenario("sharing", |s| {
        let backup = json!({"store": s.store_on_claim()?, "continuous": {"interval": "1s"}});
        let demo = s.found(json!({"access": {"namespaceSelector": {}}, "etcd": {"quota": "64Mi"}, "backup": backup}))?;
        let (teams, plugin) = ([s.team("a", json!({}))?, s.team("b", json!({}))?], s.plugin()?);
        let homes = teams.each_ref().map(|team| format!("/{}/", team.namespace()));
        let mut users = Vec::new();
        for (team, home) in teams.iter().zip(&homes) {
            let mut user = manual::object("docs/hosted.md", "name: apiserver")?;
            (user["spec"]["cluster"]["namespace"], user["spec"]["grants"][0]["prefix"]) =
                (json!(s.namespace()), json!(home));
            users.push(User::create(team, user)?);
        }
        let app = demo.user(&s.api, "app", &["/writer/", "ballast"])?;
        users.push(app.clone());
        let are_confined = || {
            for (user, own) in users.iter().zip([&homes[0], &homes[1], "/writer/"]) {
                user.is("Granted")?;
                for other in [&homes[0], &homes[1], "/writer/"].into_iter().filter(|it| *it != own)
                {
                    user.dial()?.cannot_reach(other, &format!("{other}~"))?;
                    user.dial()?
                        .cannot_reach(&format!("{other}registry/namespaces/default"), "")?;
                }
                user.dial()?.cannot_reach(own, "\0")?;
            }
            anyhow::Ok(())
        };
        are_confined()?;
        let start = || {
            teams
                .iter()
                .map(|team| HostedServer::start_as_user(s, team))
                .collect::<Result<Vec<_>>>()
        };
        let write = || Writer::start_with(&demo, &app.credentials()?, Duration::from_millis(100));
        let (servers, writer) = (start()?, write()?);

        demo.logs()?;
        let api = Api::connect(&servers[0].kubeconfig, "kube-public")?;
        let prices = api.create(CONFIG_MAPS, &json!({"metadata": {"name": "prices"}}))?;
        let then = prices["metadata"]["resourceVersion"].as_str().context("no version")?;
        api.delete(CONFIG_MAPS, "prices")?;
        let prefix = format!("{}registry/configmaps/kube-public/", homes[0]);
        plugin.ends(0, &format!("rewind demo --revision {then} --prefix {prefix} --yes"))?;
        api.get(CONFIG_MAPS, "prices")?;
        writer.is_undisturbed()?;

        for _ in 0..40 {
            ensure!(app.dial()?.overwrite(32, 128 << 10)?, "history has filled the quota");
            std::thread::sleep(Duration::from_secs(2));
        }
        demo.event("Compacting")?;

        demo.edit(json!({"requests": {"restart": "1"}}))?;
        let victim = demo.ready()?.remove(0);
        s.api.delete(MEMBERS, &victim.name)?;
        until("its replacement", || {
            (!demo.ready()?.contains(&victim)).then_some(()).context("it is there")
        })?;
        demo.edit(json!({"requests": {"rotateCA": "1"}}))?;
        demo.reaches(Some(Overlapping))?;
        demo.ready()?;
        writer.saw_no_outage("three rollouts and a replacement", 16)?;
        writer.verify()?;
        servers.into_iter().try_for_each(HostedServer::stop)?;

        let (mut servers, writer) = (start()?, write()?);
        demo.edit(json!({"tls": {"caOverlap": "0s"}}))?;
        demo.reaches(None)?;
        demo.ready()?;
        writer.saw_no_outage("the rest of a rotation", 5)?;
        writer.verify()?;
        are_confined()?;

        // All of one tenant goes back, with its API server stopped as the manual says.
        let (writer, then) = (write()?, demo.dial()?.put("mark", "")?);
        api.delete(CONFIG_MAPS, "prices")?;
        servers.remove(0).stop()?;
        plugin.ends(0, &format!("rewind demo --revision {then} --prefix {} --yes", homes[0]))?;
        servers.push(HostedServer::start_as_user(s, &teams[0])?);
        until("its object to be back", || api.get(CONFIG_MAPS, "prices"))?;
        writer.is_undisturbed()?;
        servers.into_iter().try_for_each(|server| server.verify().map(drop))
    })
}
