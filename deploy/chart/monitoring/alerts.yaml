groups:
  - name: quorate
    rules:
      - alert: QuorateQuorumLost
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_condition{condition="Available"}) == 0
          and max by (namespace, etcd_cluster) (quorate_cluster_founded) == 1
          and max by (namespace, etcd_cluster) (quorate_cluster_desired_voters) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} does not serve."
          runbook_url: docs/runbook.md#the-cluster-does-not-serve
      - alert: QuorateMemberDown
        expr: >-
          max by (namespace, etcd_cluster, member, node) (quorate_member_down) == 1
          unless on (namespace, etcd_cluster) quorate_cluster_condition{condition="Available"} == 0
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} on node {{ $labels.node }} is down."
          runbook_url: docs/runbook.md#a-member-is-down
      - alert: QuorateMembersDisagree
        expr: >-
          min by (namespace, etcd_cluster) (quorate_cluster_condition{condition=~"SingleCluster|Consistent"}) == 0
        labels: {severity: critical}
        annotations:
          summary: "The members of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} disagree."
          runbook_url: docs/runbook.md#members-disagree
      - alert: QuorateVotersCrowded
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_failures_tolerated - quorate_cluster_node_failures_tolerated) > 0
          or max by (namespace, etcd_cluster) (quorate_cluster_failures_tolerated - quorate_cluster_zone_failures_tolerated) > 0
          and max by (namespace, etcd_cluster) (quorate_cluster_better_place_free) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Voters of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} share a node or a zone."
          runbook_url: docs/runbook.md#voters-share-a-node-or-a-zone
      - alert: QuorateClusterNotReady
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_waiting) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has not met its spec for 30 minutes."
          runbook_url: docs/runbook.md#a-change-does-not-finish
      - alert: QuorateDatabaseNearQuota
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_db_size_bytes / quorate_cluster_db_quota_bytes) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has used {{ $value | humanizePercentage }} of its quota."
          runbook_url: docs/runbook.md#the-database-is-nearly-full
      - alert: QuorateCertificateExpiring
        expr: >-
          min by (namespace, etcd_cluster, certificate) (quorate_cluster_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.certificate }} certificate of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} expires within a week."
          runbook_url: docs/runbook.md#a-certificate-is-about-to-expire
      - alert: QuorateBackupFailing
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_condition{condition="BackupReady"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Backups of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} fail or are late."
          runbook_url: docs/runbook.md#backups-fail
      - alert: QuorateLogLagging
        expr: >-
          max by (namespace, etcd_cluster) (quorate_cluster_log_lag_seconds)
          > max by (namespace, etcd_cluster) (quorate_cluster_log_interval_seconds) + 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The log of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} is {{ $value | humanizeDuration }} behind."
          runbook_url: docs/runbook.md#the-log-lags
      - alert: QuorateControllerDown
        expr: >-
          count(max by (controller) (quorate_leader{controller!="static-pod-agent"}) == 1) < 7
          or absent(quorate_leader{controller="cluster-membership"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "One of Quorate's seven controllers has no leader."
          runbook_url: docs/runbook.md#a-controller-is-down
      - alert: QuorateReconcileErrors
        expr: >-
          sum by (controller) (rate(quorate_reconcile_errors_total[5m]))
          / sum by (controller) (rate(quorate_reconciles_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most reconciles of {{ $labels.controller }} fail."
          runbook_url: docs/runbook.md#a-controller-is-down
