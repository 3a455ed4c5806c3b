//! kubectl-quorate. `adopt` is in the suite static-pods, and a dead node's `status` in disruptive.

use std::fs;
use std::net::TcpListener;

use anyhow::{Context, Result, ensure};
use quorate_core::RotationStage;
use quorate_e2e::api::{CLUSTERS, SECRETS, items};
use quorate_e2e::{Cluster, Writer, manual, scenario};
use serde_json::{Value, json};
use xtask::process::Run;

const PAGE: &str = "docs/operations.md";

fn reasons(plan: &Value) -> Vec<&str> {
    items(&plan["items"][0]["steps"]).filter_map(|step| step["reason"].as_str()).collect()
}

#[test]
fn long_operates_a_cluster_as_the_manual_says() -> Result<()> {
    scenario("plugin", |s| {
        let demo = s.found(json!({"backup": {"store": s.store_on_claim()?}}))?;
        let (plugin, writer) = (s.plugin()?, Writer::start(&demo)?);
        let follow = |words| plugin.shell(&manual::block(PAGE, words)?)?.read();

        let status = follow("quorate status")?;
        ensure!(
            status.contains("3 of 3 serve. 1 more can fail") && !status.contains('\x1b'),
            status
        );
        assert_eq!(plugin.json("status demo")?["failuresTolerated"], 1);
        ensure!(plugin.run_with("status -A -n default", "")?.out.contains(s.namespace()));
        let offered = plugin.shell("kubectl __complete quorate replace demo ''")?.read()?;
        ensure!(offered.contains(&demo.leader()?.name), offered);

        ensure!(follow("quorate etcdctl")?.contains("hello"));
        assert_eq!(demo.dial()?.get("greeting")?.as_deref(), Some("hello"));
        let next = demo.follower()?;
        plugin.ends(0, &format!("move-leader demo --to {}", next.name))?;
        assert_eq!(demo.leader()?, next);

        let (pods, voters) = (demo.pods()?, demo.voters()?);
        follow("quorate restart")?;
        ensure!(demo.pods()?.iter().all(|(name, now)| now.0 != pods[name].0), "a Pod has stayed");
        ensure!(demo.ledger()?.members.iter().all(|it| it.defragmented_at.is_some()));
        assert_eq!(demo.voters()?, voters);

        let replace = format!("replace demo {}", voters[0].name);
        plugin.ends(6, &replace)?;
        assert_eq!(plugin.run_with(&replace, "n\n")?.code, 6);
        assert_eq!(demo.ready()?, voters);
        assert_eq!(plugin.run_with(&replace, "y\n")?.code, 0);
        ensure!(!demo.voters()?.contains(&voters[0]) && demo.voters()?.len() == 3);

        plugin.ends(0, "pause demo")?;
        ensure!(plugin.ends(3, "status demo")?.contains("kubectl quorate resume demo"));
        plugin.refuses("restart demo", "is paused")?;
        follow("quorate resume")?;
        writer.verify()?;

        ensure!(follow("quorate snapshot ")?.contains("pvc://backups/etcd/demo_"));
        assert_eq!(plugin.ends(0, "etcdctl copy -- get greeting --print-value-only")?, "hello\n");
        plugin.refuses("restore demo --snapshot before-change", "never overwrites")?;
        plugin.refuses("snapshot copy", "spec.backup.store")?;
        s.api.delete(CLUSTERS, "copy")?;

        plugin.refuses("recover demo --yes", "has not lost its quorum")?;
        demo.lose(&demo.voters()?[..2])?;
        ensure!(plugin.ends(4, "status demo")?.contains("kubectl quorate recover demo"));
        plugin.ends(6, "recover demo")?;
        ensure!(plugin.ends(0, "recover demo --yes")?.contains("Rebuilt from the data of"));
        assert_eq!(demo.dial()?.get("greeting")?.as_deref(), Some("hello"));
        Ok(())
    })
}

