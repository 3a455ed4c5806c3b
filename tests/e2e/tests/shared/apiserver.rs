//! The main job: a real kube-apiserver on the published endpoints.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, ensure};
use quorate_e2e::api::{Api, CONFIG_MAPS, PODS, unless};
use quorate_e2e::{Background, Writer, scenario};
use serde_json::json;
use xtask::apiserver;

#[test]
fn keeps_its_data_and_keeps_answering_through_resizes_and_restarts() -> Result<()> {
    scenario("apiserver", |s| {
        let demo = s.found_example("demo.yaml", "demo")?;
        let hosted = Api::connect(&apiserver::start(&s.lab, s.namespace())?, "default")?;
        let writer = Writer::start(&demo)?;
        let (stored, names) = mpsc::channel();
        let (api, mut count) = (hosted.clone(), 0);
        let client = Background::repeat(Duration::from_millis(400), move || {
            count += 1;
            let name = format!("object-{count}");
            let object = json!({"metadata": {"name": name}});
            // etcd drops a proposal that is in flight when its leader changes or its member stops.
            let create = || unless(409, api.create(CONFIG_MAPS, &object));
            create().or_else(|_| create())?;
            Ok(stored.send(name)?)
        });

        for replicas in ["5", "3"] {
            s.kubectl(&["scale", "etcdcluster", "demo", "--replicas", replicas])?;
            demo.ready()?;
        }
        let voters = demo.voters()?;
        for voter in &voters {
            voter.restart()?;
            assert_eq!(demo.ready()?, voters, "a deleted Pod comes back as the same member");
        }

        client.finish()?;
        let (names, found): (Vec<_>, _) = (names.iter().collect(), hosted.names(CONFIG_MAPS, "")?);
        let lost: Vec<_> = names.iter().filter(|name| !found.contains(name)).collect();
        ensure!(!names.is_empty() && lost.is_empty(), "of {} it lost {lost:?}", names.len());
        let key = format!("/registry/configmaps/default/{}", names[0]);
        ensure!(demo.dial()?.get(&key)?.is_some(), "its data is not in this cluster");
        let pod = s.api.get(PODS, apiserver::NAME)?;
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
        writer.verify()?;
        demo.has_claims(&[])?;
        demo.raised_no_false_alarm()
    })
}
