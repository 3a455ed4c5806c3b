{{- if .Values.networkPolicy }}
# The API server and the members may be at any address, and Prometheus in any namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-controllers
  namespace: quorate-system
  labels: {{ include "quorate.labels" "controllers" }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: quorate, app.kubernetes.io/component: controller}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: 8080}]
  egress: [{}]
{{- end }}
