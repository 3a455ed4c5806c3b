{{- if ne .Release.Namespace "quorate-system" }}
{{- fail "Quorate runs in quorate-system, the one namespace that it trusts with the nodes: add --namespace quorate-system --create-namespace" }}
{{- end }}
{{- if .Values.renderNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  # The clusters of static pods and their CAs would go with it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
