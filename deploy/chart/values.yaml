image:
  # No image is published, and no registry can answer this name: see docs/install.md.
  repository: quorate.invalid/quorate
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in quorate-system. Members and snapshot Pods run this image too, and use their
  # cluster's podTemplate.imagePullSecrets.
  pullSecrets: []

# A mirror of gcr.io/etcd-development/etcd, for clusters that set no image. A change restarts their
# members, one at a time.
etcdRepository: ""

# Of each controller. One leads, and another takes over 15 s after it falls silent.
replicas: 2
resources:
  requests: {cpu: 10m, memory: 32Mi}
# More variables, such as for a proxy before the API server.
env: []
schedulerName: ""
nodeSelector: {}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}

# The only namespaces in which Quorate runs clusters, and has rights. They must exist. Empty means
# all. With static pods on, quorate-system is one of them.
watchNamespaces: []
clusterDomain: cluster.local
# Lets the controllers work where quorate-system denies all traffic by default. Each EtcdCluster has
# its own spec.networkPolicy.
networkPolicy: false

log:
  format: text
  level: info

staticPods:
  # Runs an agent as root, with the kubelet's manifests and /etc/kubernetes/pki mounted. Off installs
  # nothing with host access, and refuses clusters with spec.staticPods.
  enabled: false
  # The nodes that get an agent. Empty means all. A node needs it until its last member has left.
  nodeSelector: {}
  # Serves the agents' metrics on port 2390 of every address of their nodes, in place of loopback.
  exposeMetrics: false
  # On the nodes. Members that exist do not follow a change.
  folders:
    # The kubelet's staticPodPath.
    manifests: /etc/kubernetes/manifests
    # kubeadm's certificatesDir, and the dataDir of its etcd.
    pki: /etc/kubernetes/pki
    kubeadmData: /var/lib/etcd
    # Quorate's own.
    state: /var/lib/quorate

monitoring:
  # These two need the Prometheus operator's CRDs.
  podMonitors: false
  alerts: false
  # A ConfigMap labelled grafana_dashboard, which Grafana's sidecar loads.
  dashboard: false
  # For the three above, if your Prometheus selects by label.
  labels: {}
  # Where your copy of docs/ is served. The alerts link to runbook.md below it.
  docsURL: docs

# Makes quorate-system a part of the output, for `helm template`. With `helm install`, use
# --create-namespace, so that uninstalling leaves the namespace and the clusters in it.
renderNamespace: false
