{{- $image := include "quorate.image" . | trimAll "\"" }}
{{- $variables := dict
  "cluster-membership" (dict "QUORATE_ETCD_REPOSITORY" .Values.etcdRepository)
  "member-pods" (dict "QUORATE_LAUNCHER_IMAGE" $image)
  "cert-signer" (dict "QUORATE_CLUSTER_DOMAIN" .Values.clusterDomain)
  "endpoint-publisher" dict
  "user-manager" dict
  "pdb-manager" (dict "QUORATE_GUARD_IMAGE" $image)
  "snapshot-manager" (dict "QUORATE_MOVER_IMAGE" $image "QUORATE_STATE_DIR" .Values.staticPods.folders.state)
}}
{{- range $name, $own := $variables }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: quorate-system
  labels: {{ include "quorate.labels" $name }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ $name }}
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      imagePullSecrets: {{ include "quorate.pullSecrets" $ }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: {{ $name }}}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      {{- with $.Values.schedulerName }}
      schedulerName: {{ quote . }}
      {{- end }}
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $name }}
          image: {{ include "quorate.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/usr/local/bin/{{ $name }}]
          env:
            - {name: QUORATE_LOG_FORMAT, value: {{ $.Values.log.format }}}
            - {name: QUORATE_LOG_LEVEL, value: {{ $.Values.log.level }}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- with include "quorate.watched" $ }}
            - {name: QUORATE_WATCH_NAMESPACES, value: {{ quote . }}}
            {{- end }}
            {{- range $variable, $value := $own }}
            {{- if $value }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources: {{ toJson $.Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- end }}
