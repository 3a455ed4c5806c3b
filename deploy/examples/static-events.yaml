# A second etcd on the control-plane nodes, on ports of its own, such as one for Events. Its
# addresses are in the ConfigMap events-endpoints, and a client certificate in events-client-tls.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: events
  namespace: quorate-system
spec:
  replicas: 3
  version: 3.6.17
  staticPods:
    nodeSelector:
      node-role.kubernetes.io/control-plane: ""
    ports: {client: 2479, peer: 2480, metrics: 2481}
