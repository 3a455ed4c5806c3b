# Made by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: etcdmembers.etcd.quorate.dev
spec:
  group: etcd.quorate.dev
  names:
    categories:
    - quorate
    kind: EtcdMember
    plural: etcdmembers
    shortNames:
    - etcdm
    singular: etcdmember
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.etcd.role
      name: Role
      type: string
    - jsonPath: .status.etcd.phase
      name: Phase
      type: string
    - jsonPath: .status.etcd.health
      name: Health
      type: string
    - jsonPath: .status.runtime.node
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.etcd.id
      name: ID
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          One member of an EtcdCluster. Quorate makes these. Deleting one replaces that
          member safely.
        properties:
          spec:
            description: A member's identity. It never changes and is never reused.
            properties:
              address:
                description: >-
                  The address that this node had when the member was made. Its certificates name
                  it.
                type: string
              cluster:
                description: The EtcdCluster, in the same namespace.
                type: string
              node:
                description: The node of a static pod.
                type: string
              peerURL:
                description: The URL by which etcd knows this member.
                type: string
              replicas:
                default: 1
                description: Always 1. A PodDisruptionBudget with maxUnavailable counts members through it.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: "a member is one Pod: scale its EtcdCluster"
                  rule: self == 1
            required:
            - cluster
            - peerURL
            type: object
            x-kubernetes-validations:
            - message: "a member's identity cannot change: delete the EtcdMember to replace it"
              rule: self == oldSelf
          status:
            description: What is true of the member now. Each field has one writer.
            properties:
              certificate:
                description: The member's certificates, once they are issued. Written by cert-signer.
                properties:
                  issued:
                    description: A static pod's certificates, for the keys in its request.
                    properties:
                      apiServer:
                        description: The client certificate of the node's kube-apiserver.
                        type: string
                      ca:
                        description: The CA of servers and clients, in PEM like the rest.
                        type: string
                      peer:
                        description: The peer certificate.
                        type: string
                      peerCA:
                        description: The CA of peers.
                        type: string
                      server:
                        description: The server certificate.
                        type: string
                    required:
                    - ca
                    - peer
                    - peerCA
                    - server
                    type: object
                  notAfter:
                    description: When the first of them expires.
                    format: date-time
                    type: string
                  secretName:
                    description: The Secret that holds a Pod's peer, server and metrics certificates.
                    type: string
                required:
                - notAfter
                type: object
                x-kubernetes-map-type: atomic
              certificateRequest:
                description: >-
                  The keys that a static pod wants certificates for. Written by the node's
                  static-pod-agent.
                properties:
                  apiServer:
                    description: The public key of the node's kube-apiserver, where that is managed.
                    maxLength: 4096
                    type: string
                  peer:
                    description: The public key of the peer certificate.
                    maxLength: 4096
                    type: string
                  server:
                    description: The public key of the server certificate.
                    maxLength: 4096
                    type: string
                required:
                - peer
                - server
                type: object
                x-kubernetes-map-type: atomic
              etcd:
                description: The member as etcd shows it. Written by cluster-membership.
                properties:
                  health:
                    description: How it answered the last probe.
                    enum:
                    - Healthy
                    - Unhealthy
                    - Silent
                    type: string
                  id:
                    description: etcd's ID of the member, in hexadecimal.
                    maxLength: 16
                    type: string
                  phase:
                    description: Where the member is in its life.
                    enum:
                    - Recovering
                    - Founding
                    - Preparing
                    - Joining
                    - Active
                    - Unpublishing
                    - Draining
                    - Stopping
                    - Restarting
                    - Defragmenting
                    - Quarantined
                    - Removing
                    - Removed
                    - Releasing
                    - Released
                    type: string
                  role:
                    description: Its role in the last linearizable member list. Unset when it was not listed.
                    enum:
                    - voter
                    - learner
                    type: string
                required:
                - health
                - phase
                type: object
                x-kubernetes-map-type: atomic
              nextConfig:
                description: >-
                  What the member is about to be restarted with, for member-pods to try in a dry
                  run. Written by cluster-membership.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              order:
                description: What the member must do next. Written by cluster-membership.
                properties:
                  action:
                    description: What member-pods, or the node's static-pod-agent, must do.
                    enum:
                    - Run
                    - Evict
                    - Stop
                    - DeleteData
                    - SetAside
                    type: string
                  config:
                    description: >-
                      What a new Pod of this member runs. A running Pod is never changed, but a
                      static pod's manifest follows this.
                    properties:
                      edition:
                        description: >-
                          Raised by a release of Quorate whose defaults running members should restart
                          for.
                        format: int64
                        minimum: 0.0
                        type: integer
                      errand:
                        description: What this one member was last restarted for.
                        properties:
                          cause:
                            description: What it is for.
                            enum:
                            - ScaleIn
                            - Rollout
                            - Defragment
                            - Relink
                            - NodeCordoned
                            - Crowded
                            - Outdated
                            - Deleted
                            - NodeRetired
                            - HandedOver
                            - DataLost
                            - DataSuspect
                            - Silent
                            - Diverged
                            - JoinAbandoned
                            - FoundingAbandoned
                            - Unlisted
                            - Fenced
                            type: string
                          since:
                            description: When it was ordered.
                            format: date-time
                            type: string
                        required:
                        - cause
                        - since
                        type: object
                      etcd:
                        description: Settings for etcd itself.
                        properties:
                          autoCompaction:
                            description: >-
                              Lets etcd drop old revisions by itself. Leave it unset under kube-apiserver,
                              which compacts.
                            properties:
                              mode:
                                description: >-
                                  Periodic keeps the history of a length of time. Revision keeps a number of
                                  revisions.
                                enum:
                                - Periodic
                                - Revision
                                type: string
                              retention:
                                description: "How much history to keep: a time such as 1h for Periodic, a number such as 10000 for Revision."
                                maxLength: 32
                                type: string
                            required:
                            - mode
                            - retention
                            type: object
                          extraArgs:
                            description: >-
                              More flags for etcd, each as --name or --name=value. Flags for identity,
                              addresses, certificates and membership are Quorate's own.
                            items:
                              maxLength: 1024
                              type: string
                            maxItems: 64
                            type: array
                          quota:
                            description: >-
                              The database size at which etcd refuses writes. Unset, it is 30% of
                              storage.size, at most 2Gi, and small enough to leave room for the log and for a defragment's
                              second copy. Static pods then have etcd's own default. A quota that the data
                              does not fit into is not rolled out.
                            maxLength: 32
                            type: string
                        type: object
                      fetchEnv:
                        description: The variables of the container that fetches that snapshot.
                        items:
                          description: EnvVar represents an environment variable present in a Container.
                          properties:
                            name:
                              description: Name of the environment variable. Must be a C_IDENTIFIER.
                              type: string
                            value:
                              description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                              type: string
                            valueFrom:
                              description: >-
                                Source for the environment variable's value. Cannot be used if value is not
                                empty.
                              properties:
                                configMapKeyRef:
                                  description: Selects a key of a ConfigMap.
                                  properties:
                                    key:
                                      description: The key to select.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the ConfigMap or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                                fieldRef:
                                  description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                  properties:
                                    apiVersion:
                                      description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                      type: string
                                    fieldPath:
                                      description: Path of the field to select in the specified API version.
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                resourceFieldRef:
                                  description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                  properties:
                                    containerName:
                                      description: "Container name: required for volumes, optional for env vars"
                                      type: string
                                    divisor:
                                      description: Specifies the output format of the exposed resources, defaults to "1"
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      description: "Required: resource to select"
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                secretKeyRef:
                                  description: Selects a key of a secret in the pod's namespace
                                  properties:
                                    key:
                                      description: The key of the secret to select from.  Must be a valid secret key.
                                      type: string
                                    name:
                                      description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                      type: string
                                    optional:
                                      description: Specify whether the Secret or its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                      host:
                        description: Settings for a static pod.
                        properties:
                          handBack:
                            description: Whether its next manifest is one for kubeadm to keep, with no launcher.
                            type: boolean
                          inheritedArgs:
                            description: >-
                              The flags that were found when the cluster was adopted. Those of `etcd`
                              override them.
                            items:
                              type: string
                            type: array
                          kubeadm:
                            description: Whether the manifest and the data are where kubeadm expects them.
                            type: boolean
                          ports:
                            description: The ports on the node.
                            properties:
                              client:
                                default: 2379
                                description: For clients.
                                format: int64
                                maximum: 65535.0
                                minimum: 1.0
                                type: integer
                              metrics:
                                default: 2381
                                description: For metrics and health, on the loopback address.
                                format: int64
                                maximum: 65535.0
                                minimum: 1.0
                                type: integer
                              peer:
                                default: 2380
                                description: For the other members.
                                format: int64
                                maximum: 65535.0
                                minimum: 1.0
                                type: integer
                            type: object
                        required:
                        - ports
                        type: object
                      image:
                        description: The image, where it is not the official one.
                        type: string
                      medium:
                        description: Whether the data is on a volume claim or in a tmpfs.
                        enum:
                        - Disk
                        - Memory
                        type: string
                      metricsTLS:
                        description: Whether metrics are served over TLS.
                        type: boolean
                      openPeers:
                        description: >-
                          Whether any certificate of the CA may act as a peer, as those of members that
                          Quorate did not make must.
                        type: boolean
                      podTemplate:
                        description: Settings for the Pod.
                        properties:
                          affinity:
                            description: >-
                              The Pod's affinity. Unless it has a podAntiAffinity, members prefer nodes of
                              their own.
                            properties:
                              nodeAffinity:
                                description: Describes node affinity scheduling rules for the pod.
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                      expressions specified by this field, but it may choose a node that violates one or
                                      more of the expressions. The node that is most preferred is the one with the
                                      greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                      compute a sum by iterating through the elements of this field and adding "weight"
                                      to the sum if the node matches the corresponding matchExpressions; the node(s)
                                      with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        An empty preferred scheduling term matches all objects with implicit weight 0
                                        (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                                        also a no-op).
                                      properties:
                                        preference:
                                          description: A node selector term, associated with the corresponding weight.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        weight:
                                          description: >-
                                            Weight associated with matching the corresponding nodeSelectorTerm, in the
                                            range 1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - preference
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the affinity requirements specified by this field are not met at scheduling
                                      time, the pod will not be scheduled onto the node. If the affinity requirements
                                      specified by this field cease to be met at some point during pod execution (e.g.
                                      due to an update), the system may or may not try to eventually evict the pod from
                                      its node.
                                    properties:
                                      nodeSelectorTerms:
                                        description: Required. A list of node selector terms. The terms are ORed.
                                        items:
                                          description: >-
                                            A null or empty node selector term matches no objects. The requirements of them
                                            are ANDed. The TopologySelectorTerm type implements a subset of the
                                            NodeSelectorTerm.
                                          properties:
                                            matchExpressions:
                                              description: A list of node selector requirements by node's labels.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchFields:
                                              description: A list of node selector requirements by node's fields.
                                              items:
                                                description: >-
                                                  A node selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: The label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      Represents a key's relationship to a set of values. Valid operators are In,
                                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      An array of string values. If the operator is In or NotIn, the values array
                                                      must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                                      be empty. If the operator is Gt or Lt, the values array must have a single
                                                      element, which will be interpreted as an integer. This array is replaced during a
                                                      strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                          type: object
                                        type: array
                                    required:
                                    - nodeSelectorTerms
                                    type: object
                                type: object
                              podAffinity:
                                description: >-
                                  Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                                  node, zone, etc. as some other pod(s)).
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                                      expressions specified by this field, but it may choose a node that violates one or
                                      more of the expressions. The node that is most preferred is the one with the
                                      greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                                      compute a sum by iterating through the elements of this field and adding "weight"
                                      to the sum if the node has pods which matches the corresponding podAffinityTerm;
                                      the node(s) with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        The weights of all of the matched WeightedPodAffinityTerm fields are added
                                        per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: >-
                                                A label query over a set of resources, in this case pods. If it's null, this
                                                PodAffinityTerm matches with no Pods.
                                              properties:
                                                matchExpressions:
                                                  description: >-
                                                    matchExpressions is a list of label selector requirements. The requirements are
                                                    ANDed.
                                                  items:
                                                    description: >-
                                                      A label selector requirement is a selector that contains values, a key, and an
                                                      operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: >-
                                                          operator represents a key's relationship to a set of values. Valid operators
                                                          are In, NotIn, Exists and DoesNotExist.
                                                        type: string
                                                      values:
                                                        description: >-
                                                          values is an array of string values. If the operator is In or NotIn, the values
                                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                          array must be empty. This array is replaced during a strategic merge patch.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: >-
                                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                    "key", the operator is "In", and the values array contains only "value". The
                                                    requirements are ANDed.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: >-
                                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                select the group of existing pods which pods will be taken into consideration for
                                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                labels will be ignored. The default value is empty. The same key is forbidden to
                                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: >-
                                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                                (value)` to select the group of existing pods which pods will be taken into
                                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                incoming pod labels will be ignored. The default value is empty. The same key is
                                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                cannot be set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: >-
                                                A label query over the set of namespaces that the term applies to. The term is
                                                applied to the union of the namespaces selected by this field and the ones listed
                                                in the namespaces field. null selector and null or empty namespaces list means
                                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                                              properties:
                                                matchExpressions:
                                                  description: >-
                                                    matchExpressions is a list of label selector requirements. The requirements are
                                                    ANDed.
                                                  items:
                                                    description: >-
                                                      A label selector requirement is a selector that contains values, a key, and an
                                                      operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: >-
                                                          operator represents a key's relationship to a set of values. Valid operators
                                                          are In, NotIn, Exists and DoesNotExist.
                                                        type: string
                                                      values:
                                                        description: >-
                                                          values is an array of string values. If the operator is In or NotIn, the values
                                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                          array must be empty. This array is replaced during a strategic merge patch.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: >-
                                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                    "key", the operator is "In", and the values array contains only "value". The
                                                    requirements are ANDed.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: >-
                                                namespaces specifies a static list of namespace names that the term applies to.
                                                The term is applied to the union of the namespaces listed in this field and the
                                                ones selected by namespaceSelector. null or empty namespaces list and null
                                                namespaceSelector means "this pod's namespace".
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: >-
                                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                the pods matching the labelSelector in the specified namespaces, where
                                                co-located is defined as running on a node whose value of the label with key topologyKey
                                                matches that of any node on which any of the selected pods is running. Empty
                                                topologyKey is not allowed.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: >-
                                            weight associated with matching the corresponding podAffinityTerm, in the range
                                            1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the affinity requirements specified by this field are not met at scheduling
                                      time, the pod will not be scheduled onto the node. If the affinity requirements
                                      specified by this field cease to be met at some point during pod execution (e.g.
                                      due to a pod label update), the system may or may not try to eventually evict the
                                      pod from its node. When there are multiple elements, the lists of nodes
                                      corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                                    items:
                                      description: >-
                                        Defines a set of pods (namely those matching the labelSelector relative to the
                                        given namespace(s)) that this pod should be co-located (affinity) or not
                                        co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                        value of the label with key <topologyKey> matches that of any node on which a pod
                                        of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                              podAntiAffinity:
                                description: >-
                                  Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                                  the same node, zone, etc. as some other pod(s)).
                                properties:
                                  preferredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      The scheduler will prefer to schedule pods to nodes that satisfy the
                                      anti-affinity expressions specified by this field, but it may choose a node that violates
                                      one or more of the expressions. The node that is most preferred is the one with
                                      the greatest sum of weights, i.e. for each node that meets all of the scheduling
                                      requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                                      etc.), compute a sum by iterating through the elements of this field and adding
                                      "weight" to the sum if the node has pods which matches the corresponding
                                      podAffinityTerm; the node(s) with the highest sum are the most preferred.
                                    items:
                                      description: >-
                                        The weights of all of the matched WeightedPodAffinityTerm fields are added
                                        per-node to find the most preferred node(s)
                                      properties:
                                        podAffinityTerm:
                                          description: Required. A pod affinity term, associated with the corresponding weight.
                                          properties:
                                            labelSelector:
                                              description: >-
                                                A label query over a set of resources, in this case pods. If it's null, this
                                                PodAffinityTerm matches with no Pods.
                                              properties:
                                                matchExpressions:
                                                  description: >-
                                                    matchExpressions is a list of label selector requirements. The requirements are
                                                    ANDed.
                                                  items:
                                                    description: >-
                                                      A label selector requirement is a selector that contains values, a key, and an
                                                      operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: >-
                                                          operator represents a key's relationship to a set of values. Valid operators
                                                          are In, NotIn, Exists and DoesNotExist.
                                                        type: string
                                                      values:
                                                        description: >-
                                                          values is an array of string values. If the operator is In or NotIn, the values
                                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                          array must be empty. This array is replaced during a strategic merge patch.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: >-
                                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                    "key", the operator is "In", and the values array contains only "value". The
                                                    requirements are ANDed.
                                                  type: object
                                              type: object
                                            matchLabelKeys:
                                              description: >-
                                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                                select the group of existing pods which pods will be taken into consideration for
                                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                                labels will be ignored. The default value is empty. The same key is forbidden to
                                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                                set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            mismatchLabelKeys:
                                              description: >-
                                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                                into consideration. The keys are used to lookup values from the incoming pod
                                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                                (value)` to select the group of existing pods which pods will be taken into
                                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                                incoming pod labels will be ignored. The default value is empty. The same key is
                                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                                cannot be set when labelSelector isn't set.
                                              items:
                                                type: string
                                              type: array
                                            namespaceSelector:
                                              description: >-
                                                A label query over the set of namespaces that the term applies to. The term is
                                                applied to the union of the namespaces selected by this field and the ones listed
                                                in the namespaces field. null selector and null or empty namespaces list means
                                                "this pod's namespace". An empty selector ({}) matches all namespaces.
                                              properties:
                                                matchExpressions:
                                                  description: >-
                                                    matchExpressions is a list of label selector requirements. The requirements are
                                                    ANDed.
                                                  items:
                                                    description: >-
                                                      A label selector requirement is a selector that contains values, a key, and an
                                                      operator that relates the key and values.
                                                    properties:
                                                      key:
                                                        description: key is the label key that the selector applies to.
                                                        type: string
                                                      operator:
                                                        description: >-
                                                          operator represents a key's relationship to a set of values. Valid operators
                                                          are In, NotIn, Exists and DoesNotExist.
                                                        type: string
                                                      values:
                                                        description: >-
                                                          values is an array of string values. If the operator is In or NotIn, the values
                                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                          array must be empty. This array is replaced during a strategic merge patch.
                                                        items:
                                                          type: string
                                                        type: array
                                                    required:
                                                    - key
                                                    - operator
                                                    type: object
                                                  type: array
                                                matchLabels:
                                                  additionalProperties:
                                                    type: string
                                                  description: >-
                                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                    "key", the operator is "In", and the values array contains only "value". The
                                                    requirements are ANDed.
                                                  type: object
                                              type: object
                                            namespaces:
                                              description: >-
                                                namespaces specifies a static list of namespace names that the term applies to.
                                                The term is applied to the union of the namespaces listed in this field and the
                                                ones selected by namespaceSelector. null or empty namespaces list and null
                                                namespaceSelector means "this pod's namespace".
                                              items:
                                                type: string
                                              type: array
                                            topologyKey:
                                              description: >-
                                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                                the pods matching the labelSelector in the specified namespaces, where
                                                co-located is defined as running on a node whose value of the label with key topologyKey
                                                matches that of any node on which any of the selected pods is running. Empty
                                                topologyKey is not allowed.
                                              type: string
                                          required:
                                          - topologyKey
                                          type: object
                                        weight:
                                          description: >-
                                            weight associated with matching the corresponding podAffinityTerm, in the range
                                            1-100.
                                          format: int32
                                          type: integer
                                      required:
                                      - podAffinityTerm
                                      - weight
                                      type: object
                                    type: array
                                  requiredDuringSchedulingIgnoredDuringExecution:
                                    description: >-
                                      If the anti-affinity requirements specified by this field are not met at
                                      scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                                      requirements specified by this field cease to be met at some point during pod
                                      execution (e.g. due to a pod label update), the system may or may not try to eventually
                                      evict the pod from its node. When there are multiple elements, the lists of nodes
                                      corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                                      satisfied.
                                    items:
                                      description: >-
                                        Defines a set of pods (namely those matching the labelSelector relative to the
                                        given namespace(s)) that this pod should be co-located (affinity) or not
                                        co-located (anti-affinity) with, where co-located is defined as running on a node whose
                                        value of the label with key <topologyKey> matches that of any node on which a pod
                                        of the set of pods is running
                                      properties:
                                        labelSelector:
                                          description: >-
                                            A label query over a set of resources, in this case pods. If it's null, this
                                            PodAffinityTerm matches with no Pods.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          description: >-
                                            MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                            select the group of existing pods which pods will be taken into consideration for
                                            the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                            labels will be ignored. The default value is empty. The same key is forbidden to
                                            exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                            set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          description: >-
                                            MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                            into consideration. The keys are used to lookup values from the incoming pod
                                            labels, those key-value labels are merged with `labelSelector` as `key notin
                                            (value)` to select the group of existing pods which pods will be taken into
                                            consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                            incoming pod labels will be ignored. The default value is empty. The same key is
                                            forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                            cannot be set when labelSelector isn't set.
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          description: >-
                                            A label query over the set of namespaces that the term applies to. The term is
                                            applied to the union of the namespaces selected by this field and the ones listed
                                            in the namespaces field. null selector and null or empty namespaces list means
                                            "this pod's namespace". An empty selector ({}) matches all namespaces.
                                          properties:
                                            matchExpressions:
                                              description: >-
                                                matchExpressions is a list of label selector requirements. The requirements are
                                                ANDed.
                                              items:
                                                description: >-
                                                  A label selector requirement is a selector that contains values, a key, and an
                                                  operator that relates the key and values.
                                                properties:
                                                  key:
                                                    description: key is the label key that the selector applies to.
                                                    type: string
                                                  operator:
                                                    description: >-
                                                      operator represents a key's relationship to a set of values. Valid operators
                                                      are In, NotIn, Exists and DoesNotExist.
                                                    type: string
                                                  values:
                                                    description: >-
                                                      values is an array of string values. If the operator is In or NotIn, the values
                                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                                      array must be empty. This array is replaced during a strategic merge patch.
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              description: >-
                                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                                "key", the operator is "In", and the values array contains only "value". The
                                                requirements are ANDed.
                                              type: object
                                          type: object
                                        namespaces:
                                          description: >-
                                            namespaces specifies a static list of namespace names that the term applies to.
                                            The term is applied to the union of the namespaces listed in this field and the
                                            ones selected by namespaceSelector. null or empty namespaces list and null
                                            namespaceSelector means "this pod's namespace".
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          description: >-
                                            This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                            the pods matching the labelSelector in the specified namespaces, where
                                            co-located is defined as running on a node whose value of the label with key topologyKey
                                            matches that of any node on which any of the selected pods is running. Empty
                                            topologyKey is not allowed.
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    type: array
                                type: object
                            type: object
                          env:
                            description: >-
                              More environment variables for the etcd container. Names that begin with ETCD_
                              or QUORATE_ are refused.
                            items:
                              description: EnvVar represents an environment variable present in a Container.
                              properties:
                                name:
                                  description: Name of the environment variable. Must be a C_IDENTIFIER.
                                  type: string
                                value:
                                  description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                  type: string
                                valueFrom:
                                  description: >-
                                    Source for the environment variable's value. Cannot be used if value is not
                                    empty.
                                  properties:
                                    configMapKeyRef:
                                      description: Selects a key of a ConfigMap.
                                      properties:
                                        key:
                                          description: The key to select.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the ConfigMap or its key must be defined
                                          type: boolean
                                      required:
                                      - key
                                      - name
                                      type: object
                                    fieldRef:
                                      description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                      properties:
                                        apiVersion:
                                          description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                          type: string
                                        fieldPath:
                                          description: Path of the field to select in the specified API version.
                                          type: string
                                      required:
                                      - fieldPath
                                      type: object
                                    resourceFieldRef:
                                      description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                      properties:
                                        containerName:
                                          description: "Container name: required for volumes, optional for env vars"
                                          type: string
                                        divisor:
                                          description: Specifies the output format of the exposed resources, defaults to "1"
                                          x-kubernetes-int-or-string: true
                                        resource:
                                          description: "Required: resource to select"
                                          type: string
                                      required:
                                      - resource
                                      type: object
                                    secretKeyRef:
                                      description: Selects a key of a secret in the pod's namespace
                                      properties:
                                        key:
                                          description: The key of the secret to select from.  Must be a valid secret key.
                                          type: string
                                        name:
                                          description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                          type: string
                                        optional:
                                          description: Specify whether the Secret or its key must be defined
                                          type: boolean
                                      required:
                                      - key
                                      - name
                                      type: object
                                  type: object
                              required:
                              - name
                              type: object
                            maxItems: 64
                            type: array
                          imagePullSecrets:
                            description: Secrets in the cluster's namespace with which to pull images.
                            items:
                              description: >-
                                LocalObjectReference contains enough information to let you locate the
                                referenced object inside the same namespace.
                              properties:
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          metadata:
                            description: Labels and annotations for the Pod.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: Extra annotations. Changing one restarts the members one at a time.
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                description: Extra labels. Keys under quorate.dev/ are Quorate's own.
                                type: object
                            type: object
                          nodeSelector:
                            additionalProperties:
                              type: string
                            description: Labels that the Pod's node must have.
                            type: object
                          priorityClassName:
                            description: The Pod's PriorityClass.
                            type: string
                          resources:
                            description: >-
                              The etcd container's resources. Unset, it requests 50m of CPU and half of the
                              quota in memory, at least 256Mi. With Memory storage, the memory request and limit
                              are raised to cover the tmpfs.
                            properties:
                              claims:
                                description: |-
                                  Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.

                                  This is an alpha field and requires enabling the DynamicResourceAllocation feature gate.

                                  This field is immutable. It can only be set for containers.
                                items:
                                  description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                  properties:
                                    name:
                                      description: >-
                                        Name must match the name of one entry in pod.spec.resourceClaims of the Pod
                                        where this field is used. It makes that resource available inside a container.
                                      type: string
                                    request:
                                      description: >-
                                        Request is the name chosen for a request in the referenced claim. If empty,
                                        everything from the claim is made available, otherwise only the result of this
                                        request.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  description: A quantity such as 2, 500m or 1Gi.
                                  pattern: ^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                                type: object
                              requests:
                                additionalProperties:
                                  description: A quantity such as 2, 500m or 1Gi.
                                  pattern: ^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  x-kubernetes-int-or-string: true
                                description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                                type: object
                            type: object
                          schedulerName:
                            description: The scheduler of the cluster's Pods, though never of a static pod.
                            maxLength: 253
                            minLength: 1
                            type: string
                          securityContext:
                            description: >-
                              Replaces the Pod's security context, which by default runs as user and group
                              65532.
                            properties:
                              appArmorProfile:
                                description: >-
                                  appArmorProfile is the AppArmor options to use by the containers in this pod.
                                  Note that this field cannot be set when spec.os.name is windows.
                                properties:
                                  localhostProfile:
                                    description: >-
                                      localhostProfile indicates a profile loaded on the node that should be used.
                                      The profile must be preconfigured on the node to work. Must match the loaded name
                                      of the profile. Must be set if and only if type is "Localhost".
                                    type: string
                                  type:
                                    description: |-
                                      type indicates which kind of AppArmor profile will be applied. Valid options are:
                                        Localhost - a profile pre-loaded on the node.
                                        RuntimeDefault - the container runtime's default profile.
                                        Unconfined - no AppArmor enforcement.
                                    type: string
                                required:
                                - type
                                type: object
                              fsGroup:
                                description: |-
                                  A special supplemental group that applies to all containers in a pod. Some volume types allow the Kubelet to change the ownership of that volume to be owned by the pod:

                                  1. The owning GID will be the FSGroup 2. The setgid bit is set (new files created in the volume will be owned by FSGroup) 3. The permission bits are OR'd with rw-rw----

                                  If unset, the Kubelet will not modify the ownership and permissions of any volume. Note that this field cannot be set when spec.os.name is windows.
                                format: int64
                                type: integer
                              fsGroupChangePolicy:
                                description: "fsGroupChangePolicy defines behavior of changing ownership and permission of the volume before being exposed inside Pod. This field will only apply to volume types which support fsGroup based ownership(and permissions). It will have no effect on ephemeral volume types such as: secret, configmaps and emptydir. Valid values are \"OnRootMismatch\" and \"Always\". If not specified, \"Always\" is used. Note that this field cannot be set when spec.os.name is windows."
                                type: string
                              runAsGroup:
                                description: >-
                                  The GID to run the entrypoint of the container process. Uses runtime default if
                                  unset. May also be set in SecurityContext.  If set in both SecurityContext and
                                  PodSecurityContext, the value specified in SecurityContext takes precedence for
                                  that container. Note that this field cannot be set when spec.os.name is windows.
                                format: int64
                                type: integer
                              runAsNonRoot:
                                description: >-
                                  Indicates that the container must run as a non-root user. If true, the Kubelet
                                  will validate the image at runtime to ensure that it does not run as UID 0 (root)
                                  and fail to start the container if it does. If unset or false, no such
                                  validation will be performed. May also be set in SecurityContext.  If set in both
                                  SecurityContext and PodSecurityContext, the value specified in SecurityContext takes
                                  precedence.
                                type: boolean
                              runAsUser:
                                description: >-
                                  The UID to run the entrypoint of the container process. Defaults to user
                                  specified in image metadata if unspecified. May also be set in SecurityContext.  If set
                                  in both SecurityContext and PodSecurityContext, the value specified in
                                  SecurityContext takes precedence for that container. Note that this field cannot be set
                                  when spec.os.name is windows.
                                format: int64
                                type: integer
                              seLinuxChangePolicy:
                                description: |-
                                  seLinuxChangePolicy defines how the container's SELinux label is applied to all volumes used by the Pod. It has no effect on nodes that do not support SELinux or to volumes does not support SELinux. Valid values are "MountOption" and "Recursive".

                                  "Recursive" means relabeling of all files on all Pod volumes by the container runtime. This may be slow for large volumes, but allows mixing privileged and unprivileged Pods sharing the same volume on the same node.

                                  "MountOption" mounts all eligible Pod volumes with `-o context` mount option. This requires all Pods that share the same volume to use the same SELinux label. It is not possible to share the same volume among privileged and unprivileged Pods. Eligible volumes are in-tree FibreChannel and iSCSI volumes, and all CSI volumes whose CSI driver announces SELinux support by setting spec.seLinuxMount: true in their CSIDriver instance. Other volumes are always re-labelled recursively. "MountOption" value is allowed only when SELinuxMount feature gate is enabled.

                                  If not specified and SELinuxMount feature gate is enabled, "MountOption" is used. If not specified and SELinuxMount feature gate is disabled, "MountOption" is used for ReadWriteOncePod volumes and "Recursive" for all other volumes.

                                  This field affects only Pods that have SELinux label set, either in PodSecurityContext or in SecurityContext of all containers.

                                  All Pods that use the same volume should use the same seLinuxChangePolicy, otherwise some pods can get stuck in ContainerCreating state. Note that this field cannot be set when spec.os.name is windows.
                                type: string
                              seLinuxOptions:
                                description: >-
                                  The SELinux context to be applied to all containers. If unspecified, the
                                  container runtime will allocate a random SELinux context for each container.  May also
                                  be set in SecurityContext.  If set in both SecurityContext and
                                  PodSecurityContext, the value specified in SecurityContext takes precedence for that container.
                                  Note that this field cannot be set when spec.os.name is windows.
                                properties:
                                  level:
                                    description: Level is SELinux level label that applies to the container.
                                    type: string
                                  role:
                                    description: Role is a SELinux role label that applies to the container.
                                    type: string
                                  type:
                                    description: Type is a SELinux type label that applies to the container.
                                    type: string
                                  user:
                                    description: User is a SELinux user label that applies to the container.
                                    type: string
                                type: object
                              seccompProfile:
                                description: >-
                                  The seccomp options to use by the containers in this pod. Note that this field
                                  cannot be set when spec.os.name is windows.
                                properties:
                                  localhostProfile:
                                    description: >-
                                      localhostProfile indicates a profile defined in a file on the node should be
                                      used. The profile must be preconfigured on the node to work. Must be a descending
                                      path, relative to the kubelet's configured seccomp profile location. Must be set
                                      if type is "Localhost". Must NOT be set for any other type.
                                    type: string
                                  type:
                                    description: |-
                                      type indicates which kind of seccomp profile will be applied. Valid options are:

                                      Localhost - a profile defined in a file on the node should be used. RuntimeDefault - the container runtime default profile should be used. Unconfined - no profile should be applied.
                                    type: string
                                required:
                                - type
                                type: object
                              supplementalGroups:
                                description: >-
                                  A list of groups applied to the first process run in each container, in
                                  addition to the container's primary GID and fsGroup (if specified).  If the
                                  SupplementalGroupsPolicy feature is enabled, the supplementalGroupsPolicy field determines
                                  whether these are in addition to or instead of any group memberships defined in the
                                  container image. If unspecified, no additional groups are added, though group
                                  memberships defined in the container image may still be used, depending on the
                                  supplementalGroupsPolicy field. Note that this field cannot be set when spec.os.name
                                  is windows.
                                items:
                                  format: int64
                                  type: integer
                                type: array
                              supplementalGroupsPolicy:
                                description: >-
                                  Defines how supplemental groups of the first container processes are
                                  calculated. Valid values are "Merge" and "Strict". If not specified, "Merge" is used.
                                  (Alpha) Using the field requires the SupplementalGroupsPolicy feature gate to be
                                  enabled and the container runtime must implement support for this feature. Note that
                                  this field cannot be set when spec.os.name is windows.
                                type: string
                              sysctls:
                                description: >-
                                  Sysctls hold a list of namespaced sysctls used for the pod. Pods with
                                  unsupported sysctls (by the container runtime) might fail to launch. Note that this field
                                  cannot be set when spec.os.name is windows.
                                items:
                                  description: Sysctl defines a kernel parameter to be set
                                  properties:
                                    name:
                                      description: Name of a property to set
                                      type: string
                                    value:
                                      description: Value of a property to set
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              windowsOptions:
                                description: >-
                                  The Windows specific settings applied to all containers. If unspecified, the
                                  options within a container's SecurityContext will be used. If set in both
                                  SecurityContext and PodSecurityContext, the value specified in SecurityContext takes
                                  precedence. Note that this field cannot be set when spec.os.name is linux.
                                properties:
                                  gmsaCredentialSpec:
                                    description: >-
                                      GMSACredentialSpec is where the GMSA admission webhook
                                      (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the GMSA credential spec named
                                      by the GMSACredentialSpecName field.
                                    type: string
                                  gmsaCredentialSpecName:
                                    description: GMSACredentialSpecName is the name of the GMSA credential spec to use.
                                    type: string
                                  hostProcess:
                                    description: >-
                                      HostProcess determines if a container should be run as a 'Host Process'
                                      container. All of a Pod's containers must have the same effective HostProcess value (it
                                      is not allowed to have a mix of HostProcess containers and non-HostProcess
                                      containers). In addition, if HostProcess is true then HostNetwork must also be set to
                                      true.
                                    type: boolean
                                  runAsUserName:
                                    description: >-
                                      The UserName in Windows to run the entrypoint of the container process.
                                      Defaults to the user specified in image metadata if unspecified. May also be set in
                                      PodSecurityContext. If set in both SecurityContext and PodSecurityContext, the value
                                      specified in SecurityContext takes precedence.
                                    type: string
                                type: object
                            type: object
                          serviceAccountName:
                            description: >-
                              The ServiceAccount of the cluster's Pods, though never of a static pod. Its
                              token is not mounted.
                            maxLength: 253
                            minLength: 1
                            type: string
                          tolerations:
                            description: Taints that the Pod tolerates.
                            items:
                              description: >-
                                The pod this Toleration is attached to tolerates any taint that matches the
                                triple <key,value,effect> using the matching operator <operator>.
                              properties:
                                effect:
                                  description: >-
                                    Effect indicates the taint effect to match. Empty means match all taint
                                    effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                                  type: string
                                key:
                                  description: >-
                                    Key is the taint key that the toleration applies to. Empty means match all
                                    taint keys. If the key is empty, operator must be Exists; this combination means to
                                    match all values and all keys.
                                  type: string
                                operator:
                                  description: >-
                                    Operator represents a key's relationship to the value. Valid operators are
                                    Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                                    that a pod can tolerate all taints of a particular category.
                                  type: string
                                tolerationSeconds:
                                  description: >-
                                    TolerationSeconds represents the period of time the toleration (which must be
                                    of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                                    default, it is not set, which means tolerate the taint forever (do not evict). Zero
                                    and negative values will be treated as 0 (evict immediately) by the system.
                                  format: int64
                                  type: integer
                                value:
                                  description: >-
                                    Value is the taint value the toleration matches to. If the operator is Exists,
                                    the value should be empty, otherwise just a regular string.
                                  type: string
                              type: object
                            type: array
                          topologySpreadConstraints:
                            description: The Pod's spread. Unset, members prefer to spread evenly over zones and nodes.
                            items:
                              description: >-
                                TopologySpreadConstraint specifies how to spread matching pods among the given
                                topology.
                              properties:
                                labelSelector:
                                  description: >-
                                    LabelSelector is used to find matching pods. Pods that match this label
                                    selector are counted to determine the number of pods in their corresponding topology
                                    domain.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: |-
                                    MatchLabelKeys is a set of pod label keys to select the pods over which spreading will be calculated. The keys are used to lookup values from the incoming pod labels, those key-value labels are ANDed with labelSelector to select the group of existing pods over which spreading will be calculated for the incoming pod. The same key is forbidden to exist in both MatchLabelKeys and LabelSelector. MatchLabelKeys cannot be set when LabelSelector isn't set. Keys that don't exist in the incoming pod labels will be ignored. A null or empty list means only match against labelSelector.

                                    This is a beta field and requires the MatchLabelKeysInPodTopologySpread feature gate to be enabled (enabled by default).
                                  items:
                                    type: string
                                  type: array
                                maxSkew:
                                  description: "MaxSkew describes the degree to which pods may be unevenly distributed. When `whenUnsatisfiable=DoNotSchedule`, it is the maximum permitted difference between the number of matching pods in the target topology and the global minimum. The global minimum is the minimum number of matching pods in an eligible domain or zero if the number of eligible domains is less than MinDomains. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 2/2/1: In this case, the global minimum is 1. | zone1 | zone2 | zone3 | |  P P  |  P P  |   P   | - if MaxSkew is 1, incoming pod can only be scheduled to zone3 to become 2/2/2; scheduling it onto zone1(zone2) would make the ActualSkew(3-1) on zone1(zone2) violate MaxSkew(1). - if MaxSkew is 2, incoming pod can be scheduled onto any zone. When `whenUnsatisfiable=ScheduleAnyway`, it is used to give higher precedence to topologies that satisfy it. It's a required field. Default value is 1 and 0 is not allowed."
                                  format: int32
                                  type: integer
                                minDomains:
                                  description: |-
                                    MinDomains indicates a minimum number of eligible domains. When the number of eligible domains with matching topology keys is less than minDomains, Pod Topology Spread treats "global minimum" as 0, and then the calculation of Skew is performed. And when the number of eligible domains with matching topology keys equals or greater than minDomains, this value has no effect on scheduling. As a result, when the number of eligible domains is less than minDomains, scheduler won't schedule more than maxSkew Pods to those domains. If value is nil, the constraint behaves as if MinDomains is equal to 1. Valid values are integers greater than 0. When value is not nil, WhenUnsatisfiable must be DoNotSchedule.

                                    For example, in a 3-zone cluster, MaxSkew is set to 2, MinDomains is set to 5 and pods with the same labelSelector spread as 2/2/2: | zone1 | zone2 | zone3 | |  P P  |  P P  |  P P  | The number of domains is less than 5(MinDomains), so "global minimum" is treated as 0. In this situation, new pod with the same labelSelector cannot be scheduled, because computed skew will be 3(3 - 0) if new Pod is scheduled to any of the three zones, it will violate MaxSkew.
                                  format: int32
                                  type: integer
                                nodeAffinityPolicy:
                                  description: |-
                                    NodeAffinityPolicy indicates how we will treat Pod's nodeAffinity/nodeSelector when calculating pod topology spread skew. Options are: - Honor: only nodes matching nodeAffinity/nodeSelector are included in the calculations. - Ignore: nodeAffinity/nodeSelector are ignored. All nodes are included in the calculations.

                                    If this value is nil, the behavior is equivalent to the Honor policy.
                                  type: string
                                nodeTaintsPolicy:
                                  description: |-
                                    NodeTaintsPolicy indicates how we will treat node taints when calculating pod topology spread skew. Options are: - Honor: nodes without taints, along with tainted nodes for which the incoming pod has a toleration, are included. - Ignore: node taints are ignored. All nodes are included.

                                    If this value is nil, the behavior is equivalent to the Ignore policy.
                                  type: string
                                topologyKey:
                                  description: >-
                                    TopologyKey is the key of node labels. Nodes that have a label with this key
                                    and identical values are considered to be in the same topology. We consider each
                                    <key, value> as a "bucket", and try to put balanced number of pods into each
                                    bucket. We define a domain as a particular instance of a topology. Also, we define an
                                    eligible domain as a domain whose nodes meet the requirements of
                                    nodeAffinityPolicy and nodeTaintsPolicy. e.g. If TopologyKey is "kubernetes.io/hostname", each
                                    Node is a domain of that topology. And, if TopologyKey is
                                    "topology.kubernetes.io/zone", each zone is a domain of that topology. It's a required field.
                                  type: string
                                whenUnsatisfiable:
                                  description: |-
                                    WhenUnsatisfiable indicates how to deal with a pod if it doesn't satisfy the spread constraint. - DoNotSchedule (default) tells the scheduler not to schedule it. - ScheduleAnyway tells the scheduler to schedule the pod in any location,
                                      but giving higher precedence to topologies that would help reduce the
                                      skew.
                                    A constraint is considered "Unsatisfiable" for an incoming pod if and only if every possible node assignment for that pod would violate "MaxSkew" on some topology. For example, in a 3-zone cluster, MaxSkew is set to 1, and pods with the same labelSelector spread as 3/1/1: | zone1 | zone2 | zone3 | | P P P |   P   |   P   | If WhenUnsatisfiable is set to DoNotSchedule, incoming pod can only be scheduled to zone2(zone3) to become 3/2/1(3/1/2) as ActualSkew(2-1) on zone2(zone3) satisfies MaxSkew(1). In other words, the cluster can still be imbalanced, but scheduler won't make it *more* imbalanced. It's a required field.
                                  type: string
                              required:
                              - maxSkew
                              - topologyKey
                              - whenUnsatisfiable
                              type: object
                            type: array
                        type: object
                      restart:
                        description: The last request for a restart.
                        type: string
                      revokedAt:
                        description: The cluster's access.revokedAt.
                        format: date-time
                        type: string
                      seed:
                        description: >-
                          The snapshot that it founds the cluster from. It is restarted without this
                          later, to let go of the store.
                        properties:
                          at:
                            description: A time, such as 2027-01-05T10:15:00Z. What changed after it is left out.
                            format: date-time
                            type: string
                          file:
                            description: Its file, or the folder of a log. Unset, the newest.
                            type: string
                          identitySecretName:
                            description: A Secret with the age key in `identity`, for files that are encrypted.
                            maxLength: 253
                            minLength: 1
                            type: string
                          revision:
                            description: A revision of etcd's, in place of a time.
                            format: int64
                            minimum: 1.0
                            type: integer
                          snapshot:
                            description: The EtcdSnapshot that named it.
                            type: string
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
                        required:
                        - store
                        type: object
                      size:
                        description: The size of the volume.
                        maxLength: 32
                        type: string
                      storageClassName:
                        description: The StorageClass of the volume.
                        type: string
                      survivor:
                        description: The member whose data it founds the cluster from, in the same way.
                        properties:
                          flaw:
                            description: >-
                              Why the member could not start on its data, or why no cluster can be made from
                              that.
                            properties:
                              detail:
                                description: What was found, for people.
                                type: string
                              kind:
                                description: The kind of proof.
                                enum:
                                - DataMissing
                                - DataCorrupt
                                - DataForeign
                                - DataCopied
                                - SourceUnusable
                                - VolumeDeleted
                                - NodeDeleted
                                - MemoryLost
                                type: string
                            required:
                            - detail
                            - kind
                            type: object
                          image:
                            description: Its image, where that was not the official one.
                            type: string
                          live:
                            description: Whether its data ends with its Pod, and so is read while it runs.
                            type: boolean
                          member:
                            description: The name of its EtcdMember.
                            type: string
                          node:
                            description: Its node.
                            type: string
                          revision:
                            description: Its revision, if it answered.
                            format: int64
                            type: integer
                          version:
                            description: The release of etcd that it was to run.
                            maxLength: 32
                            type: string
                        required:
                        - member
                        type: object
                      trustEpoch:
                        description: The cluster's tls.epoch.
                        format: int64
                        minimum: 0.0
                        type: integer
                      version:
                        description: The etcd release.
                        maxLength: 32
                        type: string
                    required:
                    - medium
                    - size
                    - version
                    type: object
                  firstStart:
                    description: >-
                      How the member starts for the first time. Without this it starts only on its
                      own data.
                    properties:
                      destination:
                        description: Where it must run, if it is made only to improve the spread.
                        properties:
                          avoidNodes:
                            description: The nodes that would be no better.
                            items:
                              type: string
                            type: array
                          zone:
                            description: The zone of the node. Unset, the node has none.
                            type: string
                        type: object
                      peers:
                        description: The whole member list that it starts with, itself included.
                        items:
                          properties:
                            name:
                              description: The member's name in --initial-cluster.
                              type: string
                            url:
                              description: One of its peer URLs.
                              type: string
                          required:
                          - name
                          - url
                          type: object
                        type: array
                      permit:
                        description: >-
                          The UID of the one Pod that may ever start this member without data. Unset, its
                          Pod waits.
                        type: string
                      replaces:
                        description: >-
                          The members that it takes over from. Their Pods do not count when it is spread
                          over nodes and zones.
                        items:
                          type: string
                        type: array
                      token:
                        description: The token of a new cluster. Unset, the member joins a running one.
                        type: string
                    required:
                    - peers
                    type: object
                  hangUp:
                    description: >-
                      When this changes, the launcher restarts an etcd that is not ready, which ends
                      its clients' connections.
                    format: date-time
                    type: string
                  interruption:
                    description: What interrupts a static pod whose action is Run.
                    enum:
                    - Imminent
                    - Restart
                    - Defragment
                    type: string
                  publish:
                    description: Whether clients are sent to the member. Unset, that stays as it is.
                    type: boolean
                  serial:
                    description: The serial of the cluster status that this order was derived from.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - action
                - config
                - serial
                type: object
                x-kubernetes-map-type: atomic
              replicas:
                description: Always 1, for the scale subresource.
                format: int32
                type: integer
              runtime:
                description: What really runs. Written by member-pods, or by the node's static-pod-agent.
                properties:
                  addressGone:
                    description: Whether a static pod's node no longer has the member's address.
                    type: boolean
                  betterSpots:
                    description: >-
                      For each zone, a node that would take its Pod and where it would share less
                      with other voters.
                    items:
                      properties:
                        node:
                          description: The name of the Node.
                          type: string
                        zone:
                          description: Its zone.
                          type: string
                      required:
                      - node
                      type: object
                    type: array
                  cannotGrow:
                    description: Whether the API server refuses to expand the claim to the size in the order.
                    type: boolean
                  capacity:
                    description: >-
                      The size that its volume has. An expansion that has not ended leaves this
                      smaller.
                    maxLength: 32
                    type: string
                  cordoned:
                    description: >-
                      Whether the Pod's node is cordoned, or has a taint that announces its end. Not
                      set for a static pod.
                    type: boolean
                  dryRun:
                    description: What the API server says to a Pod with the next configuration.
                    properties:
                      refusal:
                        description: Why the Pod would not be made.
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
                      revision:
                        description: The revision of the configuration that was tried.
                        type: string
                    required:
                    - revision
                    type: object
                  freeBytes:
                    description: >-
                      The bytes that are free beside a static pod's data, rewritten when that has
                      moved by a tenth.
                    format: int64
                    minimum: 0.0
                    type: integer
                  growsOnRestart:
                    description: >-
                      Whether all that is left of an expansion is done when the volume is next
                      mounted.
                    type: boolean
                  handedBack:
                    description: Whether it runs from the manifest that a release has left for kubeadm.
                    type: boolean
                  kubeadmLacks:
                    description: What an adopted member's node lacks for kubeadm to take it back.
                    type: string
                  loss:
                    description: Proof that the member cannot start on its data again.
                    properties:
                      detail:
                        description: What was found, for people.
                        type: string
                      kind:
                        description: The kind of proof.
                        enum:
                        - DataMissing
                        - DataCorrupt
                        - DataForeign
                        - DataCopied
                        - SourceUnusable
                        - VolumeDeleted
                        - NodeDeleted
                        - MemoryLost
                        type: string
                    required:
                    - detail
                    - kind
                    type: object
                  node:
                    description: The node that the member runs on, or last ran on.
                    type: string
                  nodeDown:
                    description: Whether the Pod's node is not ready. Not set for a static pod.
                    type: boolean
                  orderSerial:
                    description: The serial of the order that this report follows.
                    format: int64
                    minimum: 0.0
                    type: integer
                  ownArgs:
                    description: >-
                      The flags in kubeadm's manifest that are not Quorate's to set. Unset on a node
                      that had none.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 64
                    type: array
                  pod:
                    description: How far the member's Pod has come.
                    enum:
                    - Absent
                    - Unscheduled
                    - Starting
                    - Running
                    - Terminating
                    type: string
                  podIP:
                    description: The address of the Pod.
                    type: string
                  podUID:
                    description: >-
                      The UID of the Pod. For a static pod, a random name that the agent keeps
                      outside the data folder.
                    type: string
                  problem:
                    description: Why the order cannot be carried out.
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
                  pvcName:
                    default: ""
                    description: >-
                      The volume claim that holds the data. Empty with Memory storage, and while
                      there is none.
                    type: string
                  ready:
                    description: Whether the Pod is ready.
                    type: boolean
                  released:
                    description: "Whether an order to delete the data or set it aside has been carried out. After a release: whether Quorate's files are gone from the node."
                    type: boolean
                  restarts:
                    description: How often the Pod's etcd container has restarted.
                    format: int64
                    minimum: 0.0
                    type: integer
                  revision:
                    description: The revision of the configuration that the Pod runs.
                    type: string
                  role:
                    description: The role in the Pod's label.
                    enum:
                    - voter
                    - learner
                    type: string
                  size:
                    description: The size that the claim asks for.
                    maxLength: 32
                    type: string
                  storageClassName:
                    description: The StorageClass of that claim.
                    type: string
                  unguarded:
                    description: >-
                      Whether it runs from kubeadm's manifest, with no launcher. It then has no
                      revision.
                    type: boolean
                  zone:
                    description: The zone of that node.
                    type: string
                required:
                - orderSerial
                - pod
                type: object
                x-kubernetes-map-type: atomic
              selector:
                description: Selects the member's Pod, for the scale subresource.
                type: string
            type: object
        required:
        - spec
        title: EtcdMember
        type: object
    selectableFields:
    - jsonPath: .spec.cluster
    - jsonPath: .spec.node
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
