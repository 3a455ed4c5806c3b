# Made from deploy/chart by `cargo xtask generate`. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: quorate-dashboard
  namespace: quorate-system
  labels: {"app.kubernetes.io/part-of":"quorate","grafana_dashboard":"1"}
data:
  quorate.json: "{\"panels\":[{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"red\",\"value\":null},{\"color\":\"green\",\"value\":1}]},\"unit\":\"bool_yes_no\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":0,\"y\":0},\"id\":1,\"targets\":[{\"expr\":\"max(quorate_cluster_condition{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\",condition=\\\"Available\\\"})\",\"instant\":true,\"legendFormat\":\"\",\"refId\":\"A\"}],\"title\":\"Serves\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"red\",\"value\":null},{\"color\":\"green\",\"value\":1}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":4,\"y\":0},\"id\":2,\"targets\":[{\"expr\":\"max(quorate_cluster_failures_tolerated{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"instant\":true,\"legendFormat\":\"\",\"refId\":\"A\"}],\"title\":\"Failures tolerated\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"green\",\"value\":null},{\"color\":\"orange\",\"value\":1}]},\"unit\":\"none\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":8,\"y\":0},\"id\":3,\"options\":{\"textMode\":\"name\"},\"targets\":[{\"expr\":\"max by (reason) (quorate_cluster_waiting{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"instant\":true,\"legendFormat\":\"{{reason}}\",\"refId\":\"A\"}],\"title\":\"State\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"green\",\"value\":null},{\"color\":\"red\",\"value\":0.8}]},\"unit\":\"percentunit\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":12,\"y\":0},\"id\":4,\"targets\":[{\"expr\":\"max(quorate_cluster_db_size_bytes{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"} / quorate_cluster_db_quota_bytes{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"instant\":true,\"legendFormat\":\"\",\"refId\":\"A\"}],\"title\":\"Quota used\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"noValue\":\"None\",\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"text\",\"value\":null}]},\"unit\":\"s\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":16,\"y\":0},\"id\":5,\"targets\":[{\"expr\":\"time() - max(quorate_cluster_last_backup_timestamp_seconds{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"instant\":true,\"legendFormat\":\"\",\"refId\":\"A\"}],\"title\":\"Age of the last backup\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"thresholds\":{\"mode\":\"absolute\",\"steps\":[{\"color\":\"red\",\"value\":null},{\"color\":\"green\",\"value\":604800}]},\"unit\":\"s\"}},\"gridPos\":{\"h\":4,\"w\":4,\"x\":20,\"y\":0},\"id\":6,\"targets\":[{\"expr\":\"min(quorate_cluster_certificate_expiry_timestamp_seconds{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"}) - time()\",\"instant\":true,\"legendFormat\":\"\",\"refId\":\"A\"}],\"title\":\"First certificate expires in\",\"type\":\"stat\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":4},\"id\":7,\"targets\":[{\"expr\":\"max(quorate_cluster_desired_voters{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"wanted\",\"refId\":\"A\"},{\"expr\":\"max(quorate_cluster_voters{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"listed\",\"refId\":\"B\"},{\"expr\":\"max(quorate_cluster_healthy_voters{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"healthy\",\"refId\":\"C\"}],\"title\":\"Voters\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"none\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":4},\"id\":8,\"targets\":[{\"expr\":\"max by (member, node) (quorate_member_down{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"{{member}} on {{node}}\",\"refId\":\"A\"}],\"title\":\"Members down\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"min\":0,\"unit\":\"bytes\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":4},\"id\":9,\"targets\":[{\"expr\":\"max(quorate_cluster_db_size_bytes{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"size\",\"refId\":\"A\"},{\"expr\":\"max(quorate_cluster_db_in_use_bytes{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"in use\",\"refId\":\"B\"},{\"expr\":\"max(quorate_cluster_db_quota_bytes{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"quota\",\"refId\":\"C\"}],\"title\":\"Database\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":12},\"id\":10,\"targets\":[{\"expr\":\"sum by (pod) (rate(etcd_mvcc_put_total{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"}[5m]))\",\"legendFormat\":\"{{pod}}\",\"refId\":\"A\"}],\"title\":\"Writes\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":12},\"id\":11,\"targets\":[{\"expr\":\"histogram_quantile(0.99, sum by (pod, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"}[5m])))\",\"legendFormat\":\"{{pod}}\",\"refId\":\"A\"}],\"title\":\"Log sync, 99th percentile\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":12},\"id\":12,\"targets\":[{\"expr\":\"sum by (operation) (quorate_cluster_operation_duration_seconds_sum{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"}) / sum by (operation) (quorate_cluster_operation_duration_seconds_count{namespace=\\\"$namespace\\\",etcd_cluster=\\\"$cluster\\\"})\",\"legendFormat\":\"{{operation}}\",\"refId\":\"A\"}],\"title\":\"Mean time of an operation on one member\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":0,\"y\":20},\"id\":13,\"targets\":[{\"expr\":\"sum by (controller) (rate(quorate_reconciles_total[5m]))\",\"legendFormat\":\"{{controller}}\",\"refId\":\"A\"}],\"title\":\"Reconciles\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"ops\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":8,\"y\":20},\"id\":14,\"targets\":[{\"expr\":\"sum by (controller) (rate(quorate_reconcile_errors_total[5m]))\",\"legendFormat\":\"{{controller}}\",\"refId\":\"A\"}],\"title\":\"Failed reconciles\",\"type\":\"timeseries\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"fieldConfig\":{\"defaults\":{\"unit\":\"s\"}},\"gridPos\":{\"h\":8,\"w\":8,\"x\":16,\"y\":20},\"id\":15,\"targets\":[{\"expr\":\"histogram_quantile(0.99, sum by (controller, le) (rate(quorate_reconcile_duration_seconds_bucket[5m])))\",\"legendFormat\":\"{{controller}}\",\"refId\":\"A\"}],\"title\":\"Reconcile time, 99th percentile\",\"type\":\"timeseries\"}],\"refresh\":\"30s\",\"schemaVersion\":39,\"tags\":[\"etcd\"],\"templating\":{\"list\":[{\"name\":\"source\",\"query\":\"prometheus\",\"type\":\"datasource\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"name\":\"namespace\",\"query\":\"label_values(quorate_cluster_voters, namespace)\",\"refresh\":2,\"type\":\"query\"},{\"datasource\":{\"type\":\"prometheus\",\"uid\":\"${source}\"},\"name\":\"cluster\",\"query\":\"label_values(quorate_cluster_voters{namespace=\\\"$namespace\\\"}, etcd_cluster)\",\"refresh\":2,\"type\":\"query\"}]},\"time\":{\"from\":\"now-3h\",\"to\":\"now\"},\"title\":\"Quorate\",\"uid\":\"quorate\"}"
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate-controllers
  namespace: quorate-system
  labels: {"app.kubernetes.io/part-of":"quorate"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/part-of: quorate}
  podMetricsEndpoints:
    # A cluster's metrics name the cluster's namespace, not the controller's.
    - {port: http, interval: 15s, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate-members
  namespace: quorate-system
  labels: {"app.kubernetes.io/part-of":"quorate"}
spec:
  namespaceSelector: {any: true}
  selector:
    matchExpressions:
      - {key: quorate.dev/member, operator: Exists}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_quorate_dev_cluster], targetLabel: etcd_cluster}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quorate
  namespace: quorate-system
  labels: {"app.kubernetes.io/part-of":"quorate"}
spec:
  groups:
  - name: quorate
    rules:
    - alert: QuorateQuorumLost
      annotations:
        runbook_url: docs/runbook.md#the-cluster-does-not-serve
        summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} does not serve.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_condition{condition="Available"})
        == 0 and max by (namespace, etcd_cluster) (quorate_cluster_founded) == 1 and
        max by (namespace, etcd_cluster) (quorate_cluster_desired_voters) > 0
      for: 1m
      labels:
        severity: critical
    - alert: QuorateMemberDown
      annotations:
        runbook_url: docs/runbook.md#a-member-is-down
        summary: Member {{ $labels.member }} of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster
          }} on node {{ $labels.node }} is down.
      expr: max by (namespace, etcd_cluster, member, node) (quorate_member_down) ==
        1 unless on (namespace, etcd_cluster) quorate_cluster_condition{condition="Available"}
        == 0
      for: 30s
      labels:
        severity: warning
    - alert: QuorateMembersDisagree
      annotations:
        runbook_url: docs/runbook.md#members-disagree
        summary: The members of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster
          }} disagree.
      expr: min by (namespace, etcd_cluster) (quorate_cluster_condition{condition=~"SingleCluster|Consistent"})
        == 0
      labels:
        severity: critical
    - alert: QuorateVotersCrowded
      annotations:
        runbook_url: docs/runbook.md#voters-share-a-node-or-a-zone
        summary: Voters of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} share
          a node or a zone.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_failures_tolerated - quorate_cluster_node_failures_tolerated)
        > 0 or max by (namespace, etcd_cluster) (quorate_cluster_failures_tolerated
        - quorate_cluster_zone_failures_tolerated) > 0 and max by (namespace, etcd_cluster)
        (quorate_cluster_better_place_free) == 1
      for: 30m
      labels:
        severity: warning
    - alert: QuorateClusterNotReady
      annotations:
        runbook_url: docs/runbook.md#a-change-does-not-finish
        summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has not met
          its spec for 30 minutes.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_waiting) == 1
      for: 30m
      labels:
        severity: warning
    - alert: QuorateDatabaseNearQuota
      annotations:
        runbook_url: docs/runbook.md#the-database-is-nearly-full
        summary: etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }} has used {{
          $value | humanizePercentage }} of its quota.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_db_size_bytes / quorate_cluster_db_quota_bytes)
        > 0.8
      for: 5m
      labels:
        severity: warning
    - alert: QuorateCertificateExpiring
      annotations:
        runbook_url: docs/runbook.md#a-certificate-is-about-to-expire
        summary: The {{ $labels.certificate }} certificate of etcd {{ $labels.namespace
          }}/{{ $labels.etcd_cluster }} expires within a week.
      expr: min by (namespace, etcd_cluster, certificate) (quorate_cluster_certificate_expiry_timestamp_seconds)
        - time() < 7 * 86400
      for: 15m
      labels:
        severity: warning
    - alert: QuorateBackupFailing
      annotations:
        runbook_url: docs/runbook.md#backups-fail
        summary: Backups of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }}
          fail or are late.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_condition{condition="BackupReady"})
        == 0
      for: 15m
      labels:
        severity: warning
    - alert: QuorateLogLagging
      annotations:
        runbook_url: docs/runbook.md#the-log-lags
        summary: The log of etcd {{ $labels.namespace }}/{{ $labels.etcd_cluster }}
          is {{ $value | humanizeDuration }} behind.
      expr: max by (namespace, etcd_cluster) (quorate_cluster_log_lag_seconds) > max
        by (namespace, etcd_cluster) (quorate_cluster_log_interval_seconds) + 60
      for: 5m
      labels:
        severity: warning
    - alert: QuorateControllerDown
      annotations:
        runbook_url: docs/runbook.md#a-controller-is-down
        summary: One of Quorate's seven controllers has no leader.
      expr: count(max by (controller) (quorate_leader{controller!="static-pod-agent"})
        == 1) < 7 or absent(quorate_leader{controller="cluster-membership"} == 1)
      for: 5m
      labels:
        severity: critical
    - alert: QuorateReconcileErrors
      annotations:
        runbook_url: docs/runbook.md#a-controller-is-down
        summary: Most reconciles of {{ $labels.controller }} fail.
      expr: sum by (controller) (rate(quorate_reconcile_errors_total[5m])) / sum by
        (controller) (rate(quorate_reconciles_total[5m])) > 0.5
      for: 15m
      labels:
        severity: warning
