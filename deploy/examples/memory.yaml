# Each member keeps its data in a tmpfs, and is replaced when its Pod or its node goes.
# Losing two members at once loses the cluster, so use it for data that you can make again.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: scratch
spec:
  replicas: 3
  version: 3.6.17
  storage:
    medium: Memory
    size: 512Mi
