# Made by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: etcdusers.etcd.quorate.dev
spec:
  group: etcd.quorate.dev
  names:
    categories:
    - quorate
    kind: EtcdUser
    plural: etcdusers
    shortNames:
    - etcdu
    singular: etcduser
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster.name
      name: Cluster
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.certificate.notAfter
      name: Expires
      type: string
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
          A user of an EtcdCluster, confined to its prefixes. Its Secret is NAME-etcd.
          Deleting this revokes the user and leaves its keys.
        properties:
          spec:
            description: The rights that are wanted.
            properties:
              aliases:
                additionalProperties:
                  enum:
                  - ca.crt
                  - tls.crt
                  - tls.key
                  - endpoints
                  - external-endpoints
                  - username
                  - password
                  type: string
                description: >-
                  More keys for the Secret, each with the key that it is a copy of, for a client
                  that expects other names.
                maxProperties: 8
                type: object
                x-kubernetes-validations:
                - message: >-
                    each key must be a file's name that the Secret does not have already, such as
                    client.crt
                  rule: >-
                    self.all(key, key.matches('^[A-Za-z0-9][-._A-Za-z0-9]{0,62}$') && !(key in
                    ['ca.crt', 'tls.crt', 'tls.key', 'endpoints', 'external-endpoints', 'username',
                    'password']))
              cluster:
                description: The EtcdCluster. It cannot be changed.
                properties:
                  name:
                    description: Its name.
                    maxLength: 56
                    type: string
                    x-kubernetes-validations:
                    - message: must be the name of an EtcdCluster. Its namespace goes into cluster.namespace
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                  namespace:
                    description: Its namespace. Unset, it is the user's own.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: "must be the name of a namespace: remove it to mean the user's own"
                      rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: "cluster cannot change: delete this EtcdUser and make a new one"
                  rule: self == oldSelf
              grants:
                description: >-
                  The keys that the user may reach, in up to 32 prefixes. A user outside the
                  cluster's namespace gets only those under /NAMESPACE/.
                items:
                  properties:
                    access:
                      description: Read covers watches too.
                      enum:
                      - Read
                      - ReadWrite
                      type: string
                    prefix:
                      description: What the keys begin with. End it with a slash, or /shop also opens /shopping.
                      maxLength: 256
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: "a prefix is plain text, and covers all that follows it: remove the *"
                        rule: "!self.endsWith('*')"
                  required:
                  - access
                  - prefix
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - prefix
                x-kubernetes-list-type: map
              login:
                default: Certificate
                description: "Password is for clients of etcd's JSON gateway: their Secret also has a username and a password, and a certificate with no common name. It cannot be changed."
                enum:
                - Certificate
                - Password
                type: string
                x-kubernetes-validations:
                - message: "login cannot change: delete this EtcdUser and make a new one"
                  rule: self == oldSelf
              requests:
                description: Things to do once. Each is done when its text changes.
                properties:
                  newCertificate:
                    anyOf:
                    - enum:
                      - text in quotes, such as "2"
                    - maximum: 0
                      minimum: 1
                    description: >-
                      Put a new certificate and password into the Secret, and end all earlier ones at
                      once.
                    maxLength: 64
                    minLength: 1
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must not be empty
                      rule: self.size() > 0
                type: object
            required:
            - cluster
            - grants
            type: object
          status:
            default:
              observedGeneration: 0
            description: What has become of it.
            properties:
              certificate:
                description: What its Secret holds. Written by cert-signer.
                properties:
                  notAfter:
                    description: When the certificate expires.
                    format: date-time
                    type: string
                  problem:
                    description: Why the Secret cannot be written.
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
                  secretVersion:
                    description: >-
                      The resourceVersion of a Secret with a password. user-manager reads it again
                      when this changes.
                    type: string
                  user:
                    description: The user's name in etcd.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              conditions:
                description: Ready, once etcd has the grants and the Secret opens them.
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
              incarnation:
                description: The life of the cluster that has admitted it. Without this it has no Secret.
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                type: integer
              request:
                description: The last spec.requests.newCertificate that was taken up.
                type: string
              serial:
                description: >-
                  Rises whenever its certificates are ended. It is the last part of its name in
                  etcd.
                format: int64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        title: EtcdUser
        type: object
        x-kubernetes-validations:
        - message: "the name becomes a label: use at most 63 characters"
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
