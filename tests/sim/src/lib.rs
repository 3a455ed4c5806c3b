//! Runs the controllers' decisions against a model of etcd and Kubernetes.
