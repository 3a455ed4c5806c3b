{{- if .Values.staticPods.enabled }}
# The account whose token the agent keeps on the nodes for other static pods. It has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: static-pods
  namespace: quorate-system
  labels: {{ include "quorate.labels" "static-pod-agent" }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: static-pod-agent
  namespace: quorate-system
  labels: {{ include "quorate.labels" "static-pod-agent" }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: static-pod-agent}
  updateStrategy:
    # Two agents on one node would write the same files.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  template:
    metadata:
      labels: {{ include "quorate.labels" "static-pod-agent" }}
    spec:
      serviceAccountName: static-pod-agent
      enableServiceLinks: false
      imagePullSecrets: {{ include "quorate.pullSecrets" $ }}
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (.Values.staticPods.nodeSelector | default dict) | toJson }}
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seLinuxOptions: {type: spc_t}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: static-pod-agent
          image: {{ include "quorate.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/usr/local/bin/static-pod-agent]
          env:
            - {name: QUORATE_LOG_FORMAT, value: {{ $.Values.log.format }}}
            - {name: QUORATE_LOG_LEVEL, value: {{ $.Values.log.level }}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          {{- if .Values.staticPods.exposeMetrics }}
            - {name: QUORATE_LISTEN, value: "0.0.0.0:2390"}
          ports:
            - {name: http, containerPort: 2390}
          {{- end }}
          # No startup probe: the agent must keep running while the API server is away, to undo a
          # change that took it down.
          readinessProbe:
            httpGet: {host: 127.0.0.1, path: /readyz, port: 2390}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {host: 127.0.0.1, path: /healthz, port: 2390}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson $.Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # etcd's data may belong to another user.
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
          volumeMounts:
            - {name: manifests, mountPath: /etc/kubernetes/manifests}
            - {name: pki, mountPath: /etc/kubernetes/pki}
            - {name: state, mountPath: /var/lib/quorate}
            - {name: kubeadm-data, mountPath: /var/lib/etcd}
      volumes:
        - name: manifests
          hostPath: {path: /etc/kubernetes/manifests, type: DirectoryOrCreate}
        - name: pki
          hostPath: {path: /etc/kubernetes/pki, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/quorate, type: DirectoryOrCreate}
        - name: kubeadm-data
          hostPath: {path: /var/lib/etcd, type: DirectoryOrCreate}
{{- end }}
