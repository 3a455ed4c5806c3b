# Takes over the etcd of a kubeadm cluster, in place. First give Quorate kubeadm's etcd CA:
#   kubectl -n quorate-system create secret tls kubeadm-etcd-ca \
#     --cert /etc/kubernetes/pki/etcd/ca.crt --key /etc/kubernetes/pki/etcd/ca.key
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: control-plane
  namespace: quorate-system
spec:
  replicas: 3
  version: 3.6.17 # no older than what runs now, and at most one minor version ahead
  staticPods:
    nodeSelector:
      node-role.kubernetes.io/control-plane: ""
    manageAPIServers: true
  tls:
    caSecretName: kubeadm-etcd-ca
  bootstrap:
    adopt: {}
