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
