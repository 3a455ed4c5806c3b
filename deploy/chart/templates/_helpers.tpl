{{- define "quorate.labels" -}}
{app.kubernetes.io/name: {{ . }}, app.kubernetes.io/part-of: quorate}
{{- end }}

{{- define "quorate.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}

{{- define "quorate.pullSecrets" -}}
[{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
{{- end }}

{{/* The watched namespaces, separated by commas. Empty means all. */}}
{{- define "quorate.watched" -}}
{{- with .Values.watchNamespaces }}
{{- ternary (append . "quorate-system") . $.Values.staticPods.enabled | uniq | join "," }}
{{- end }}
{{- end }}

{{/* Gives .rules to .account, in .namespace or else everywhere, as the role .name. */}}
{{- define "quorate.grant" -}}
{{- if .rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{ include "quorate.labels" $.account }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account }}, namespace: quorate-system}
{{- else }}
rules:
  {{- range $.rules }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
