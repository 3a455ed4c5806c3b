# Moves a running etcd to Quorate with no downtime. The new members join it, and the old ones are
# removed once you have pointed your clients at the new ones and set `complete: true`.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: moved
spec:
  replicas: 3
  version: 3.6.17 # the minor version that runs now
  tls:
    caSecretName: old-etcd-ca # tls.crt and tls.key of a CA that it trusts for clients and peers
  bootstrap:
    join:
      endpoints: ["https://old-etcd-0.old-etcd.default.svc:2379"]
      complete: false
