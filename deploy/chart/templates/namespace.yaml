{{- if ne .Release.Namespace "quorate-system" }}
{{- fail "Quorate runs in quorate-system, the one namespace that it trusts with the nodes: add --namespace quorate-system --create-namespace" }}
{{- end }}
{{- if and (not .Values.staticPods.enabled) (.Capabilities.APIVersions.Has "etcd.quorate.dev/v1alpha1/EtcdCluster") }}
{{- range (lookup "etcd.quorate.dev/v1alpha1" "EtcdCluster" "quorate-system" "").items }}
{{- if .spec.staticPods }}
{{- fail (printf "the EtcdCluster %s runs as static pods, and would be left unattended: keep staticPods.enabled, or delete it first" .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.renderNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  annotations: {helm.sh/resource-policy: keep}
  labels:
    app.kubernetes.io/part-of: quorate
    {{- if .Values.staticPods.enabled }}
    # The agent and the guard Pods need the host. Whoever may make a Pod or an EtcdCluster here is
    # root on the nodes. The Deployments meet the restricted level all the same.
    pod-security.kubernetes.io/enforce: privileged
    {{- else }}
    pod-security.kubernetes.io/enforce: restricted
    {{- end }}
{{- end }}
