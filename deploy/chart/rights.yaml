# What each program may do, by place.
#   cluster:   on kinds that have no namespace
#   watched:   wherever it runs clusters
#   home:      in quorate-system, with static pods on
#   mirrors:   in kube-system, with static pods on
# Each controller also holds its own Lease.
cluster-membership:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  watched:
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters], verbs: [get, list, watch, patch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters/status, etcdmembers/status], verbs: [patch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers], verbs: [get, list, watch, create, update, patch, delete]}
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
    - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
    - &events {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # The agents' DaemonSet shows which nodes have one.
  home:
    - {apiGroups: [apps], resources: [daemonsets], resourceNames: [static-pod-agent], verbs: [get]}
  # The API servers' mirror Pods show which members each one uses, and kubeadm's etcd's where it listens.
  mirrors:
    - {apiGroups: [""], resources: [pods], verbs: [list]}

member-pods:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
    - {apiGroups: [""], resources: [persistentvolumes], verbs: [get]}
    - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
  watched:
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters], verbs: [get, list, watch, patch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers], verbs: [get, list, watch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers/status], verbs: [patch]}
    - {apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    # With OwnerReferencesPermissionEnforcement, to change an object's owners takes the right to delete it.
    - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [""], resources: [events], verbs: [list]}
    - *events

cert-signer:
  watched:
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters], verbs: [get, list, watch, patch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers, etcdusers], verbs: [get, list, watch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters/status, etcdmembers/status, etcdusers/status], verbs: [patch]}
    - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
    - *events

endpoint-publisher:
  watched:
    - &clusters {apiGroups: [etcd.quorate.dev], resources: [etcdclusters], verbs: [get, list, watch]}
    - &status {apiGroups: [etcd.quorate.dev], resources: [etcdclusters/status], verbs: [patch]}
    - &members {apiGroups: [etcd.quorate.dev], resources: [etcdmembers], verbs: [list, watch]}
    - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
    - {apiGroups: [""], resources: [services, configmaps], verbs: [get, list, watch, create, update, delete]}
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
    - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, update, delete]}
    - *events
  home:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, create, update, delete]}

pdb-manager:
  watched:
    - *clusters
    - *status
    - *members
    - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, update, delete]}
    - *events
  # Guard Pods stand in for static pods, which a drain does not evict.
  home:
    - {apiGroups: [""], resources: [pods], verbs: [get, create, patch, delete]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}

snapshot-manager:
  watched:
    - *clusters
    - *status
    - *members
    - {apiGroups: [etcd.quorate.dev], resources: [etcdsnapshots], verbs: [get, list, watch, create, patch, delete]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdsnapshots/status], verbs: [patch]}
    - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
    - *events

user-manager:
  cluster:
    - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  watched:
    - *clusters
    - *status
    - *members
    - {apiGroups: [etcd.quorate.dev], resources: [etcdusers], verbs: [list, watch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdusers/status], verbs: [patch]}
    - {apiGroups: [""], resources: [secrets], verbs: [get]}
    - *events

static-pod-agent:
  cluster:
    - {apiGroups: [""], resources: [nodes], verbs: [get]}
  home:
    - {apiGroups: [etcd.quorate.dev], resources: [etcdclusters, etcdmembers], verbs: [get, list, watch]}
    - {apiGroups: [etcd.quorate.dev], resources: [etcdmembers/status], verbs: [patch]}
    - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [static-pods], verbs: [create]}
    - *events
  # Mirror Pods show why a static pod does not start.
  mirrors:
    - {apiGroups: [""], resources: [pods], verbs: [get]}
