# Five members that survive the loss of any two nodes or of one zone in three.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: store
spec:
  replicas: 5
  version: 3.6.17
  storage:
    size: 32Gi
    storageClassName: fast-ssd # one of yours, with low fsync latency
    whenDeleted: Retain
  etcd:
    quota: 8Gi
    autoCompaction: # leave this out under kube-apiserver, which compacts by itself
      mode: Periodic
      retention: 1h
    extraArgs:
      - --metrics=extensive
  tls:
    extraSANs: [etcd.example.com]
    certificateLifetime: 2160h
    metrics: true
  backup:
    store: {url: s3://bucket/etcd, secretName: backup-keys} # yours
  healing:
    grace: 15m # longer than a node takes to reboot
  podTemplate:
    metadata:
      labels:
        example.com/team: platform
    resources:
      requests: {cpu: 2, memory: 10Gi}
      limits: {memory: 10Gi}
    # By default members only prefer nodes and zones of their own. These two rules insist.
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {quorate.dev/cluster: store}
    topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {quorate.dev/cluster: store}
    tolerations:
      - {key: dedicated, value: etcd, effect: NoSchedule}
