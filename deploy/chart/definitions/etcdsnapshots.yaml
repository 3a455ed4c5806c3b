# Made by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: etcdsnapshots.etcd.quorate.dev
spec:
  group: etcd.quorate.dev
  names:
    categories:
    - quorate
    kind: EtcdSnapshot
    plural: etcdsnapshots
    shortNames:
    - etcds
    singular: etcdsnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.stored.revision
      name: Revision
      type: integer
    - jsonPath: .status.stored.size
      name: Size
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One snapshot of an EtcdCluster, in its backup.store. Deleting this leaves the
          file.
        properties:
          spec:
            description: The snapshot that is wanted.
            properties:
              cluster:
                description: The EtcdCluster, in the same namespace.
                maxLength: 56
                type: string
                x-kubernetes-validations:
                - message: cluster must be the name of an EtcdCluster
                  rule: self.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
            required:
            - cluster
            type: object
            x-kubernetes-validations:
            - message: "a snapshot is of one cluster: make another EtcdSnapshot"
              rule: self == oldSelf
          status:
            description: What has become of it. Written by snapshot-manager.
            properties:
              conditions:
                description: Ready, once the whole snapshot is in the store.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failure:
                description: The last try, if that failed.
                properties:
                  count:
                    description: How many tries have failed.
                    format: int64
                    minimum: 0.0
                    type: integer
                  pod:
                    description: The Pod that made the last.
                    type: string
                  problem:
                    description: What it ran into.
                    properties:
                      message:
                        description: The cause, for people.
                        type: string
                      reason:
                        description: The kind of fault.
                        enum:
                        - StorageUnavailable
                        - Unschedulable
                        - ImagePullFailed
                        - StartFailed
                        - DataRefused
                        - EvictionRefused
                        - Rejected
                        - NameTaken
                        - NodeInUse
                        - ManifestShadowed
                        - NoAgent
                        - CannotRecover
                        - SecretMissing
                        - InvalidCA
                        - SnapshotFailed
                        - LogFailed
                        - LogUnreachable
                        - InvalidSchedule
                        - RestoreFailed
                        - Interrupted
                        - UsersFailed
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  retryAt:
                    description: When the next may begin.
                    format: date-time
                    type: string
                required:
                - count
                - pod
                - problem
                - retryAt
                type: object
                x-kubernetes-map-type: atomic
              missing:
                description: Whether the store no longer has its file.
                type: boolean
              scheduled:
                description: Whether the schedule asked for it. Retention deletes no other.
                type: boolean
              seal:
                description: >-
                  Shows that the file was written for this very object, and not for one that it
                  is a copy of.
                type: string
              stored:
                description: Where it is, and what it holds.
                properties:
                  file:
                    description: Its file, compressed with zstd.
                    type: string
                  revision:
                    description: It has at least this revision.
                    format: int64
                    type: integer
                  sha256:
                    description: The SHA-256 of the file.
                    type: string
                  size:
                    description: The size of the file in bytes.
                    format: int64
                    minimum: 0.0
                    type: integer
                  store:
                    description: Its store.
                    properties:
                      endpoint:
                        description: The URL of a compatible server, in place of the provider's.
                        maxLength: 512
                        type: string
                      region:
                        description: The region of an s3 bucket. Unset, it is us-east-1.
                        maxLength: 63
                        type: string
                      secretName:
                        description: >-
                          A Secret in the cluster's namespace with the credentials for s3, gs or az, and
                          perhaps a ca.crt.
                        maxLength: 253
                        type: string
                      serviceAccountName:
                        description: >-
                          A ServiceAccount in the cluster's namespace whose cloud identity is used in
                          place of keys.
                        maxLength: 253
                        minLength: 1
                        type: string
                      url:
                        description: "A folder: s3://bucket/path, gs://bucket/path, az://container/path, pvc://claim/path, or for static pods node://node/path."
                        maxLength: 512
                        type: string
                      virtualHost:
                        description: Whether an s3 bucket's name goes before the server's, and not into the path.
                        type: boolean
                    required:
                    - url
                    type: object
                  takenAt:
                    description: When it was begun.
                    format: date-time
                    type: string
                  version:
                    description: The release of etcd that it came from.
                    maxLength: 32
                    type: string
                required:
                - file
                - revision
                - sha256
                - size
                - store
                - takenAt
                type: object
                x-kubernetes-map-type: atomic
            type: object
        required:
        - spec
        title: EtcdSnapshot
        type: object
    selectableFields:
    - jsonPath: .spec.cluster
    served: true
    storage: true
    subresources:
      status: {}
