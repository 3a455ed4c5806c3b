{{- /* Helm never upgrades a chart's crds/. These it does, and their annotations keep it from deleting them. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path | fromYaml | toYaml }}
{{- else }}
{{- fail "the chart has lost its folder definitions/, which holds the CRDs" }}
{{- end }}
