# A kube-apiserver that keeps its data in the EtcdCluster `demo` of the same namespace.
#
# Quorate makes the ConfigMap `demo-endpoints` and the Secret `demo-client-tls`. The API server's
# own keys come from a Secret `demo-apiserver`, which `cargo xtask demo` generates:
#   apiserver.crt, apiserver.key   its serving certificate
#   ca.crt                         the CA of its clients
#   sa.key                         the key that signs ServiceAccount tokens
#   admin.conf                     an administrator's kubeconfig, which the Pod does not mount
apiVersion: v1
kind: Pod
metadata:
  name: demo-apiserver
  labels:
    app.kubernetes.io/name: demo-apiserver
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 5
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: kube-apiserver
      image: registry.k8s.io/kube-apiserver:v1.34.3
      command:
        - kube-apiserver
        - --etcd-servers=$(ETCD_SERVERS)
        - --etcd-cafile=/etcd/ca.crt
        - --etcd-certfile=/etcd/tls.crt
        - --etcd-keyfile=/etcd/tls.key
        - --tls-cert-file=/keys/apiserver.crt
        - --tls-private-key-file=/keys/apiserver.key
        - --client-ca-file=/keys/ca.crt
        - --authorization-mode=RBAC
        - --service-account-issuer=https://demo-apiserver
        - --service-account-key-file=/keys/sa.key
        - --service-account-signing-key-file=/keys/sa.key
        # On IPv6, give a range such as fd00:200::/112.
        - --service-cluster-ip-range=10.200.0.0/24
        - --advertise-address=$(POD_IP)
      env:
        - name: ETCD_SERVERS
          valueFrom:
            configMapKeyRef: {name: demo-endpoints, key: etcd-servers}
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
      ports:
        - {name: https, containerPort: 6443}
      startupProbe:
        httpGet: {scheme: HTTPS, port: https, path: /readyz}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 300
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: etcd, mountPath: /etcd, readOnly: true}
        - {name: keys, mountPath: /keys, readOnly: true}
  volumes:
    - name: etcd
      secret: {secretName: demo-client-tls}
    - name: keys
      secret:
        secretName: demo-apiserver
        items:
          - {key: apiserver.crt, path: apiserver.crt}
          - {key: apiserver.key, path: apiserver.key}
          - {key: ca.crt, path: ca.crt}
          - {key: sa.key, path: sa.key}
---
apiVersion: v1
kind: Service
metadata:
  name: demo-apiserver
spec:
  selector:
    app.kubernetes.io/name: demo-apiserver
  ports:
    - {name: https, port: 6443, targetPort: https}
