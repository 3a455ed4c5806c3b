# Quorate's controllers. Install them with:
#   kubectl apply --server-side -f crds/ -f deploy/quorate.yaml
# Each has a leader and, on another node if there is one, a standby that takes over after 15 s.
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    app.kubernetes.io/part-of: quorate
    pod-security.kubernetes.io/enforce: restricted
---
# cluster-membership: observes etcd, asks the planner and takes one step.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-membership
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-cluster-membership
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters/status, etcdmembers/status]
    verbs: [patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-cluster-membership
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-cluster-membership}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cluster-membership
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cluster-membership]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cluster-membership
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-membership}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-membership
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: cluster-membership}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: cluster-membership
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cluster-membership}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cluster-membership
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/cluster-membership]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# member-pods: runs each member as a Pod.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: member-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-member-pods
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-member-pods
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-member-pods}
subjects:
  - {kind: ServiceAccount, name: member-pods, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [member-pods]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: member-pods}
subjects:
  - {kind: ServiceAccount, name: member-pods, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: member-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: member-pods}
  template:
    metadata:
      labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: member-pods
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: member-pods}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: member-pods
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/member-pods]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: QUORATE_LAUNCHER_IMAGE
              value: quorate.dev/quorate:0.1.0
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# cert-signer: keeps each cluster's CAs and certificates.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cert-signer
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-cert-signer
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters/status, etcdmembers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-cert-signer
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-cert-signer}
subjects:
  - {kind: ServiceAccount, name: cert-signer, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cert-signer
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cert-signer]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cert-signer
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cert-signer}
subjects:
  - {kind: ServiceAccount, name: cert-signer, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cert-signer
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: cert-signer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: cert-signer
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cert-signer}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cert-signer
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/cert-signer]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# endpoint-publisher: tells clients where the voters are.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpoint-publisher
  namespace: quorate-system
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-endpoint-publisher
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters/status]
    verbs: [patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [services, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-endpoint-publisher
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-endpoint-publisher}
subjects:
  - {kind: ServiceAccount, name: endpoint-publisher, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpoint-publisher
  namespace: quorate-system
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [endpoint-publisher]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpoint-publisher
  namespace: quorate-system
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: endpoint-publisher}
subjects:
  - {kind: ServiceAccount, name: endpoint-publisher, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: endpoint-publisher
  namespace: quorate-system
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: endpoint-publisher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: endpoint-publisher
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: endpoint-publisher}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: endpoint-publisher
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/endpoint-publisher]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# pdb-manager: keeps drains from costing quorum.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pdb-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-pdb-manager
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-pdb-manager
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-pdb-manager}
subjects:
  - {kind: ServiceAccount, name: pdb-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pdb-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [pdb-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pdb-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pdb-manager}
subjects:
  - {kind: ServiceAccount, name: pdb-manager, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pdb-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: pdb-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: pdb-manager
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: pdb-manager}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pdb-manager
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/pdb-manager]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
