{{- if .Values.staticPods.enabled }}
{{- $folders := .Values.staticPods.folders }}
{{- $mounts := dict "manifests" $folders.manifests "pki" $folders.pki "state" $folders.state "kubeadm-data" $folders.kubeadmData }}
# GKE lets a Pod outside kube-system have a critical priority only where a quota covers it. This one sets no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: quorate-critical-pods
  namespace: quorate-system
  labels: {{ include "quorate.labels" "static-pod-agent" }}
spec:
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
---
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
      {{- with $.Values.schedulerName }}
      schedulerName: {{ quote . }}
      {{- end }}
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
          args:
            - --manifest-dir={{ $folders.manifests }}
            - --pki-dir={{ $folders.pki }}
            - --state-dir={{ $folders.state }}
            - --kubeadm-data-dir={{ $folders.kubeadmData }}
          env:
            - {name: QUORATE_LOG_FORMAT, value: {{ $.Values.log.format }}}
            - {name: QUORATE_LOG_LEVEL, value: {{ $.Values.log.level }}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- if .Values.staticPods.exposeMetrics }}
            - {name: QUORATE_LISTEN, value: "[::]:2390"}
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
            {{- range $name, $path := $mounts }}
            - {name: {{ $name }}, mountPath: {{ quote $path }}}
            {{- end }}
      volumes:
        {{- range $name, $path := $mounts }}
        - name: {{ $name }}
          hostPath: {path: {{ quote $path }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
