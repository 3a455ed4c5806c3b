apiVersion: v2
name: quorate
description: An operator that runs, heals, changes and backs up etcd
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [etcd, operator]
