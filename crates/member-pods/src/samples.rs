//! Objects for the unit tests.

use quorate_core::{
    Action, EtcdClusterSpec, EtcdMember, EtcdMemberSpec, FirstStart, Order, Peer, Version, names,
};

use crate::build::Blueprint;

pub fn order(action: Action) -> Order {
    let mut config = EtcdClusterSpec::new(3, Version::new(6, 17)).member_config();
    config.size = quorate_core::Size::mebibytes(1024);
    Order {
        serial: 7,
        action,
        publish: None,
        interruption: None,
        hang_up: None,
        first_start: None,
        config,
    }
}

pub fn first_start(permit: Option<&str>) -> FirstStart {
    let peer = |name: &str| Peer { name: name.to_owned(), url: names::peer_url(name, "apps") };
    FirstStart {
        token: Some("token".to_owned()),
        peers: vec![peer("demo-a"), peer("demo-b")],
        permit: permit.map(str::to_owned),
        replaces: Vec::new(),
        destination: None,
    }
}

pub fn member() -> EtcdMember {
    let peer_url = names::peer_url("demo-a", "apps");
    let spec = EtcdMemberSpec {
        cluster: "demo".to_owned(),
        peer_url,
        node: None,
        address: None,
        replicas: 1,
    };
    let mut member = EtcdMember::new("demo-a", spec);
    member.metadata.namespace = Some("apps".to_owned());
    member.metadata.uid = Some("member-1".to_owned());
    member
}

pub fn blueprint<'a>(member: &'a EtcdMember, order: &'a Order) -> Blueprint<'a> {
    Blueprint { member, order, incarnation: "life", joined: false, service_uid: None }
}
