# A base for Kustomize: kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../crds, quorate.yaml]
configurations: [kustomize-images.yaml]
