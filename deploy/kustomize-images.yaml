# Three controllers are told the image in a variable, for the Pods that they make. This lets an
# overlay's `images` change it there too.
images:
  - {kind: Deployment, path: spec/template/spec/containers/env/value}
