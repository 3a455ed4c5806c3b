# Only creation is checked: staticPods cannot be added later, and a finalizer must stay removable.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-static-pods-namespace
  labels: {{ include "quorate.labels" "static-pod-agent" }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-static-pods-namespace
  labels: {{ include "quorate.labels" "static-pod-agent" }}
spec:
  policyName: quorate-static-pods-namespace
  validationActions: [Deny]
---
# A namespace takes its Pods along at once, and no finalizer holds them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-join-ends-first
  labels: {{ include "quorate.labels" "cluster-membership" }}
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-join-ends-first
  labels: {{ include "quorate.labels" "cluster-membership" }}
spec:
  policyName: quorate-join-ends-first
  validationActions: [Deny]
  # Each EtcdCluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-no-backup
  labels: {{ include "quorate.labels" "snapshot-manager" }}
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
  name: quorate-no-backup
  labels: {{ include "quorate.labels" "snapshot-manager" }}
spec:
  policyName: quorate-no-backup
  validationActions: [Warn]
{{- if .Values.staticPods.enabled }}
---
# RBAC cannot tie a write to one node or to one field, so this does. Spec and metadata need no rule:
# the status endpoint of a custom resource discards changes to them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-agent-writes-its-own
  labels: {{ include "quorate.labels" "static-pod-agent" }}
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
  labels: {{ include "quorate.labels" "static-pod-agent" }}
spec:
  policyName: quorate-agent-writes-its-own
  validationActions: [Deny]
---
# NodeRestriction keeps a kubelet from setting labels under kubernetes.io and k8s.io, bar a few.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-static-pods-selector
  labels: {{ include "quorate.labels" "static-pod-agent" }}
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
  labels: {{ include "quorate.labels" "static-pod-agent" }}
spec:
  policyName: quorate-static-pods-selector
  validationActions: [Warn]
{{- end }}
