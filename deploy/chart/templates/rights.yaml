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

{{- if not $isAgent }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $create := merge (dict "verbs" (list "create")) $leases }}
{{- $hold := merge (dict "verbs" (list "get" "update") "resourceNames" (list $name)) $leases }}
{{- include "quorate.grant" (dict "account" $name "name" $name "namespace" "quorate-system" "rules" (list $create $hold)) }}
{{- end }}
{{- /* These are roles of their own, so that deploy/static-pods.yaml changes nothing of deploy/quorate.yaml. */}}
{{- if $static }}
{{- $home := ternary $name (printf "%s-static-pods" $name) $isAgent }}
{{- include "quorate.grant" (dict "account" $name "name" $home "namespace" "quorate-system" "rules" $rights.home) }}
{{- include "quorate.grant" (dict "account" $name "name" (printf "%s-mirrors" $role) "namespace" "kube-system" "rules" $rights.mirrors) }}
{{- end }}
{{- end }}
{{- end }}
