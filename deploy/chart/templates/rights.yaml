{{- $static := .Values.staticPods.enabled }}
{{- $watched := include "quorate.watched" . | splitList "," | compact }}
{{- range $name, $rights := .Files.Get "rights.yaml" | fromYaml }}
{{- $isAgent := eq $name "static-pod-agent" }}
{{- if or $static (not $isAgent) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: quorate-system
  labels: {{ include "quorate.labels" $name }}
{{- $role := printf "quorate-%s" $name }}
{{- $everywhere := $rights.cluster | default list }}
{{- range $watched }}
{{- include "quorate.grant" (dict "account" $name "name" $role "namespace" . "rules" $rights.watched) }}
{{- else }}
{{- $everywhere = concat $everywhere ($rights.watched | default list) }}
{{- end }}
{{- include "quorate.grant" (dict "account" $name "name" $role "rules" $everywhere) }}

{{- $home := ternary ($rights.home | default list) list $static }}
{{- if not $isAgent }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $home = append $home (merge (dict "verbs" (list "create")) $leases) }}
{{- $home = append $home (merge (dict "verbs" (list "get" "update") "resourceNames" (list $name)) $leases) }}
{{- end }}
{{- include "quorate.grant" (dict "account" $name "name" $name "namespace" "quorate-system" "rules" $home) }}
{{- if $static }}
{{- include "quorate.grant" (dict "account" $name "name" (printf "%s-mirrors" $role) "namespace" "kube-system" "rules" $rights.mirrors) }}
{{- end }}
{{- end }}
{{- end }}
