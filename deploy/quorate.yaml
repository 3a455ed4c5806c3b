# Quorate's controllers. Install them with:
#   kubectl apply --server-side -f crds/ -f deploy/quorate.yaml
# Each has a leader and, on another node if there is one, a standby that takes over after 15 s.
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    app.kubernetes.io/part-of: quorate
    # The agent and the guard Pods need the host. Whoever may make a Pod or an EtcdCluster here is
    # root on the nodes. The Deployments meet the restricted level all the same.
    pod-security.kubernetes.io/enforce: privileged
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
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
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
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-cluster-membership
  namespace: kube-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  # The API servers' mirror Pods show which members each one uses.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-cluster-membership
  namespace: kube-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate-cluster-membership}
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
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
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
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, create, update, delete]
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
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [list, watch]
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
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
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
            - name: QUORATE_GUARD_IMAGE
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
# snapshot-manager: takes, schedules and prunes snapshots. It reads no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: snapshot-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-snapshot-manager
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters/status, etcdsnapshots/status]
    verbs: [patch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdsnapshots]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-snapshot-manager
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-snapshot-manager}
subjects:
  - {kind: ServiceAccount, name: snapshot-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: snapshot-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [snapshot-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: snapshot-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: snapshot-manager}
subjects:
  - {kind: ServiceAccount, name: snapshot-manager, namespace: quorate-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snapshot-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: snapshot-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: snapshot-manager
      enableServiceLinks: false
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: snapshot-manager}
                matchLabelKeys: [pod-template-hash]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: snapshot-manager
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/snapshot-manager]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: QUORATE_MOVER_IMAGE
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
# RBAC cannot tie a write to one node or to one field, so this does. Spec and metadata need no rule:
# the status endpoint of a custom resource discards changes to them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-agent-writes-its-own
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [etcd.quorate.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [etcdmembers/status]
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:quorate-system:static-pod-agent'
  variables:
    - name: nodes
      expression: >-
        has(request.userInfo.extra) && 'authentication.kubernetes.io/node-name' in request.userInfo.extra
        ? request.userInfo.extra['authentication.kubernetes.io/node-name'] : []
    - name: own
      expression: "['runtime', 'certificateRequest']"
    - name: before
      expression: "has(oldObject.status) ? dyn(oldObject.status) : dyn({})"
    - name: after
      expression: "has(object.status) ? dyn(object.status) : dyn({})"
  validations:
    - expression: has(oldObject.spec.node) && oldObject.spec.node in variables.nodes
      reason: Forbidden
      message: an agent may write only a member of its own node, with the token of its Pod
    # Every other field is compared, so one that a later release adds is covered too.
    - expression: >-
        variables.before.all(key, key in variables.own || key in variables.after) &&
        variables.after.all(key, key in variables.own ||
        (key in variables.before && variables.before[key] == variables.after[key]))
      reason: Forbidden
      message: an agent may write only status.runtime and status.certificateRequest
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-agent-writes-its-own
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-agent-writes-its-own
  validationActions: [Deny]
---
# Only creation is checked: staticPods cannot be added later, and a finalizer must stay removable.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-static-pods-namespace
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [etcd.quorate.dev]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [etcdclusters]
  validations:
    - expression: "!has(object.spec.staticPods) || request.namespace == 'quorate-system'"
      reason: Forbidden
      message: "staticPods gives root on the nodes, so it is honoured only in quorate-system: make the EtcdCluster there"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-static-pods-namespace
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-static-pods-namespace
  validationActions: [Deny]
---
# NodeRestriction keeps a kubelet from setting labels under kubernetes.io and k8s.io, bar a few.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-static-pods-selector
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [etcd.quorate.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [etcdclusters]
  matchConditions:
    - name: has-a-new-selector
      expression: >-
        has(object.spec.staticPods) && (request.operation == 'CREATE' ||
        object.spec.staticPods.nodeSelector != oldObject.spec.staticPods.nodeSelector)
  validations:
    - expression: >-
        object.spec.staticPods.nodeSelector.exists(key,
        key.matches('^([^/]+[.])?(kubernetes|k8s)[.]io/') &&
        !key.matches('^([^/]+[.])?(kubelet|node)[.]kubernetes[.]io/') &&
        !key.matches('^(beta[.])?kubernetes[.]io/(hostname|arch|os|instance-type)$') &&
        !key.matches('^(topology|failure-domain[.]beta)[.]kubernetes[.]io/(region|zone)$'))
      message: "any kubelet could give its own node these labels, and so get a copy of the data: add one under node-role.kubernetes.io/ or node-restriction.kubernetes.io/"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-static-pods-selector
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-static-pods-selector
  validationActions: [Warn]
---
# The account whose token the agent keeps on the nodes for other static pods. It has no rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: static-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
automountServiceAccountToken: false
---
# static-pod-agent: runs the members of its own node as static pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: static-pod-agent
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-static-pod-agent
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-static-pod-agent
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-static-pod-agent}
subjects:
  - {kind: ServiceAccount, name: static-pod-agent, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: static-pod-agent
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
rules:
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdclusters, etcdmembers]
    verbs: [get, list, watch]
  - apiGroups: [etcd.quorate.dev]
    resources: [etcdmembers/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [static-pods]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: static-pod-agent
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: static-pod-agent}
subjects:
  - {kind: ServiceAccount, name: static-pod-agent, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-static-pod-agent
  namespace: kube-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
rules:
  # Mirror Pods show why a static pod does not start.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-static-pod-agent
  namespace: kube-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate-static-pod-agent}
subjects:
  - {kind: ServiceAccount, name: static-pod-agent, namespace: quorate-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: static-pod-agent
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: static-pod-agent}
  updateStrategy:
    # Two agents on one node would write the same files.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
    spec:
      serviceAccountName: static-pod-agent
      enableServiceLinks: false
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seLinuxOptions: {type: spc_t}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: static-pod-agent
          image: quorate.dev/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/static-pod-agent]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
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
          resources:
            requests: {cpu: 10m, memory: 32Mi}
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
