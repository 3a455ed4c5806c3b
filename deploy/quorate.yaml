# Made from deploy/chart by `cargo xtask generate`. Do not edit.
#   kubectl apply --server-side -f crds/ -f deploy/quorate.yaml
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
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cert-signer
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-membership
  namespace: quorate-system
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: endpoint-publisher
  namespace: quorate-system
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: member-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pdb-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: snapshot-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: user-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-cert-signer
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers","etcdusers"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status","etcdmembers/status","etcdusers/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["get","list","watch","create","update","delete"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-cluster-membership
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get","list"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status","etcdmembers/status"],"verbs":["patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["get","list","watch","create","update","patch","delete"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["persistentvolumeclaims"],"verbs":["list"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-endpoint-publisher
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status"],"verbs":["patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["list","watch","patch"]}
  - {"apiGroups":[""],"resources":["services","configmaps"],"verbs":["get","list","watch","create","update","delete"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["networking.k8s.io"],"resources":["networkpolicies"],"verbs":["get","list","watch","create","update","delete"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-member-pods
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get","list","watch"]}
  - {"apiGroups":[""],"resources":["persistentvolumes"],"verbs":["get"]}
  - {"apiGroups":["storage.k8s.io"],"resources":["storageclasses"],"verbs":["list"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch","patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods","persistentvolumeclaims"],"verbs":["get","list","watch","create","patch","delete"]}
  - {"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}
  - {"apiGroups":[""],"resources":["services"],"verbs":["get","list","watch","create","patch","delete"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["list"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-pdb-manager
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status"],"verbs":["patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["list","watch"]}
  - {"apiGroups":["policy"],"resources":["poddisruptionbudgets"],"verbs":["get","list","watch","create","update","delete"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-snapshot-manager
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status"],"verbs":["patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdsnapshots"],"verbs":["get","list","watch","create","patch","delete"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdsnapshots/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["list","watch","create","delete"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-user-manager
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters/status"],"verbs":["patch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers"],"verbs":["list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdusers"],"verbs":["list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdusers/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
# These add to Kubernetes' own roles view, edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-view
  labels: {app.kubernetes.io/part-of: quorate, rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters, etcdmembers, etcdsnapshots, etcdusers], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-edit
  labels: {app.kubernetes.io/part-of: quorate, rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
  - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters, etcdsnapshots, etcdusers], verbs: [create, update, patch, delete]}
  - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters/scale], verbs: [get, update, patch]}
  - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers], verbs: [delete]}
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
kind: ClusterRoleBinding
metadata:
  name: quorate-cluster-membership
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-cluster-membership}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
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
kind: ClusterRoleBinding
metadata:
  name: quorate-member-pods
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-member-pods}
subjects:
  - {kind: ServiceAccount, name: member-pods, namespace: quorate-system}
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
kind: ClusterRoleBinding
metadata:
  name: quorate-snapshot-manager
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-snapshot-manager}
subjects:
  - {kind: ServiceAccount, name: snapshot-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-user-manager
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-user-manager}
subjects:
  - {kind: ServiceAccount, name: user-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cert-signer
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["cert-signer"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cluster-membership
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["cluster-membership"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpoint-publisher
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["endpoint-publisher"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: member-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["member-pods"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pdb-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["pdb-manager"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: snapshot-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["snapshot-manager"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: user-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["create"]}
  - {"apiGroups":["coordination.k8s.io"],"resourceNames":["user-manager"],"resources":["leases"],"verbs":["get","update"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cert-signer
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cert-signer, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cert-signer}
subjects:
  - {kind: ServiceAccount, name: cert-signer, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cluster-membership
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-membership}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpoint-publisher
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: endpoint-publisher}
subjects:
  - {kind: ServiceAccount, name: endpoint-publisher, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: member-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: member-pods, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: member-pods}
subjects:
  - {kind: ServiceAccount, name: member-pods, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pdb-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pdb-manager}
subjects:
  - {kind: ServiceAccount, name: pdb-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: snapshot-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: snapshot-manager}
subjects:
  - {kind: ServiceAccount, name: snapshot-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: user-manager
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: user-manager}
subjects:
  - {kind: ServiceAccount, name: user-manager, namespace: quorate-system}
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
      labels:
        app.kubernetes.io/name: cert-signer
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: cert-signer
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cert-signer}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cert-signer
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/cert-signer]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: QUORATE_CLUSTER_DOMAIN, value: "cluster.local"}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
      labels:
        app.kubernetes.io/name: cluster-membership
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: cluster-membership
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: cluster-membership}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cluster-membership
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/cluster-membership]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
      labels:
        app.kubernetes.io/name: endpoint-publisher
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: endpoint-publisher
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: endpoint-publisher}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: endpoint-publisher
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/endpoint-publisher]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
      labels:
        app.kubernetes.io/name: member-pods
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: member-pods
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: member-pods}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: member-pods
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/member-pods]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: QUORATE_LAUNCHER_IMAGE, value: "quorate.invalid/quorate:0.1.0"}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
      labels:
        app.kubernetes.io/name: pdb-manager
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: pdb-manager
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: pdb-manager}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pdb-manager
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/pdb-manager]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: QUORATE_GUARD_IMAGE, value: "quorate.invalid/quorate:0.1.0"}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
      labels:
        app.kubernetes.io/name: snapshot-manager
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: snapshot-manager
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: snapshot-manager}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: snapshot-manager
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/snapshot-manager]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: QUORATE_LEASE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: QUORATE_MOVER_IMAGE, value: "quorate.invalid/quorate:0.1.0"}
            - {name: QUORATE_STATE_DIR, value: "/var/lib/quorate"}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: user-manager
  namespace: quorate-system
  labels: {app.kubernetes.io/name: user-manager, app.kubernetes.io/part-of: quorate}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: user-manager}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: user-manager
        app.kubernetes.io/component: controller
        app.kubernetes.io/part-of: quorate
    spec:
      serviceAccountName: user-manager
      enableServiceLinks: false
      imagePullSecrets: []
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: user-manager}
                matchLabelKeys: [pod-template-hash]
      nodeSelector: {}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      # The image names a user, so a policy is free to assign another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: user-manager
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/user-manager]
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
    # It goes by the agent's rights, so that turning static pods on only adds objects.
    - expression: >-
        !has(object.spec.staticPods) ||
        authorizer.serviceAccount('quorate-system', 'static-pod-agent').group('etcd.quorate.dev')
        .resource('etcdmembers').namespace('quorate-system').check('watch').allowed()
      reason: Forbidden
      message: "Quorate was installed without static pods: set the chart's staticPods.enabled=true, or apply deploy/static-pods.yaml"
---
# A namespace takes its Pods along at once, and no finalizer holds them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-join-ends-first
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
spec:
  # Without the CRD, no namespace could be deleted.
  failurePolicy: Ignore
  paramKind: {apiVersion: etcd.quorate.dev/v1alpha1, kind: EtcdCluster}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [namespaces]
  matchConditions:
    # Kubernetes ends an emptied namespace with a deletion too.
    - name: is-not-going-yet
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  validations:
    - expression: "!has(params.metadata.finalizers) || !('quorate.dev/join' in params.metadata.finalizers)"
      reason: Forbidden
      messageExpression: >-
        'the members of the EtcdCluster ' + string(params.metadata.name) +
        ' vote in another etcd, which could lose its quorum with them: delete that EtcdCluster first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-no-backup
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [etcd.quorate.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [etcdclusters]
  validations:
    - expression: has(object.spec.backup) || (request.operation == 'UPDATE' && !has(oldObject.spec.backup))
      message: "this cluster has no backup: set spec.backup.store"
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-join-ends-first
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-join-ends-first
  validationActions: [Deny]
  # Each EtcdCluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-no-backup
  labels: {app.kubernetes.io/name: snapshot-manager, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-no-backup
  validationActions: [Warn]
