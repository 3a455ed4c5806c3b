# Unit tests of the alerts, for `promtool test rules`. A series has one sample a minute.
rule_files: [../deploy/chart/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a lost quorum, but not a new or a stopped cluster
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="demo",condition="Available"}', values: 1 1 0x5}
      - {series: 'quorate_cluster_founded{namespace="ns",etcd_cluster="demo"}', values: 1x7}
      - {series: 'quorate_cluster_desired_voters{namespace="ns",etcd_cluster="demo"}', values: 3x7}
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="new",condition="Available"}', values: 0x7}
      - {series: 'quorate_cluster_founded{namespace="ns",etcd_cluster="new"}', values: 0x7}
      - {series: 'quorate_cluster_desired_voters{namespace="ns",etcd_cluster="new"}', values: 3x7}
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="stopped",condition="Available"}', values: 0x7}
      - {series: 'quorate_cluster_founded{namespace="ns",etcd_cluster="stopped"}', values: 1x7}
      - {series: 'quorate_cluster_desired_voters{namespace="ns",etcd_cluster="stopped"}', values: 0x7}
    alert_rule_test:
      - {eval_time: 2m, alertname: QuorateQuorumLost}
      - eval_time: 3m
        alertname: QuorateQuorumLost
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: etcd ns/demo does not serve.
              runbook_url: docs/runbook.md#the-cluster-does-not-serve
  - name: a member stays down while another controller takes over, in the one cluster that serves
    interval: 1m
    input_series:
      - {series: 'quorate_member_down{namespace="ns",etcd_cluster="demo",member="a",node="n2",pod="old"}', values: 0 1 stale}
      - {series: 'quorate_member_down{namespace="ns",etcd_cluster="demo",member="a",node="n2",pod="new"}', values: _ _ 1 0}
      - {series: 'quorate_member_down{namespace="ns",etcd_cluster="lost",member="b",node="n2"}', values: 1x3}
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="lost",condition="Available"}', values: 0x3}
    alert_rule_test:
      - {eval_time: 1m, alertname: QuorateMemberDown}
      - eval_time: 2m
        alertname: QuorateMemberDown
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo, member: a, node: n2}
            exp_annotations:
              summary: Member a of etcd ns/demo on node n2 is down.
              runbook_url: docs/runbook.md#a-member-is-down
      - {eval_time: 3m, alertname: QuorateMemberDown}
  - name: either kind of disagreement
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="demo",condition="Consistent"}', values: 1 0 1}
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="demo",condition="SingleCluster"}', values: 1 1 0}
    alert_rule_test:
      - {eval_time: 0m, alertname: QuorateMembersDisagree}
      - eval_time: 1m
        alertname: QuorateMembersDisagree
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: The members of etcd ns/demo disagree.
              runbook_url: docs/runbook.md#members-disagree
      - eval_time: 2m
        alertname: QuorateMembersDisagree
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: The members of etcd ns/demo disagree.
              runbook_url: docs/runbook.md#members-disagree
  - name: a wait whose reason changes
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_waiting{namespace="ns",etcd_cluster="demo",reason="A"}', values: 1x15 stale}
      - {series: 'quorate_cluster_waiting{namespace="ns",etcd_cluster="demo",reason="B"}', values: _x15 1x20}
    alert_rule_test:
      - {eval_time: 29m, alertname: QuorateClusterNotReady}
      - eval_time: 31m
        alertname: QuorateClusterNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: etcd ns/demo has not met its spec for 30 minutes.
              runbook_url: docs/runbook.md#a-change-does-not-finish
  - name: a database that fills
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_db_size_bytes{namespace="ns",etcd_cluster="demo"}', values: 80x9 90x9}
      - {series: 'quorate_cluster_db_quota_bytes{namespace="ns",etcd_cluster="demo"}', values: 100x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: QuorateDatabaseNearQuota}
      - eval_time: 16m
        alertname: QuorateDatabaseNearQuota
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: etcd ns/demo has used 90% of its quota.
              runbook_url: docs/runbook.md#the-database-is-nearly-full
  - name: a certificate enters its last week after ten minutes
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_certificate_expiry_timestamp_seconds{namespace="ns",etcd_cluster="demo",certificate="ca"}', values: 605400x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: QuorateCertificateExpiring}
      - eval_time: 27m
        alertname: QuorateCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo, certificate: ca}
            exp_annotations:
              summary: The ca certificate of etcd ns/demo expires within a week.
              runbook_url: docs/runbook.md#a-certificate-is-about-to-expire
  - name: backups begin to fail
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_condition{namespace="ns",etcd_cluster="demo",condition="BackupReady"}', values: 1x19 0x20}
    alert_rule_test:
      - {eval_time: 30m, alertname: QuorateBackupFailing}
      - eval_time: 36m
        alertname: QuorateBackupFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: Backups of etcd ns/demo fail or are late.
              runbook_url: docs/runbook.md#backups-fail
  - name: one log falls behind, and another only has a long interval
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_log_lag_seconds{namespace="ns",etcd_cluster="demo"}', values: 0+60x20}
      - {series: 'quorate_cluster_log_interval_seconds{namespace="ns",etcd_cluster="demo"}', values: 5x20}
      - {series: 'quorate_cluster_log_lag_seconds{namespace="ns",etcd_cluster="hourly"}', values: 0+60x20}
      - {series: 'quorate_cluster_log_interval_seconds{namespace="ns",etcd_cluster="hourly"}', values: 3600x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: QuorateLogLagging}
      - eval_time: 10m
        alertname: QuorateLogLagging
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: demo}
            exp_annotations:
              summary: The log of etcd ns/demo is 10m 0s behind.
              runbook_url: docs/runbook.md#the-log-lags
  - name: one controller has only a standby, and an agent does not make up for it
    interval: 1m
    input_series:
      - {series: 'quorate_leader{controller="cluster-membership"}', values: 1x20}
      - {series: 'quorate_leader{controller="member-pods"}', values: 1x20}
      - {series: 'quorate_leader{controller="cert-signer"}', values: 1x20}
      - {series: 'quorate_leader{controller="endpoint-publisher"}', values: 1x20}
      - {series: 'quorate_leader{controller="pdb-manager"}', values: 1x20}
      - {series: 'quorate_leader{controller="user-manager"}', values: 1x20}
      - {series: 'quorate_leader{controller="static-pod-agent"}', values: 1x20}
      - {series: 'quorate_leader{controller="snapshot-manager"}', values: 1x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: QuorateControllerDown}
      - eval_time: 16m
        alertname: QuorateControllerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: One of Quorate's seven controllers has no leader.
              runbook_url: docs/runbook.md#a-controller-is-down
  - name: no controller at all
    interval: 1m
    input_series:
      - {series: 'up', values: 0x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: QuorateControllerDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: One of Quorate's seven controllers has no leader.
              runbook_url: docs/runbook.md#a-controller-is-down
  - name: most reconciles fail, and not just some
    interval: 1m
    input_series:
      - {series: 'quorate_reconciles_total{controller="a"}', values: 0+10x30}
      - {series: 'quorate_reconcile_errors_total{controller="a"}', values: 0+9x30}
      - {series: 'quorate_reconciles_total{controller="b"}', values: 0+10x30}
      - {series: 'quorate_reconcile_errors_total{controller="b"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: QuorateReconcileErrors
        exp_alerts:
          - exp_labels: {severity: warning, controller: a}
            exp_annotations:
              summary: Most reconciles of a fail.
              runbook_url: docs/runbook.md#a-controller-is-down
  - name: a shared node, and a shared zone while another is free, but not a cluster with one zone
    interval: 1m
    input_series:
      - {series: 'quorate_cluster_failures_tolerated{namespace="ns",etcd_cluster="node"}', values: 1x40}
      - {series: 'quorate_cluster_node_failures_tolerated{namespace="ns",etcd_cluster="node"}', values: 0x40}
      - {series: 'quorate_cluster_zone_failures_tolerated{namespace="ns",etcd_cluster="node"}', values: 0x40}
      - {series: 'quorate_cluster_better_place_free{namespace="ns",etcd_cluster="node"}', values: 0x40}
      - {series: 'quorate_cluster_failures_tolerated{namespace="ns",etcd_cluster="zone"}', values: 1x40}
      - {series: 'quorate_cluster_node_failures_tolerated{namespace="ns",etcd_cluster="zone"}', values: 1x40}
      - {series: 'quorate_cluster_zone_failures_tolerated{namespace="ns",etcd_cluster="zone"}', values: 0x40}
      - {series: 'quorate_cluster_better_place_free{namespace="ns",etcd_cluster="zone"}', values: 1x40}
      - {series: 'quorate_cluster_failures_tolerated{namespace="ns",etcd_cluster="local"}', values: 1x40}
      - {series: 'quorate_cluster_node_failures_tolerated{namespace="ns",etcd_cluster="local"}', values: 1x40}
      - {series: 'quorate_cluster_zone_failures_tolerated{namespace="ns",etcd_cluster="local"}', values: 0x40}
      - {series: 'quorate_cluster_better_place_free{namespace="ns",etcd_cluster="local"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: QuorateVotersCrowded}
      - eval_time: 31m
        alertname: QuorateVotersCrowded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: node}
            exp_annotations:
              summary: Voters of etcd ns/node share a node or a zone.
              runbook_url: docs/runbook.md#voters-share-a-node-or-a-zone
          - exp_labels: {severity: warning, namespace: ns, etcd_cluster: zone}
            exp_annotations:
              summary: Voters of etcd ns/zone share a node or a zone.
              runbook_url: docs/runbook.md#voters-share-a-node-or-a-zone
