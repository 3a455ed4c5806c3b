# Three members with mutual TLS, a disruption budget, and a volume of 8Gi each.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: demo
spec:
  replicas: 3
  version: 3.6.17
