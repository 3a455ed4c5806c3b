# Made from deploy/chart by `cargo xtask generate`. Do not edit.
#   kubectl apply --server-side -f crds/ -f deploy/quorate.yaml -f deploy/static-pods.yaml
# GKE lets a Pod outside kube-system have a critical priority only where a quota covers it. This one sets no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: quorate-critical-pods
  namespace: quorate-system
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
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
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
automountServiceAccountToken: false
---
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
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}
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
  name: cluster-membership-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["apps"],"resourceNames":["static-pod-agent"],"resources":["daemonsets"],"verbs":["get"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-cluster-membership-mirrors
  namespace: "kube-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["list"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: endpoint-publisher-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["get","create","update","delete"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pdb-manager-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get","create","patch","delete"]}
  - {"apiGroups":[""],"resources":["pods/eviction"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: static-pod-agent
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdclusters","etcdmembers"],"verbs":["get","list","watch"]}
  - {"apiGroups":["etcd.quorate.dev"],"resources":["etcdmembers/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resourceNames":["static-pods"],"resources":["serviceaccounts/token"],"verbs":["create"]}
  - {"apiGroups":["events.k8s.io"],"resources":["events"],"verbs":["create"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-static-pod-agent-mirrors
  namespace: "kube-system"
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
rules:
  - {"apiGroups":[""],"resources":["pods"],"verbs":["get"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cluster-membership-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-membership-static-pods}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-cluster-membership-mirrors
  namespace: "kube-system"
  labels: {app.kubernetes.io/name: cluster-membership, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate-cluster-membership-mirrors}
subjects:
  - {kind: ServiceAccount, name: cluster-membership, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: endpoint-publisher-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: endpoint-publisher, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: endpoint-publisher-static-pods}
subjects:
  - {kind: ServiceAccount, name: endpoint-publisher, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pdb-manager-static-pods
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: pdb-manager, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pdb-manager-static-pods}
subjects:
  - {kind: ServiceAccount, name: pdb-manager, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: static-pod-agent
  namespace: "quorate-system"
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: static-pod-agent}
subjects:
  - {kind: ServiceAccount, name: static-pod-agent, namespace: quorate-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-static-pod-agent-mirrors
  namespace: "kube-system"
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate-static-pod-agent-mirrors}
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
      imagePullSecrets: []
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seLinuxOptions: {type: spc_t}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: static-pod-agent
          image: "quorate.invalid/quorate:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/static-pod-agent]
          args:
            - --manifest-dir=/etc/kubernetes/manifests
            - --pki-dir=/etc/kubernetes/pki
            - --state-dir=/var/lib/quorate
            - --kubeadm-data-dir=/var/lib/etcd
          env:
            - {name: QUORATE_LOG_FORMAT, value: text}
            - {name: QUORATE_LOG_LEVEL, value: info}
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
          resources: {"requests":{"cpu":"10m","memory":"32Mi"}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # etcd's data may belong to another user.
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}
          volumeMounts:
            - {name: kubeadm-data, mountPath: "/var/lib/etcd"}
            - {name: manifests, mountPath: "/etc/kubernetes/manifests"}
            - {name: pki, mountPath: "/etc/kubernetes/pki"}
            - {name: state, mountPath: "/var/lib/quorate"}
      volumes:
        - name: kubeadm-data
          hostPath: {path: "/var/lib/etcd", type: DirectoryOrCreate}
        - name: manifests
          hostPath: {path: "/etc/kubernetes/manifests", type: DirectoryOrCreate}
        - name: pki
          hostPath: {path: "/etc/kubernetes/pki", type: DirectoryOrCreate}
        - name: state
          hostPath: {path: "/var/lib/quorate", type: DirectoryOrCreate}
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
  name: quorate-agent-writes-its-own
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-agent-writes-its-own
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-static-pods-selector
  labels: {app.kubernetes.io/name: static-pod-agent, app.kubernetes.io/part-of: quorate}
spec:
  policyName: quorate-static-pods-selector
  validationActions: [Warn]