#[test]
fn plans_reports_rotates_and_names_what_is_wrong() -> Result<()> {
    scenario("plan", |s| {
        let plugin = s.plugin()?;
        let spec = json!({"replicas": 1, "etcd": {"extraArgs": ["--auth-token=simple"]}});
        let mut manifest = Cluster::manifest("demo", spec);
        manifest["metadata"]["annotations"] = json!({"note": "hunter2"});
        let plan = |manifest: &Value| -> Result<Value> {
            let outcome = plugin.run_with("plan -f - -ojson", &manifest.to_string())?;
            serde_json::from_str(&outcome.out).with_context(|| format!("{outcome:?}"))
        };
        assert_eq!(reasons(&plan(&manifest)?)[0], "Founding");
        assert_eq!(s.api.names(CLUSTERS, "")?, [""; 0]);
        fs::write(plugin.folder().join("demo.json"), manifest.to_string())?;
        plugin.shell("kubectl apply -f demo.json")?.read()?;
        let demo = Cluster::new(s, "demo");
        demo.ready()?;
        assert_eq!(reasons(&plan(&manifest)?), [""; 0]);

        // As for kubectl apply, a field that is left out goes.
        let before = demo.get()?.spec;
        let restart = plan(&Cluster::manifest("demo", json!({"replicas": 1})))?;
        ensure!(
            reasons(&restart).contains(&"Restarting")
                && restart["items"][0]["pausesService"] == true
        );
        manifest["spec"]["replicas"] = json!(3);
        let yaml = serde_saphyr::to_string(&manifest)?;
        let saved = format!("\u{feff}# Ours\nkind: Secret\n---\n{yaml}---\n").replace('\n', "\r\n");
        fs::write(plugin.folder().join("demo.yaml"), saved)?;
        let text = plugin.shell(&manual::block(PAGE, "quorate plan")?)?.read()?;
        for wanted in ["spec.replicas: 1 -> 3", "promoting <new-2>", "No step pauses service"] {
            ensure!(text.contains(wanted), text);
        }
        fs::write(plugin.folder().join("bad.yaml"), yaml.replace("extraArgs", "extraArg"))?;
        plugin.refuses("plan -f bad.yaml", r#"error: unknown field "spec.etcd.extraArg""#)?;
        assert_eq!(demo.get()?.spec, before);

        let file = plugin.shell(&manual::block(PAGE, "quorate report")?)?.read()?;
        let file = file.trim();
        let all = plugin.shell(r#"tar -xOzf "$1""#)?.arg(file).read()?;
        for wanted in
            ["cluster-membership started", "ready to serve client requests", "--auth-token=MASKED"]
        {
            ensure!(all.contains(wanted), "the report lacks {wanted:?}");
        }
        let secrets = s.api.list(SECRETS, "")?;
        let values =
            secrets.iter().filter_map(|it| it["data"].as_object()).flat_map(|it| it.values());
        for secret in
            values.filter_map(Value::as_str).chain(["PRIVATE KEY", "hunter2", "token=simple"])
        {
            ensure!(!all.contains(secret), "the report has {secret}");
        }
        plugin.refuses(&format!("report demo --file {file}"), "exists")?;

        plugin.refuses("status dem0", &format!("only {}/demo", s.namespace()))?;
        plugin.refuses("replace demo nobody", "has no member nobody")?;
        plugin.refuses("move-leader demo", "no other healthy voter")?;
        plugin.refuses("restart demo --as nobody", "not allowed")?;
        plugin.refuses("status --context nowhere", "nowhere")?;
        let silent = TcpListener::bind("127.0.0.1:0")?;
        let script = r#"cp kubeconfig other; kubectl config set-context away --kubeconfig other --cluster away
            kubectl config set-cluster away --kubeconfig other --server "http://$1""#;
        plugin.shell(script)?.arg(silent.local_addr()?.to_string()).read()?;
        let away = "status --kubeconfig other --context away --request-timeout 1s";
        plugin.refuses(away, "no answer in 1s")?;
        drop(silent);
        plugin.refuses(away, "cannot reach the API server at http://127.0.0.1")?;

        ensure!(
            plugin
                .shell(&manual::block(PAGE, "quorate rotate-ca")?)?
                .read()?
                .contains("the new CA is trusted")
        );
        demo.is_in_stage(Some(RotationStage::Overlapping))?;
        plugin.refuses("rotate-ca demo", "under way")?;
        plugin.ends(5, "restart demo --timeout 0s").map(drop)
    })
}

#[test]
fn a_plan_looks_up_what_a_spec_needs_and_a_cluster_is_found_where_it_is() -> Result<()> {
    scenario("needs", |s| {
        let plugin = s.plugin()?;
        let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"quorate.dev/cluster": "demo"}}});
        let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
        let own_ca = json!({"tls": {"caSecretName": "ours"}});
        for (spec, cause) in [
            (own_ca.clone(), "the Secret ours of tls.caSecretName does not exist"),
            (
                json!({"backup": {"store": {"url": "s3://b", "secretName": "keys"}}}),
                "the Secret keys",
            ),
            (
                json!({"storage": {"storageClassName": "fast"}}),
                "the StorageClass fast does not exist",
            ),
            (json!({"etcd": {"extraArgs": ["--snapshot-cuont=5"]}}), "no flag --snapshot-cuont"),
            (json!({"replicas": 5, "podTemplate": apart}), "room for 4 of 5"),
        ] {
            let outcome =
                plugin.run_with("plan -f -", &Cluster::manifest("demo", spec).to_string())?;
            ensure!(
                outcome.code == 3
                    && outcome.out.contains(cause)
                    && !outcome.out.contains("No step pauses"),
                "{outcome:?}"
            );
        }
        let secret = json!({"kind": "Secret", "metadata": {"name": "ours"}});
        let together = plugin
            .run_with("plan -f -", &format!("{secret}{}", Cluster::manifest("demo", own_ca)))?;
        ensure!(together.code == 0, "{together:?}");

        let name = s.namespace();
        s.create(name, json!({"paused": true}))?;
        plugin.refuses(&format!("status {name} -n default"), &format!("add -n {name}"))?;
        let found = plugin.run_with(&format!("status etcdcluster/{name}"), "")?;
        ensure!(found.out.starts_with(&format!("{name}/{name}")), "{found:?}");
        Ok(())
    })
}
