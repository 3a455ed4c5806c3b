{{- $labels := merge (dict "app.kubernetes.io/part-of" "quorate") .Values.monitoring.labels }}
{{- if .Values.monitoring.podMonitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: quorate-controllers
  namespace: quorate-system
  labels: {{ toJson $labels }}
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
  labels: {{ toJson $labels }}
spec:
  {{- with .Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions:
      - {key: quorate.dev/member, operator: Exists}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_quorate_dev_cluster], targetLabel: etcd_cluster}
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $page := trimPrefix "docs" .annotations.runbook_url }}
{{- $_ := set .annotations "runbook_url" (print (trimSuffix "/" $.Values.monitoring.docsURL) $page) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quorate
  namespace: quorate-system
  labels: {{ toJson $labels }}
spec: {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: quorate-dashboard
  namespace: quorate-system
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  quorate.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
