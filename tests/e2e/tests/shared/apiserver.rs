//! The main job: a real kube-apiserver on the published endpoints.

use anyhow::{Result, ensure};
use quorate_e2e::{HostedServer, Writer, scenario};

#[test]
fn keeps_its_data_and_keeps_answering_through_resizes_and_restarts() -> Result<()> {
    scenario("apiserver", |s| {
        let demo = s.found_example("demo.yaml", "demo")?;
        let (hosted, writer) = (HostedServer::start(s)?, Writer::start(&demo)?);
        let without_crds = format!("status demo --kubeconfig={}", hosted.kubeconfig.display());
        s.plugin()?.refuses(&without_crds, "Quorate is not installed")?;

        for replicas in ["5", "3"] {
            s.kubectl(&["scale", "etcdcluster", "demo", "--replicas", replicas])?;
            demo.ready()?;
        }
        let voters = demo.voters()?;
        for voter in &voters {
            voter.restart()?;
            assert_eq!(demo.ready()?, voters, "a deleted Pod comes back as the same member");
        }

        let key = hosted.verify()?;
        ensure!(demo.dial()?.get(&key)?.is_some(), "its data is not in this cluster");
        writer.verify()?;
        demo.has_claims(&[])?;
        demo.raised_no_false_alarm()
    })
}
