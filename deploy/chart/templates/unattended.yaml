{{- /* Makes nothing. It refuses values that would take the agent from a member that needs it. */}}
{{- if .Capabilities.APIVersions.Has "etcd.quorate.dev/v1alpha1/EtcdCluster" }}
{{- range (lookup "etcd.quorate.dev/v1alpha1" "EtcdCluster" "quorate-system" "").items }}
{{- if and .spec.staticPods (not $.Values.staticPods.enabled) }}
{{- fail (printf "the EtcdCluster %s runs as static pods, and would be left unattended: add --set staticPods.enabled=true, or delete it first" .metadata.name) }}
{{- end }}
{{- end }}
{{- range $member := (lookup "etcd.quorate.dev/v1alpha1" "EtcdMember" "quorate-system" "").items }}
{{- if and $member.spec.node $.Values.staticPods.nodeSelector }}
{{- with (lookup "v1" "Node" "" $member.spec.node).metadata }}
{{- $labels := .labels | default dict }}
{{- range $key, $value := $.Values.staticPods.nodeSelector }}
{{- if not (and (hasKey $labels $key) (eq (get $labels $key) $value)) }}
{{- fail (printf "the member %s would be left unattended: its node %s lacks the label %s=%s of staticPods.nodeSelector" $member.metadata.name $member.spec.node $key $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
