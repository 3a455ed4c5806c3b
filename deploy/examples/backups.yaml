# A snapshot every six hours and a log of all changes, kept for a month and verified each week.
# The Secret has AWS_ACCESS_KEY_ID and
# AWS_SECRET_ACCESS_KEY.
apiVersion: etcd.quorate.dev/v1alpha1
kind: EtcdCluster
metadata:
  name: saved
spec:
  replicas: 3
  version: 3.6.17
  backup:
    store: {url: s3://my-bucket/etcd, secretName: backup-keys, region: eu-west-1}
    schedule: "0 */6 * * *"
    retention: {count: 120, age: 30d}
    verify: {schedule: "@weekly"}
