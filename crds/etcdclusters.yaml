# Made by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: etcdclusters.etcd.quorate.dev
spec:
  group: etcd.quorate.dev
  names:
    categories:
    - quorate
    kind: EtcdCluster
    plural: etcdclusters
    shortNames:
    - etcd
    - etcdc
    singular: etcdcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.readyReplicas
      name: Healthy
      type: integer
    - jsonPath: .status.replicas
      name: Voters
      type: integer
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="BackupReady")].reason
      name: Backups
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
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
        description: An etcd cluster that Quorate runs, heals and resizes.
        properties:
          spec:
            description: The cluster that is wanted. `replicas` and `version` are enough.
            properties:
              access:
                description: Who may have an EtcdUser.
                properties:
                  administrators:
                    description: >-
                      The common names of certificates that you have signed yourself, and that keep
                      all rights. Setting this, if only to [], turns etcd's auth on. With
                      tls.caSecretName, the first EtcdUser waits for that.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: "names under quorate/ are those of EtcdUsers: use another common name"
                        rule: "!self.startsWith('quorate/')"
                    maxItems: 64
                    type: array
                  namespaceSelector:
                    description: >-
                      The other namespaces whose EtcdUsers are honoured, each under /NAMESPACE/.
                      Empty, it selects all. Unset, it selects none.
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
                          x-kubernetes-validations:
                          - message: use the operator In or NotIn with values, or Exists or DoesNotExist without
                            rule: "has(self.values) && self.values.size() > 0 ? self.operator in ['In', 'NotIn'] : self.operator in ['Exists', 'DoesNotExist']"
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
                type: object
              backup:
                description: Snapshots and the log of changes.
                properties:
                  continuous:
                    default:
                      enabled: true
                      interval: 5s
                    description: >-
                      The log of changes, from which any moment can be restored. It reaches back to
                      the oldest scheduled snapshot.
                    properties:
                      enabled:
                        default: true
                        description: Whether to keep the log.
                        type: boolean
                      interval:
                        anyOf:
                        - enum:
                          - a time with its unit, such as 90s, 1h30m or 30d
                        - maximum: 0
                          minimum: 1
                        default: 5s
                        description: How often the changes go to the store, from 1s to 1h.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: >-
                            must be a time of at least 1s, in whole days, hours, minutes and seconds, such
                            as 1h30m or 30d
                          rule: >-
                            self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                            duration(self.replace('d', 'h')) >= duration('1s')
                        - message: interval must be at most 1h
                          rule: "!self.contains('d') && duration(self) <= duration('1h')"
                    type: object
                  encryption:
                    description: Encrypts snapshots and the log with age.
                    properties:
                      identitySecretName:
                        description: >-
                          A Secret with a private key in `identity`. Only healing.recoverWhenLost and
                          verify need it here, since a request can name its own.
                        maxLength: 253
                        minLength: 1
                        type: string
                      recipients:
                        description: >-
                          Public keys, as `age-keygen` prints them. The private key of any one opens a
                          file.
                        items:
                          maxLength: 2048
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              each recipient must be a public key that begins with age1, as `age-keygen -y`
                              prints it. A private key belongs in a Secret
                            rule: self.matches('^[[:space:]]*age1(pq1)?[02-9ac-hj-np-z]{58,}[[:space:]]*$')
                        maxItems: 16
                        minItems: 1
                        type: array
                    required:
                    - recipients
                    type: object
                  retention:
                    default:
                      count: 30
                    description: >-
                      Which of this cluster's scheduled snapshots stay in the store. The newest
                      always does, and so does any that was asked for.
                    properties:
                      age:
                        anyOf:
                        - enum:
                          - a time with its unit, such as 90s, 1h30m or 30d
                        - maximum: 0
                          minimum: 1
                        description: How long to keep one. A time in which no snapshots were taken does not count.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: >-
                            must be a time of at least 1m, in whole days, hours, minutes and seconds, such
                            as 1h30m or 30d
                          rule: >-
                            self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                            duration(self.replace('d', 'h')) >= duration('1m')
                      count:
                        default: 30
                        description: How many to keep at most.
                        format: int64
                        maximum: 1000.0
                        minimum: 1.0
                        type: integer
                    type: object
                  schedule:
                    description: >-
                      When to take a snapshot, in UTC and as for a CronJob, such as "0 */6 * * *".
                      Unset, it is "@every 24h".
                    maxLength: 128
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        schedule must be five cron fields in UTC (minute, hour, day of month, month and
                        day of week), or a word such as @daily or @every 6h
                      rule: >-
                        self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every ([0-9]+([.][0-9]+)?(h|m|s|ms))+)$')
                    - message: >-
                        the schedule's minute must be 0 to 59, or *, a list, a range or a step such as
                        */2
                      rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){0}[+]?,*((([*?]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                    - message: the schedule's hour must be 0 to 23, or *, a list, a range or a step such as */2
                      rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){1}[+]?,*((([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                    - message: >-
                        the schedule's day of month must be 1 to 31, or *, a list, a range or a step
                        such as */2
                      rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){2}[+]?,*((([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|LW?|0*([1-9]|[12][0-9]|3[01])W),+)*(([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|LW?|0*([1-9]|[12][0-9]|3[01])W),*([[:space:]]+|$)')"
                    - message: >-
                        the schedule's month must be 1 to 12, or JAN to DEC, or *, a list, a range or a
                        step such as */2
                      rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){3}[+]?,*((([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                    - message: >-
                        the schedule's day of week must be 0 to 6, or SUN to SAT, or *, a list, a range
                        or a step such as */2
                      rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){4}[+]?,*((([*?]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(L|#[1-5L])),+)*(([*?]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(L|#[1-5L])),*([[:space:]]+|$)')"
                    - message: "a range in the schedule must rise: write 22-2 as 22-23,0-2"
                      rule: "!self.matches('(?i)(^|[^0-9])0*(1-0*[0-0]|2-0*[0-1]|3-0*[0-2]|4-0*[0-3]|5-0*[0-4]|6-0*[0-5]|7-0*[0-6]|8-0*[0-7]|9-0*[0-8]|11-0*1[0-0]|12-0*1[0-1]|13-0*1[0-2]|14-0*1[0-3]|15-0*1[0-4]|16-0*1[0-5]|17-0*1[0-6]|18-0*1[0-7]|19-0*1[0-8]|1[0-9]-0*[0-0]?[0-9]|21-0*2[0-0]|22-0*2[0-1]|23-0*2[0-2]|24-0*2[0-3]|25-0*2[0-4]|26-0*2[0-5]|27-0*2[0-6]|28-0*2[0-7]|29-0*2[0-8]|2[0-9]-0*[0-1]?[0-9]|31-0*3[0-0]|32-0*3[0-1]|33-0*3[0-2]|34-0*3[0-3]|35-0*3[0-4]|36-0*3[0-5]|37-0*3[0-6]|38-0*3[0-7]|39-0*3[0-8]|3[0-9]-0*[0-2]?[0-9]|41-0*4[0-0]|42-0*4[0-1]|43-0*4[0-2]|44-0*4[0-3]|45-0*4[0-4]|46-0*4[0-5]|47-0*4[0-6]|48-0*4[0-7]|49-0*4[0-8]|4[0-9]-0*[0-3]?[0-9]|51-0*5[0-0]|52-0*5[0-1]|53-0*5[0-2]|54-0*5[0-3]|55-0*5[0-4]|56-0*5[0-5]|57-0*5[0-6]|58-0*5[0-7]|59-0*5[0-8]|5[0-9]-0*[0-4]?[0-9]|feb-(jan)|mar-(jan|feb)|apr-(jan|feb|mar)|may-(jan|feb|mar|apr)|jun-(jan|feb|mar|apr|may)|jul-(jan|feb|mar|apr|may|jun)|aug-(jan|feb|mar|apr|may|jun|jul)|sep-(jan|feb|mar|apr|may|jun|jul|aug)|oct-(jan|feb|mar|apr|may|jun|jul|aug|sep)|nov-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct)|dec-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov)|tue-(mon)|wed-(mon|tue)|thu-(mon|tue|wed)|fri-(mon|tue|wed|thu)|sat-(mon|tue|wed|thu|fri))([^0-9]|$)')"
                    - message: the schedule's day of month is in none of its months
                      rule: "!self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){2}((3[01])(,(3[01]))*[[:space:]]+(0*2|feb)(,(0*2|feb))*|(31)(,(31))*[[:space:]]+(0*[2469]|11|feb|apr|jun|sep|nov)(,(0*[2469]|11|feb|apr|jun|sep|nov))*)[[:space:]]+[*?][[:space:]]*$')"
                  store:
                    description: >-
                      Where snapshots and the log of changes go. A snapshot is also taken before each
                      change of minor version.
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
                    x-kubernetes-validations:
                    - message: "serviceAccountName is the name of one of Quorate's controllers, which lend their identity to no one: use an account of another name"
                      rule: "!has(self.serviceAccountName) || !(self.serviceAccountName in ['cluster-membership', 'member-pods', 'cert-signer', 'endpoint-publisher', 'pdb-manager', 'snapshot-manager', 'user-manager', 'static-pod-agent'])"
                    - message: "only a bucket takes a cloud's identity: remove serviceAccountName"
                      rule: "!has(self.serviceAccountName) || self.url.matches('^(s3|gs|az):')"
                    - message: "virtualHost is only for s3://: remove it"
                      rule: "!self.?virtualHost.orValue(false) || self.url.startsWith('s3:')"
                    - message: >-
                        url must be s3://bucket/path, gs://bucket/path, az://container/path,
                        pvc://claim/path or node://node/path, with letters, digits and -_=. in the path
                      rule: >-
                        self.url.matches('^(s3|gs|az|pvc|node)://[a-z0-9][-a-z0-9._]*(/[-A-Za-z0-9_=][-A-Za-z0-9._=]*)*/?$') && !self.url.matches('^node://[^/]*/?$')
                    - message: "a bucket needs credentials: set secretName, or serviceAccountName for a cloud's identity"
                      rule: "!self.url.matches('^(s3|gs|az):') || has(self.secretName) || has(self.serviceAccountName)"
                    - message: endpoint must be an http or https URL, with no password in it
                      rule: "!has(self.endpoint) || self.endpoint.matches('^https?://[^@ ]+$')"
                    - message: region must be a name such as eu-west-1
                      rule: "!has(self.region) || self.region.matches('^[-a-z0-9]+$')"
                  verify:
                    description: >-
                      Restores the newest backup on the side from time to time, to show that it can
                      be.
                    properties:
                      schedule:
                        description: When, in UTC and as for a CronJob.
                        maxLength: 128
                        type: string
                        x-kubernetes-validations:
                        - message: >-
                            schedule must be five cron fields in UTC (minute, hour, day of month, month and
                            day of week), or a word such as @daily or @every 6h
                          rule: >-
                            self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every ([0-9]+([.][0-9]+)?(h|m|s|ms))+)$')
                        - message: >-
                            the schedule's minute must be 0 to 59, or *, a list, a range or a step such as
                            */2
                          rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){0}[+]?,*((([*?]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*[1-5]?[0-9])(-(0*[1-5]?[0-9]))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                        - message: the schedule's hour must be 0 to 23, or *, a list, a range or a step such as */2
                          rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){1}[+]?,*((([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*(1?[0-9]|2[0-3]))(-(0*(1?[0-9]|2[0-3])))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                        - message: >-
                            the schedule's day of month must be 1 to 31, or *, a list, a range or a step
                            such as */2
                          rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){2}[+]?,*((([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|LW?|0*([1-9]|[12][0-9]|3[01])W),+)*(([*?]|(0*([1-9]|[12][0-9]|3[01]))(-(0*([1-9]|[12][0-9]|3[01])))?)(/0*[1-9][0-9]*)?|LW?|0*([1-9]|[12][0-9]|3[01])W),*([[:space:]]+|$)')"
                        - message: >-
                            the schedule's month must be 1 to 12, or JAN to DEC, or *, a list, a range or a
                            step such as */2
                          rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){3}[+]?,*((([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?),+)*(([*?]|(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0*([1-9]|1[0-2])|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/0*[1-9][0-9]*)?),*([[:space:]]+|$)')"
                        - message: >-
                            the schedule's day of week must be 0 to 6, or SUN to SAT, or *, a list, a range
                            or a step such as */2
                          rule: "!self.matches('^[[:space:]]*[^@=[:space:]]+([[:space:]]+[^[:space:]]+){4}[[:space:]]*$') || self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){4}[+]?,*((([*?]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(L|#[1-5L])),+)*(([*?]|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?)(/0*[1-9][0-9]*)?|(0*[0-7]|sun|mon|tue|wed|thu|fri|sat)(-(0*[0-7]|sun|mon|tue|wed|thu|fri|sat))?(L|#[1-5L])),*([[:space:]]+|$)')"
                        - message: "a range in the schedule must rise: write 22-2 as 22-23,0-2"
                          rule: "!self.matches('(?i)(^|[^0-9])0*(1-0*[0-0]|2-0*[0-1]|3-0*[0-2]|4-0*[0-3]|5-0*[0-4]|6-0*[0-5]|7-0*[0-6]|8-0*[0-7]|9-0*[0-8]|11-0*1[0-0]|12-0*1[0-1]|13-0*1[0-2]|14-0*1[0-3]|15-0*1[0-4]|16-0*1[0-5]|17-0*1[0-6]|18-0*1[0-7]|19-0*1[0-8]|1[0-9]-0*[0-0]?[0-9]|21-0*2[0-0]|22-0*2[0-1]|23-0*2[0-2]|24-0*2[0-3]|25-0*2[0-4]|26-0*2[0-5]|27-0*2[0-6]|28-0*2[0-7]|29-0*2[0-8]|2[0-9]-0*[0-1]?[0-9]|31-0*3[0-0]|32-0*3[0-1]|33-0*3[0-2]|34-0*3[0-3]|35-0*3[0-4]|36-0*3[0-5]|37-0*3[0-6]|38-0*3[0-7]|39-0*3[0-8]|3[0-9]-0*[0-2]?[0-9]|41-0*4[0-0]|42-0*4[0-1]|43-0*4[0-2]|44-0*4[0-3]|45-0*4[0-4]|46-0*4[0-5]|47-0*4[0-6]|48-0*4[0-7]|49-0*4[0-8]|4[0-9]-0*[0-3]?[0-9]|51-0*5[0-0]|52-0*5[0-1]|53-0*5[0-2]|54-0*5[0-3]|55-0*5[0-4]|56-0*5[0-5]|57-0*5[0-6]|58-0*5[0-7]|59-0*5[0-8]|5[0-9]-0*[0-4]?[0-9]|feb-(jan)|mar-(jan|feb)|apr-(jan|feb|mar)|may-(jan|feb|mar|apr)|jun-(jan|feb|mar|apr|may)|jul-(jan|feb|mar|apr|may|jun)|aug-(jan|feb|mar|apr|may|jun|jul)|sep-(jan|feb|mar|apr|may|jun|jul|aug)|oct-(jan|feb|mar|apr|may|jun|jul|aug|sep)|nov-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct)|dec-(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov)|tue-(mon)|wed-(mon|tue)|thu-(mon|tue|wed)|fri-(mon|tue|wed|thu)|sat-(mon|tue|wed|thu|fri))([^0-9]|$)')"
                        - message: the schedule's day of month is in none of its months
                          rule: "!self.matches('(?i)^[[:space:]]*([^[:space:]]+[[:space:]]+){2}((3[01])(,(3[01]))*[[:space:]]+(0*2|feb)(,(0*2|feb))*|(31)(,(31))*[[:space:]]+(0*[2469]|11|feb|apr|jun|sep|nov)(,(0*[2469]|11|feb|apr|jun|sep|nov))*)[[:space:]]+[*?][[:space:]]*$')"
                    required:
                    - schedule
                    type: object
                required:
                - store
                type: object
                x-kubernetes-validations:
                - message: "verify has to open the files: set encryption.identitySecretName"
                  rule: "!has(self.verify) || !has(self.encryption) || has(self.encryption.identitySecretName)"
              bootstrap:
                description: How the cluster begins. Empty, it is a new one.
                properties:
                  adopt:
                    description: >-
                      Take over the etcd that kubeadm runs on the selected nodes, in place. It needs
                      staticPods, and kubeadm's etcd CA in tls.caSecretName.
                    properties:
                      image:
                        description: >-
                          kubeadm's image, which the nodes have already. It is used while its tag names
                          `version`, unless spec.image is set.
                        maxLength: 512
                        minLength: 1
                        type: string
                      release:
                        description: >-
                          Give the etcd back to kubeadm, one node at a time. It can be withdrawn until
                          status.released is set. Then delete the EtcdCluster and the Secret in
                          tls.caSecretName.
                        type: boolean
                    type: object
                  join:
                    description: >-
                      Add the members to a running etcd, and later remove its old ones. It needs a CA
                      that this etcd trusts in tls.caSecretName.
                    properties:
                      complete:
                        default: false
                        description: >-
                          Remove the old members, once the new ones are healthy and published. Until then
                          nothing touches them.
                        type: boolean
                      endpoints:
                        description: Client URLs of the running etcd, such as https://10.0.0.5:2379. One is enough.
                        items:
                          maxLength: 280
                          type: string
                          x-kubernetes-validations:
                          - message: write each endpoint as https://host:port. An etcd without TLS cannot be joined
                            rule: self.matches('^https://([-.a-zA-Z0-9]+|\\[[:a-fA-F0-9]+\\]):[0-9]{1,5}/?$')
                        maxItems: 9
                        minItems: 1
                        type: array
                    required:
                    - endpoints
                    type: object
                  restore:
                    description: >-
                      Begin from a snapshot. It is read once, and has no effect after the cluster has
                      served.
                    properties:
                      at:
                        description: A time, such as 2027-01-05T10:15:00Z. What changed after it is left out.
                        format: date-time
                        type: string
                      file:
                        description: "A file in that store: one of Quorate's, what `etcdctl snapshot save` made, or a copy of member/snap/db. It may be packed with zstd, gzip or zip. It may also be the folder of a log, if several clusters have one there. Unset, the last moment that Quorate stored."
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: "file must be a name with no folder: put the folder in store.url"
                          rule: self.matches('^[^/.][^/]*$')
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
                        description: An EtcdSnapshot in the cluster's namespace.
                        maxLength: 253
                        type: string
                      store:
                        description: A store, in place of an EtcdSnapshot.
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
                        x-kubernetes-validations:
                        - message: "serviceAccountName is the name of one of Quorate's controllers, which lend their identity to no one: use an account of another name"
                          rule: "!has(self.serviceAccountName) || !(self.serviceAccountName in ['cluster-membership', 'member-pods', 'cert-signer', 'endpoint-publisher', 'pdb-manager', 'snapshot-manager', 'user-manager', 'static-pod-agent'])"
                        - message: "only a bucket takes a cloud's identity: remove serviceAccountName"
                          rule: "!has(self.serviceAccountName) || self.url.matches('^(s3|gs|az):')"
                        - message: "virtualHost is only for s3://: remove it"
                          rule: "!self.?virtualHost.orValue(false) || self.url.startsWith('s3:')"
                        - message: >-
                            url must be s3://bucket/path, gs://bucket/path, az://container/path,
                            pvc://claim/path or node://node/path, with letters, digits and -_=. in the path
                          rule: >-
                            self.url.matches('^(s3|gs|az|pvc|node)://[a-z0-9][-a-z0-9._]*(/[-A-Za-z0-9_=][-A-Za-z0-9._=]*)*/?$') && !self.url.matches('^node://[^/]*/?$')
                        - message: "a bucket needs credentials: set secretName, or serviceAccountName for a cloud's identity"
                          rule: "!self.url.matches('^(s3|gs|az):') || has(self.secretName) || has(self.serviceAccountName)"
                        - message: endpoint must be an http or https URL, with no password in it
                          rule: "!has(self.endpoint) || self.endpoint.matches('^https?://[^@ ]+$')"
                        - message: region must be a name such as eu-west-1
                          rule: "!has(self.region) || self.region.matches('^[-a-z0-9]+$')"
                    type: object
                    x-kubernetes-validations:
                    - message: give at or revision, not both
                      rule: "!(has(self.at) && has(self.revision))"
                    - message: "a snapshot has only one moment: for at or revision, name the store and no snapshot"
                      rule: "!(has(self.at) || has(self.revision)) || (has(self.store) && self.?file.orValue('.log').endsWith('.log'))"
                    - message: name a snapshot, or else a store and perhaps a file in it
                      rule: "has(self.snapshot) ? !has(self.store) && !has(self.file) : has(self.store)"
                type: object
                x-kubernetes-validations:
                - message: use adopt or join, not both
                  rule: "!(has(self.adopt) && has(self.join))"
                - message: use one of adopt, join and restore
                  rule: "!has(self.restore) || !(has(self.adopt) || has(self.join))"
              budget:
                default:
                  enabled: true
                description: The PodDisruptionBudget that keeps drains from costing quorum.
                properties:
                  enabled:
                    default: true
                    description: "Turn this off to use a budget of your own: a Pod under two budgets cannot be evicted."
                    type: boolean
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
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: retention cannot be negative
                          rule: type(self) != int || self >= 0
                    required:
                    - mode
                    - retention
                    type: object
                    x-kubernetes-validations:
                    - message: >-
                        retention must be a time such as 1h for mode Periodic, or a number such as
                        10000 for mode Revision
                      rule: "type(self.retention) == int ? self.mode == 'Revision' : self.retention.matches(self.mode == 'Periodic' ? '^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$' : '^[0-9]{1,18}$')"
                  extraArgs:
                    description: >-
                      More flags for etcd, each as --name or --name=value. Flags for identity,
                      addresses, certificates and membership are Quorate's own.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: write each flag as one item, --name or --name=value
                        rule: self.matches('^--[a-z][-a-z0-9]*(=|$)')
                      - message: "Quorate owns this flag, as it does all that set identity, addresses, certificates and membership: remove it"
                        rule: "!self.matches('^--(experimental-)?(name|data-dir|wal-dir|config-file|force-new-cluster.*|initial-cluster.*|initial-advertise-peer-urls|advertise-client-urls|listen-.*|discovery.*|proxy.*|strict-reconfig-check|max-learners|cert-file|key-file|client-key-file|trusted-ca-file|client-cert-.*|auto-tls|peer-.*|version|help)(=|$)')"
                      - message: "Quorate owns this flag: set etcd.quota or etcd.autoCompaction in its place"
                        rule: "!self.matches('^--(quota-backend-bytes|auto-compaction-(mode|retention))(=|$)')"
                    maxItems: 64
                    type: array
                  quota:
                    description: >-
                      The database size at which etcd refuses writes. Unset, it is 30% of
                      storage.size, at most 2Gi, and small enough to leave room for the log and for a defragment's
                      second copy. Static pods then have etcd's own default. A quota that the data
                      does not fit into is not rolled out.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size of at least 1Mi, such as 512Mi or 2Gi
                      rule: "(type(self) == int || self.matches('^([0-9]{1,6}([.][0-9]{1,6})?([KMGT]i|[kMGT])|[0-9]{1,18})$')) && !(type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Mi'))"
                type: object
              healing:
                default:
                  consistencyInterval: 5m
                  grace: 5m
                  joinDeadline: 10m
                description: How long Quorate waits before it acts on a fault that it cannot prove.
                properties:
                  consistencyInterval:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 5m
                    description: >-
                      How often the voters' data is compared. It is also compared whenever a voter
                      joins or returns. Over 16Mi, this is the rest between two sweeps, and a sweep reads
                      up to 80Mi in this time.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 5s, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('5s')
                  grace:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 5m
                    description: >-
                      How long a voter may be silent before it is replaced. While its Pod runs, it
                      gets 5 min more for each Gi of its database. Proof that its data is lost acts at
                      once.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 5s, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('5s')
                  joinDeadline:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 10m
                    description: >-
                      How long a new member or a restore may go without progress before it is removed
                      and tried afresh. While its Pod runs, it gets 5 min more for each Gi of data.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 10s, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('10s')
                  recoverWhenLost:
                    description: >-
                      Rebuild unasked once the data of too many voters is proven gone for a quorum
                      ever to return. Writes may be lost.
                    type: boolean
                type: object
              image:
                description: >-
                  An image to use in place of gcr.io/etcd-development/etcd. It must hold
                  `version`, with etcd on its PATH. While the two differ, the members stay as they are.
                type: string
                x-kubernetes-validations:
                - message: "image must be an image reference with no spaces: remove it to use the official image"
                  rule: self.matches('^[^[:space:]]+$')
              maintenance:
                default:
                  compactWhenFull: true
                  defragment:
                    enabled: true
                    freePercent: 45
                    minSize: 100Mi
                description: How the database is kept within its quota.
                properties:
                  compactWhenFull:
                    default: true
                    description: >-
                      Lets Quorate drop old history before it fills the quota, and all of it if the
                      database is full nonetheless. Watchers that lag must then list again. Off, writes
                      stop when the quota is reached.
                    type: boolean
                  defragment:
                    default:
                      enabled: true
                      freePercent: 45
                      minSize: 100Mi
                    description: When a member's database is rewritten to give back its free space.
                    properties:
                      enabled:
                        default: true
                        description: >-
                          Off, a member is defragmented only on request, even when the database has
                          reached its quota.
                        type: boolean
                      freePercent:
                        default: 45
                        description: How much of the database must be free space.
                        format: int64
                        maximum: 99.0
                        minimum: 1.0
                        type: integer
                      minSize:
                        default: 100Mi
                        description: How large the database must be.
                        maxLength: 32
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a size of at least 1Mi, such as 512Mi or 2Gi
                          rule: "(type(self) == int || self.matches('^([0-9]{1,6}([.][0-9]{1,6})?([KMGT]i|[kMGT])|[0-9]{1,18})$')) && !(type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('1Mi'))"
                      window:
                        description: >-
                          The time of day at which a member's turn may begin. A request or a full
                          database does not wait for it.
                        properties:
                          duration:
                            anyOf:
                            - enum:
                              - a time with its unit, such as 90s, 1h30m or 30d
                            - maximum: 0
                              minimum: 1
                            description: How long it stays open.
                            maxLength: 32
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: >-
                                must be a time of at least 1m, in whole days, hours, minutes and seconds, such
                                as 1h30m or 30d
                              rule: >-
                                self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                                duration(self.replace('d', 'h')) >= duration('1m')
                          start:
                            description: When it opens each day, in UTC, such as "02:30".
                            maxLength: 5
                            type: string
                            x-kubernetes-validations:
                            - message: start must be a time of day in UTC, such as 02:30
                              rule: self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')
                        required:
                        - duration
                        - start
                        type: object
                    type: object
                type: object
              mover:
                description: >-
                  Settings for the container that takes a snapshot to or from a store. A proxy
                  goes into its env, as HTTPS_PROXY. A change restarts no member that serves.
                properties:
                  env:
                    description: More environment variables.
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
                      x-kubernetes-validations:
                      - message: Quorate owns the variables that begin with QUORATE_
                        rule: "!self.name.startsWith('QUORATE_')"
                    maxItems: 64
                    type: array
                  resources:
                    description: Replaces its default resources.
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
                type: object
              networkPolicy:
                description: For a namespace that denies all traffic by default.
                properties:
                  clients:
                    description: >-
                      Who may reach the client port and the metrics port. Unset, every Pod in the
                      namespace.
                    items:
                      description: >-
                        NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain
                        combinations of fields are allowed
                      properties:
                        ipBlock:
                          description: >-
                            ipBlock defines policy on a particular IPBlock. If this field is set then
                            neither of the other fields can be.
                          properties:
                            cidr:
                              description: >-
                                cidr is a string representing the IPBlock Valid examples are "192.168.1.0/24"
                                or "2001:db8::/64"
                              type: string
                            except:
                              description: >-
                                except is a slice of CIDRs that should not be included within an IPBlock Valid
                                examples are "192.168.1.0/24" or "2001:db8::/64" Except values will be rejected
                                if they are outside the cidr range
                              items:
                                type: string
                              type: array
                          required:
                          - cidr
                          type: object
                        namespaceSelector:
                          description: |-
                            namespaceSelector selects namespaces using cluster-scoped labels. This field follows standard label selector semantics; if present but empty, it selects all namespaces.

                            If podSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the namespaces selected by namespaceSelector. Otherwise it selects all pods in the namespaces selected by namespaceSelector.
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
                        podSelector:
                          description: |-
                            podSelector is a label selector which selects pods. This field follows standard label selector semantics; if present but empty, it selects all pods.

                            If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects the pods matching podSelector in the Namespaces selected by NamespaceSelector. Otherwise it selects the pods matching podSelector in the policy's own namespace.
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
                      type: object
                    type: array
                  enabled:
                    default: false
                    description: >-
                      Make the NetworkPolicies that the cluster needs where all traffic is denied by
                      default.
                    type: boolean
                type: object
              objectMetadata:
                description: Labels and annotations for the claims, Services and Secrets that Quorate makes.
                properties:
                  claims:
                    description: For the members' volume claims.
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          type: string
                        description: More annotations.
                        maxProperties: 32
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                        description: More labels.
                        maxProperties: 32
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: "Quorate owns the keys under quorate.dev/, and app.kubernetes.io's name, instance and managed-by: use another"
                      rule: >-
                        (!has(self.labels) || self.labels.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)'))) && (!has(self.annotations) ||
                        self.annotations.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)')))
                    - message: each key must be a name such as team or example.com/team
                      rule: >-
                        (!has(self.labels) || self.labels.all(key, key.indexOf('/') <= 253 &&
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))) && (!has(self.annotations) || self.annotations.all(key, key.indexOf('/') <= 253 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))
                    - message: a label's value has only letters and digits, with -_. between them
                      rule: "!has(self.labels) || self.labels.all(key, self.labels[key].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))"
                  secrets:
                    description: For the Secrets of certificates and CAs.
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          type: string
                        description: More annotations.
                        maxProperties: 32
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                        description: More labels.
                        maxProperties: 32
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: "Quorate owns the keys under quorate.dev/, and app.kubernetes.io's name, instance and managed-by: use another"
                      rule: >-
                        (!has(self.labels) || self.labels.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)'))) && (!has(self.annotations) ||
                        self.annotations.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)')))
                    - message: each key must be a name such as team or example.com/team
                      rule: >-
                        (!has(self.labels) || self.labels.all(key, key.indexOf('/') <= 253 &&
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))) && (!has(self.annotations) || self.annotations.all(key, key.indexOf('/') <= 253 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))
                    - message: a label's value has only letters and digits, with -_. between them
                      rule: "!has(self.labels) || self.labels.all(key, self.labels[key].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))"
                  services:
                    description: For the client Service and the members' own.
                    properties:
                      annotations:
                        additionalProperties:
                          maxLength: 4096
                          type: string
                        description: More annotations.
                        maxProperties: 32
                        type: object
                      labels:
                        additionalProperties:
                          maxLength: 63
                          type: string
                        description: More labels.
                        maxProperties: 32
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: "Quorate owns the keys under quorate.dev/, and app.kubernetes.io's name, instance and managed-by: use another"
                      rule: >-
                        (!has(self.labels) || self.labels.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)'))) && (!has(self.annotations) ||
                        self.annotations.all(key,
                        !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)')))
                    - message: each key must be a name such as team or example.com/team
                      rule: >-
                        (!has(self.labels) || self.labels.all(key, key.indexOf('/') <= 253 &&
                        key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))) && (!has(self.annotations) || self.annotations.all(key, key.indexOf('/') <= 253 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))
                    - message: a label's value has only letters and digits, with -_. between them
                      rule: "!has(self.labels) || self.labels.all(key, self.labels[key].matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))"
                type: object
              paused:
                default: false
                description: >-
                  Observe, report and renew certificates, but change nothing else. Even a deleted
                  Pod is not made again.
                type: boolean
              placement:
                default:
                  rebalance: true
                description: How the voters are kept apart, and where the leader is.
                properties:
                  leaderZone:
                    description: The zone that should hold the leader, while it has a healthy voter.
                    maxLength: 63
                    minLength: 1
                    type: string
                  rebalance:
                    default: true
                    description: >-
                      Move a voter that shares a node or a zone, once a better place has been free
                      for healing.grace. Its replacement joins first.
                    type: boolean
                type: object
              podTemplate:
                description: Settings for each member's Pod.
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
                      x-kubernetes-validations:
                      - message: "Quorate owns the variables that begin with ETCD_ or QUORATE_: put etcd's flags in etcd.extraArgs"
                        rule: "!self.name.startsWith('ETCD_') && !self.name.startsWith('QUORATE_')"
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
                        x-kubernetes-validations:
                        - message: "labels under quorate.dev/ are Quorate's own: use another prefix"
                          rule: self.all(key, !key.startsWith('quorate.dev/'))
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
                x-kubernetes-validations:
                - message: "serviceAccountName is the name of one of Quorate's controllers, which lend their identity to no one: use an account of another name"
                  rule: "!has(self.serviceAccountName) || !(self.serviceAccountName in ['cluster-membership', 'member-pods', 'cert-signer', 'endpoint-publisher', 'pdb-manager', 'snapshot-manager', 'user-manager', 'static-pod-agent'])"
              replicas:
                description: >-
                  The number of voters, from 0 to 9. An even number survives no more failures
                  than the odd number below it. 0 stops the cluster and keeps its data.
                format: int32
                type: integer
                x-kubernetes-validations:
                - message: "replicas must be from 0 to 9: use 3 or 5 for a cluster that survives failures"
                  rule: self >= 0 && self <= 9
              requests:
                description: >-
                  Things to do once. Each is done when its text changes, so use a time or a
                  ticket's number. Removing one does nothing.
                properties:
                  defragment:
                    description: Defragment the members, one at a time.
                    maxLength: 64
                    minLength: 1
                    type: string
                  moveLeader:
                    description: Move leadership once. It may move again at any time.
                    properties:
                      from:
                        description: The member that is to stop leading. If it does not lead, the request is met.
                        maxLength: 63
                        type: string
                      id:
                        description: The move is made when this text changes.
                        maxLength: 64
                        minLength: 1
                        type: string
                      to:
                        description: The voter that is to lead. Unset, Quorate chooses.
                        maxLength: 63
                        type: string
                    required:
                    - from
                    - id
                    type: object
                  recover:
                    description: Rebuild a cluster that has lost its quorum. Writes may be lost.
                    properties:
                      file:
                        description: >-
                          A file or a log's folder in backup.store to rebuild from, even if a member has
                          survived.
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - message: file must be a name in backup.store, with no folder
                          rule: self.matches('^[^/.][^/]*$')
                      identitySecretName:
                        description: A Secret with the age key in `identity`. Unset, that of backup.encryption.
                        maxLength: 253
                        minLength: 1
                        type: string
                      member:
                        description: The member to rebuild from. Unset, the one with the newest data.
                        maxLength: 63
                        type: string
                      nodesOff:
                        description: >-
                          Your word that these nodes are off or wiped. Their members cannot be stopped
                          from afar.
                        items:
                          maxLength: 253
                          type: string
                        maxItems: 32
                        type: array
                      outage:
                        description: >-
                          The value of status.outage. Each loss of the quorum has another, so a request
                          never applies twice.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - outage
                    type: object
                    x-kubernetes-validations:
                    - message: name a member or a file, not both
                      rule: "!has(self.member) || !has(self.file)"
                  restart:
                    description: Restart the members, one at a time.
                    maxLength: 64
                    minLength: 1
                    type: string
                  rewind:
                    description: >-
                      Take the live cluster, or the keys under one prefix, back to a moment or a
                      snapshot.
                    properties:
                      at:
                        description: A time, such as 2027-01-05T10:15:00Z. What changed after it is left out.
                        format: date-time
                        type: string
                      dryRun:
                        description: Only see that it can be done, and with a prefix count what would change.
                        type: boolean
                      identitySecretName:
                        description: A Secret with the age key in `identity`. Unset, that of backup.encryption.
                        maxLength: 253
                        minLength: 1
                        type: string
                      prefix:
                        description: >-
                          Put back only the keys that begin with this, by ordinary writes. Unset, the
                          whole cluster is stopped and rebuilt.
                        maxLength: 1024
                        minLength: 1
                        type: string
                      revision:
                        description: A revision of etcd's, in place of a time.
                        format: int64
                        minimum: 1.0
                        type: integer
                      snapshot:
                        description: An EtcdSnapshot of this cluster, in place of a moment in the log.
                        maxLength: 253
                        minLength: 1
                        type: string
                      ticket:
                        description: >-
                          The value of status.backup.ticket. Each rewind uses one up, so a request never
                          applies twice.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - ticket
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - message: give one of at, revision and snapshot
                      rule: "[has(self.at), has(self.revision), has(self.snapshot)].exists_one(given, given)"
                    - message: "a request to rewind cannot change: make another, with the value of status.backup.ticket"
                      rule: self.ticket != oldSelf.ticket || self == oldSelf
                  rotateCA:
                    description: Rotate Quorate's own CA. With tls.caSecretName, read that Secret again at once.
                    maxLength: 64
                    minLength: 1
                    type: string
                  verify:
                    description: Restore the newest backup on the side, and check it against etcd.
                    properties:
                      id:
                        description: The backup is verified when this text changes.
                        maxLength: 64
                        minLength: 1
                        type: string
                      identitySecretName:
                        description: A Secret with the age key in `identity`. Unset, that of backup.encryption.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - id
                    type: object
                type: object
              service:
                description: The client Service, for clients outside the Kubernetes cluster.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 4096
                      type: string
                    description: More annotations, as a cloud's balancer takes its settings.
                    maxProperties: 32
                    type: object
                  loadBalancerClass:
                    description: As in a Service. To change it, delete the Service too.
                    maxLength: 317
                    minLength: 1
                    type: string
                  loadBalancerSourceRanges:
                    description: The networks that the balancer lets in, in CIDR notation. Empty, it lets in all.
                    items:
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write each range in CIDR notation, such as 192.0.2.0/24
                        rule: isCIDR(self)
                    maxItems: 64
                    type: array
                  nodePort:
                    description: The port on each node. Unset, Kubernetes chooses one.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  trafficDistribution:
                    description: As in a Service, such as PreferClose.
                    maxLength: 63
                    minLength: 1
                    type: string
                  type:
                    default: ClusterIP
                    description: >-
                      With LoadBalancer, the server certificates follow the balancer's address. With
                      NodePort, put the name that clients dial into tls.extraSANs.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "Quorate owns the keys under quorate.dev/, and app.kubernetes.io's name, instance and managed-by: use another"
                  rule: >-
                    (!has(self.annotations) || self.annotations.all(key,
                    !key.matches('^(quorate[.]dev/|app[.]kubernetes[.]io/(name|instance|managed-by)$)')))
                - message: each key must be a name such as team or example.com/team
                  rule: >-
                    (!has(self.annotations) || self.annotations.all(key, key.indexOf('/') <= 253 &&
                    key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))
                - message: nodePort needs the type NodePort or LoadBalancer
                  rule: self.type != 'ClusterIP' || !has(self.nodePort)
                - message: loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer
                  rule: >-
                    self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) ||
                    has(self.loadBalancerSourceRanges))
              staticPods:
                description: >-
                  When present, the members are static pods on the selected nodes. It is honoured
                  only in quorate-system, and cannot be added or removed later.
                properties:
                  guard:
                    description: >-
                      Settings for the guard Pods, which stand in for the members in the disruption
                      budget.
                    properties:
                      env:
                        description: More environment variables.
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
                      resources:
                        description: Replaces its default resources.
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
                    type: object
                  manageAPIServers:
                    description: >-
                      Keep --etcd-servers, the CA and the client certificate current on each
                      kube-apiserver static pod that uses this cluster. They restart one at a time.
                    type: boolean
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: >-
                      Labels that a node must have. Use ones that a kubelet cannot give itself, such
                      as node-role.kubernetes.io/control-plane.
                    type: object
                    x-kubernetes-validations:
                    - message: "an empty nodeSelector would put the data on any node: name a label, such as node-role.kubernetes.io/control-plane"
                      rule: self.size() > 0
                  ports:
                    default:
                      client: 2379
                      metrics: 2381
                      peer: 2380
                    description: >-
                      The ports on each node. They cannot change. Clusters that share a node need
                      their own.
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
                    x-kubernetes-validations:
                    - message: "the ports are part of the members' identity and cannot change: make a new cluster with bootstrap.join"
                      rule: self == oldSelf
                    - message: give client, peer and metrics a port each
                      rule: >-
                        self.client != self.peer && self.peer != self.metrics && self.metrics !=
                        self.client
                  serviceAccountFiles:
                    description: >-
                      Keep the token and the CA of an unprivileged ServiceAccount in a folder on each
                      member's node, for other static pods.
                    type: boolean
                required:
                - nodeSelector
                type: object
              storage:
                default:
                  medium: Disk
                  size: 8Gi
                  whenDeleted: Retain
                description: Where each member keeps its data.
                properties:
                  medium:
                    default: Disk
                    description: >-
                      Disk gives each member a volume claim. Memory gives it a tmpfs, which is lost
                      with its Pod or when its node restarts. It cannot be changed.
                    enum:
                    - Disk
                    - Memory
                    type: string
                    x-kubernetes-validations:
                    - message: "storage.medium cannot change: make a new cluster and move the data to it"
                      rule: self == oldSelf
                  size:
                    description: >-
                      The size of each member's volume, at least 512Mi. It can grow but not shrink.
                      Unset, it is 8Gi on Disk and 1Gi in Memory.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size of at least 512Mi, such as 512Mi or 2Gi
                      rule: "(type(self) == int || self.matches('^([0-9]{1,6}([.][0-9]{1,6})?([KMGT]i|[kMGT])|[0-9]{1,18})$')) && !(type(self) == int ? quantity('0').add(int(self)) : quantity(self)).isLessThan(quantity('512Mi'))"
                  storageClassName:
                    description: >-
                      The StorageClass of each member's volume. Unset, the default class is used. A
                      change replaces the members one at a time.
                    type: string
                  whenDeleted:
                    default: Retain
                    description: What becomes of the volumes and the CA when the EtcdCluster is deleted.
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "a volume cannot shrink: keep storage.size at least as large as it was"
                  rule: "(has(self.size) && type(self.size) != int && !isQuantity(self.size)) || !(has(self.size) ? (type(self.size) == int ? quantity('0').add(int(self.size)) : quantity(self.size)) : self.medium == 'Memory' ? quantity('1Gi') : quantity('8Gi')).isLessThan((has(oldSelf.size) ? (type(oldSelf.size) == int ? quantity('0').add(int(oldSelf.size)) : quantity(oldSelf.size)) : oldSelf.medium == 'Memory' ? quantity('1Gi') : quantity('8Gi')))"
                - message: "Memory storage has no StorageClass: remove storageClassName, or use medium: Disk"
                  rule: self.medium != 'Memory' || !has(self.storageClassName)
              tls:
                default:
                  caLifetime: 87600h
                  caOverlap: 2160h
                  certificateLifetime: 8760h
                  metrics: false
                description: Certificates. The peer and client ports always use mutual TLS.
                properties:
                  caLifetime:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 87600h
                    description: >-
                      How long a CA that Quorate makes is valid. It is rotated after two thirds of
                      its life.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 1h, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('1h')
                  caOverlap:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 2160h
                    description: >-
                      How long clients have, in a rotation that was asked for, to load the client
                      Secret again before the old CA is dropped. It ends sooner if the old CA would
                      expire. A rotation that comes with a CA's age keeps the old one until it nearly
                      expires, unless this is lowered meanwhile.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 0s, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('0s')
                  caSecretName:
                    description: >-
                      A Secret in the cluster's namespace whose tls.crt and tls.key are the CA to
                      sign with. Unset, Quorate makes one CA for clients and one for peers. A change of
                      this name, or of the CA in the Secret, begins a rotation.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: caSecretName must be the name of a Secret in the cluster's own namespace
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  certificateLifetime:
                    anyOf:
                    - enum:
                      - a time with its unit, such as 90s, 1h30m or 30d
                    - maximum: 0
                      minimum: 1
                    default: 8760h
                    description: >-
                      How long a member's or a client's certificate is valid. It is renewed after two
                      thirds of that, or 100 s before its end if that is sooner.
                    maxLength: 32
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: >-
                        must be a time of at least 2m, in whole days, hours, minutes and seconds, such
                        as 1h30m or 30d
                      rule: >-
                        self.matches('^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$') &&
                        duration(self.replace('d', 'h')) >= duration('2m')
                  extraSANs:
                    description: More DNS names and IP addresses for the members' server certificates.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: each of extraSANs must be a DNS name or an IP address, with no scheme or port
                        rule: >-
                          isIP(self) ||
                          self.matches('^(?i)([*][.])?[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    maxItems: 64
                    type: array
                  metrics:
                    default: false
                    description: Serve metrics over TLS, with a certificate of their own, in place of plain HTTP.
                    type: boolean
                type: object
              version:
                anyOf:
                - enum:
                  - a full etcd release, such as 3.6.17
                - maximum: 0
                  minimum: 1
                description: "The etcd release, such as 3.6.17 or v3.6.17: 3.5.19 or later, 3.6 or 3.7."
                maxLength: 32
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: "unsupported version: use a full etcd release from 3.5.19 to 3.7.x, such as 3.6.17"
                  rule: >-
                    self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') && (int(self.split('.')[1])
                    > 5 || int(self.split('.')[2]) >= 19)
                - message: "etcd moves one minor version at a time: go to 3.6 first, and wait for Ready"
                  rule: "!self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') || int(self.split('.')[1]) - int(oldSelf.split('.')[1]) in [-1, 0, 1]"
                - message: go down to 3.5.32 or a later patch, from which there is a way back
                  rule: "!self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') || int(self.split('.')[1]) != 5 || int(oldSelf.split('.')[1]) <= 5 || int(self.split('.')[2]) >= 32"
                - message: "etcd leaves 3.5 safely only from 3.5.32: go to that or a later patch first, and wait for Ready"
                  rule: "!self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') || int(oldSelf.split('.')[1]) != 5 || int(self.split('.')[1]) <= 5 || int(oldSelf.split('.')[2]) >= 32"
                - message: go down to 3.6.11 or a later patch, from which there is a way back
                  rule: "!self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') || int(self.split('.')[1]) != 6 || int(oldSelf.split('.')[1]) <= 6 || int(self.split('.')[2]) >= 11"
                - message: "etcd leaves 3.6 safely only from 3.6.11: go to that or a later patch first, and wait for Ready"
                  rule: "!self.matches('^v?3[.][5-7][.](0|[1-9][0-9]{0,3})$') || int(oldSelf.split('.')[1]) != 6 || int(self.split('.')[1]) <= 6 || int(oldSelf.split('.')[2]) >= 11"
            required:
            - replicas
            - version
            type: object
            x-kubernetes-validations:
            - message: "replicas: 0 would erase a cluster with Memory storage: keep at least 1, or delete the cluster"
              rule: self.replicas != 0 || self.storage.medium != 'Memory'
            - message: "a volume holds the log and, in a defragment, two copies of the database: make storage.size at least twice etcd.quota plus 256Mi"
              rule: "has(self.staticPods) || !has(self.etcd) || !has(self.etcd.quota) || (has(self.etcd.quota) && type(self.etcd.quota) != int && !isQuantity(self.etcd.quota)) || (has(self.storage.size) && type(self.storage.size) != int && !isQuantity(self.storage.size)) || !(has(self.storage.size) ? (type(self.storage.size) == int ? quantity('0').add(int(self.storage.size)) : quantity(self.storage.size)) : self.storage.medium == 'Memory' ? quantity('1Gi') : quantity('8Gi')).isLessThan((type(self.etcd.quota) == int ? quantity('0').add(int(self.etcd.quota)) : quantity(self.etcd.quota)).add((type(self.etcd.quota) == int ? quantity('0').add(int(self.etcd.quota)) : quantity(self.etcd.quota))).add(quantity('256Mi')))"
            - message: "staticPods cannot be added or removed: make a new cluster with bootstrap.join"
              rule: has(self.staticPods) == has(oldSelf.staticPods)
            - message: "static pods may be what the API server runs on, so they cannot hibernate: keep at least 1"
              rule: "!has(self.staticPods) || (self.replicas > 0)"
            - message: "static pods keep their data on the node, also when the EtcdCluster is deleted: remove storage"
              rule: "!has(self.staticPods) || (self.storage.medium == 'Disk' && !has(self.storage.storageClassName) && self.storage.whenDeleted == 'Retain')"
            - message: "static pods serve metrics on the loopback address: remove tls.metrics"
              rule: "!has(self.staticPods) || (!self.tls.metrics)"
            - message: "a static pod is not scheduled and cannot name a Secret: remove podTemplate's affinity, nodeSelector, topologySpreadConstraints and imagePullSecrets"
              rule: "!has(self.staticPods) || (!has(self.podTemplate) || !(has(self.podTemplate.affinity) || has(self.podTemplate.nodeSelector) || has(self.podTemplate.topologySpreadConstraints) || has(self.podTemplate.imagePullSecrets)))"
            - message: "kubeadm's etcd runs as static pods: set staticPods.nodeSelector to adopt it"
              rule: "!(has(self.bootstrap) && has(self.bootstrap.adopt)) || has(self.staticPods)"
            - message: "the running etcd must trust the new certificates: put its CA in a Secret and set tls.caSecretName"
              rule: "!((has(self.bootstrap) && has(self.bootstrap.adopt)) || (has(self.bootstrap) && has(self.bootstrap.join))) || has(self.tls.caSecretName)"
            - message: "bootstrap says how a cluster began, so adopt and join cannot be added later, and adopt stays: make a new EtcdCluster"
              rule: >-
                (has(self.bootstrap) && has(self.bootstrap.adopt)) == (has(oldSelf.bootstrap)
                && has(oldSelf.bootstrap.adopt)) && (!(has(self.bootstrap) &&
                has(self.bootstrap.join)) || (has(oldSelf.bootstrap) && has(oldSelf.bootstrap.join)))
            - message: "a new EtcdCluster would adopt this etcd only to release it: after a release, take the manifest out of Git"
              optionalOldSelf: true
              rule: oldSelf.hasValue() || !self.?bootstrap.?adopt.?release.orValue(false)
            - message: "healing.recoverWhenLost has to open the backups unasked: set backup.encryption.identitySecretName"
              rule: "!self.healing.?recoverWhenLost.orValue(false) || !self.?backup.?encryption.hasValue() || has(self.backup.encryption.identitySecretName)"
            - message: "a folder on a node is only for static pods: use pvc:// or a bucket"
              rule: >-
                has(self.staticPods) || !((has(self.backup) &&
                self.backup.store.url.startsWith('node:')) || ((has(self.bootstrap) && has(self.bootstrap.restore)) &&
                has(self.bootstrap.restore.store) && self.bootstrap.restore.store.url.startsWith('node:')))
            - message: "a static pod cannot name a Secret or a ConfigMap: give each of podTemplate.env a value"
              rule: "!has(self.staticPods) || !has(self.podTemplate) || !has(self.podTemplate.env) || self.podTemplate.env.all(it, !has(it.valueFrom))"
          status:
            default:
              observedGeneration: 0
            description: What is true of the cluster now. Each field has one writer.
            properties:
              access:
                description: etcd's users, once there has been an EtcdUser. Written by user-manager.
                properties:
                  clusterID:
                    description: >-
                      The last etcd that was seen to confine each user to its grants. Once this is
                      set, auth stays on.
                    maxLength: 16
                    type: string
                  problem:
                    description: Why etcd's users cannot be kept.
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
                  revokedAt:
                    description: >-
                      When a right to read was last taken away. The members restart for it, since
                      nothing else ends an open watch.
                    format: date-time
                    type: string
                  revoking:
                    description: Whether a right is being taken away that revokedAt does not cover yet.
                    type: boolean
                type: object
                x-kubernetes-map-type: atomic
              apiServer:
                description: The kube-apiserver that is being given another list of members, or another CA.
                properties:
                  caFile:
                    description: >-
                      The name of the file for --etcd-cafile, if that is to hold the CAs of a
                      rotation, or to be kubeadm's again.
                    type: string
                  etcdServers:
                    description: The client URLs for --etcd-servers, sorted.
                    items:
                      type: string
                    type: array
                  node:
                    description: Its node.
                    type: string
                  since:
                    description: When the order was given. An agent tries each order once.
                    format: date-time
                    type: string
                  timeToLoad:
                    description: How much longer than usual it may take to load a database of this size.
                    maxLength: 32
                    type: string
                required:
                - etcdServers
                - node
                - since
                type: object
                x-kubernetes-map-type: atomic
              awaitedSeed:
                description: >-
                  An encrypted backup that snapshot-manager is to try, before static pods are
                  fenced for it.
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
              backoff:
                description: The back-off after new members failed to start.
                properties:
                  config:
                    description: The configuration that failed.
                    type: string
                  failures:
                    description: How many tries in a row have failed.
                    format: int64
                    minimum: 0.0
                    type: integer
                  problem:
                    description: What the last try ran into, where that is known.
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
                  until:
                    description: >-
                      When the next try may begin. A change to the members' configuration ends the
                      wait.
                    format: date-time
                    type: string
                required:
                - config
                - failures
                - until
                type: object
                x-kubernetes-map-type: atomic
              backup:
                description: Snapshots, and a restore. Written by snapshot-manager.
                properties:
                  beforeGeneration:
                    description: >-
                      The generation of the spec for whose change of minor version a snapshot is
                      stored.
                    format: int64
                    type: integer
                  last:
                    description: The newest snapshot of this life of the cluster.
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
                  lateAt:
                    description: When the next scheduled snapshot will be late.
                    format: date-time
                    type: string
                  logProblem:
                    description: Why the log is not written, or cannot be seen.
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
                  newestLife:
                    description: "While volumes of an earlier life are there: what the store has."
                    properties:
                      incarnation:
                        description: Its incarnation.
                        type: string
                      until:
                        description: The time of that backup.
                        format: date-time
                        type: string
                    type: object
                  problem:
                    description: Why snapshots fail.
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
                  restorable:
                    description: What the log of changes covers.
                    properties:
                      from:
                        description: The first.
                        format: date-time
                        type: string
                      fromRevision:
                        description: The revision at `from`.
                        format: int64
                        type: integer
                      live:
                        description: >-
                          Whether the log keeps up with etcd, so that it truly ends within an interval of
                          now.
                        type: boolean
                      log:
                        description: The URL of the log's folder.
                        type: string
                      to:
                        description: >-
                          The last change that is stored. While `live`, this is rewritten at most once a
                          minute.
                        format: date-time
                        type: string
                      toRevision:
                        description: The revision at `to`.
                        format: int64
                        type: integer
                    required:
                    - from
                    - fromRevision
                    - log
                    - to
                    - toRevision
                    type: object
                  restoreProblem:
                    description: Why the snapshot to restore cannot be had.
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
                  restoredFrom:
                    description: >-
                      The URL of the snapshot that the cluster began from, and how far the log took
                      it.
                    type: string
                  rewind:
                    description: The last rewind.
                    properties:
                      clusterID:
                        description: >-
                          etcd's ID at that time. It is not carried out on a cluster that has been
                          rebuilt since.
                        maxLength: 16
                        type: string
                      message:
                        description: What it waits for, or how it has ended.
                        type: string
                      outcome:
                        description: What has been found or done.
                        properties:
                          bytes:
                            default: 0
                            description: How much all that adds to the database.
                            format: int64
                            minimum: 0.0
                            type: integer
                          created:
                            default: 0
                            description: "Under a prefix: the keys that come back."
                            format: int64
                            minimum: 0.0
                            type: integer
                          deleted:
                            default: 0
                            description: The keys that did not exist then.
                            format: int64
                            minimum: 0.0
                            type: integer
                          reverted:
                            default: 0
                            description: The keys that get their old value.
                            format: int64
                            minimum: 0.0
                            type: integer
                          source:
                            default: ""
                            description: The snapshot or the log, and the moment in it.
                            type: string
                        type: object
                      request:
                        description: Its request, as it was taken up.
                        properties:
                          at:
                            description: A time, such as 2027-01-05T10:15:00Z. What changed after it is left out.
                            format: date-time
                            type: string
                          dryRun:
                            description: Only see that it can be done, and with a prefix count what would change.
                            type: boolean
                          identitySecretName:
                            description: A Secret with the age key in `identity`. Unset, that of backup.encryption.
                            maxLength: 253
                            minLength: 1
                            type: string
                          prefix:
                            description: >-
                              Put back only the keys that begin with this, by ordinary writes. Unset, the
                              whole cluster is stopped and rebuilt.
                            maxLength: 1024
                            minLength: 1
                            type: string
                          revision:
                            description: A revision of etcd's, in place of a time.
                            format: int64
                            minimum: 1.0
                            type: integer
                          snapshot:
                            description: An EtcdSnapshot of this cluster, in place of a moment in the log.
                            maxLength: 253
                            minLength: 1
                            type: string
                          ticket:
                            description: >-
                              The value of status.backup.ticket. Each rewind uses one up, so a request never
                              applies twice.
                            maxLength: 64
                            minLength: 1
                            type: string
                        required:
                        - ticket
                        type: object
                        x-kubernetes-map-type: atomic
                      seed:
                        description: Where the moment is read from.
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
                      stage:
                        description: How far it has come.
                        enum:
                        - Checking
                        - Saving
                        - Rewinding
                        - Done
                        - Failed
                        type: string
                      undo:
                        description: >-
                          The EtcdSnapshot of the cluster as it was before. A rewind to that undoes this
                          one.
                        type: string
                    required:
                    - request
                    - stage
                    type: object
                  scheduledSince:
                    description: The next scheduled snapshot is for the first time in the schedule after this.
                    format: date-time
                    type: string
                  seed:
                    description: Where the EtcdSnapshot in bootstrap.restore is, until the cluster is founded.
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
                  ticket:
                    description: What the next request to rewind must give.
                    type: string
                  tried:
                    description: The trial of status.awaitedSeed.
                    properties:
                      at:
                        description: When it ended.
                        format: date-time
                        type: string
                      message:
                        description: What was restored, or what is wrong.
                        type: string
                      passed:
                        description: Whether the backup is whole.
                        type: boolean
                      request:
                        description: "What it answers: the id of the last request, or a digest of what was to be restored."
                        type: string
                    required:
                    - at
                    - message
                    - passed
                    type: object
                  verified:
                    description: The last verification.
                    properties:
                      at:
                        description: When it ended.
                        format: date-time
                        type: string
                      message:
                        description: What was restored, or what is wrong.
                        type: string
                      passed:
                        description: Whether the backup is whole.
                        type: boolean
                      request:
                        description: "What it answers: the id of the last request, or a digest of what was to be restored."
                        type: string
                    required:
                    - at
                    - message
                    - passed
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              budget:
                description: The disruption budget. Written by pdb-manager.
                properties:
                  minAvailable:
                    description: >-
                      The minAvailable that the Eviction API enforces now. Unset while there is no
                      budget.
                    format: int64
                    minimum: 0.0
                    type: integer
                  problem:
                    description: Why the budget cannot be made.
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
                  yielded:
                    additionalProperties:
                      format: int64
                      minimum: 0.0
                      type: integer
                    description: >-
                      The static members whose guard Pods have been evicted for a planned stop, each
                      with the serial of that order.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              checksClient:
                description: >-
                  Whether the cluster began from a snapshot whose users may not know the client
                  Secret yet.
                type: boolean
              clusterID:
                description: etcd's ID of the cluster.
                maxLength: 16
                type: string
              conditions:
                description: >-
                  Ready, Available, Progressing, Degraded, SingleCluster and Consistent. With a
                  store, also BackupReady.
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
              defragmentRequest:
                description: The last spec.requests.defragment that was taken up.
                type: string
              dispute:
                description: >-
                  Set while the voters' data differs and no majority shows who is right. Quorate
                  then removes only the members that a person deletes, or that have lost their data.
                properties:
                  groups:
                    description: The names of the voters, grouped by equal data.
                    items:
                      items:
                        type: string
                      type: array
                    type: array
                required:
                - groups
                type: object
                x-kubernetes-map-type: atomic
              downgrade:
                description: The older minor version that etcd has made every voter's data fit for.
                maxLength: 32
                type: string
              endpoints:
                description: Where clients are sent. Written by endpoint-publisher.
                properties:
                  etcdServers:
                    description: The value for kube-apiserver's --etcd-servers.
                    type: string
                  external:
                    description: The addresses or DNS names of the client Service's load balancer.
                    items:
                      type: string
                    type: array
                  members:
                    description: The members that the client Service sends clients to, sorted.
                    items:
                      type: string
                    type: array
                  nodePort:
                    description: The client Service's port on each node.
                    format: int32
                    type: integer
                  problem:
                    description: Why the endpoints cannot be published.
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
                  unready:
                    description: >-
                      The members that the client Service selects, and gives no clients because they
                      are not ready.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              etcdRepository:
                description: >-
                  Where etcd's images come from without spec.image, if Quorate is installed with
                  a mirror.
                type: string
              founded:
                description: Whether the cluster has ever served. Once true, it is never founded again.
                type: boolean
              hibernated:
                description: "Whether the members are stopped on purpose, for `replicas: 0`."
                type: boolean
              historyMark:
                description: >-
                  Where the next compaction will cut the history. Unset while less than half of
                  the quota is in use.
                properties:
                  dbSizeInUse:
                    description: How many bytes were in use then.
                    format: int64
                    minimum: 0.0
                    type: integer
                  revision:
                    description: The history from this revision on outlives the next compaction.
                    format: int64
                    type: integer
                required:
                - dbSizeInUse
                - revision
                type: object
                x-kubernetes-map-type: atomic
              image:
                description: What spec.image was seen to hold, where its tag does not say.
                properties:
                  name:
                    description: The image's name.
                    type: string
                  version:
                    description: The release of etcd in it.
                    maxLength: 32
                    type: string
                required:
                - name
                - version
                type: object
                x-kubernetes-map-type: atomic
              incarnation:
                description: >-
                  A random name for this life of the cluster, also in the quorate.dev/incarnation
                  label.
                type: string
              inheritedArgs:
                description: >-
                  The user's own flags, as they were found when the cluster was adopted. Every
                  member gets them.
                items:
                  type: string
                type: array
              leaderRequest:
                description: >-
                  The id of the last spec.requests.moveLeader that was met, or that named no
                  voter.
                type: string
              logPassedOver:
                description: The outage in which a survivor goes before the log, even a newer one.
                type: string
              members:
                description: Every member that Quorate made and has not finished with.
                items:
                  description: One member, as etcd last showed it and as the planner means it to go on.
                  properties:
                    cause:
                      description: Why it is being stopped or removed.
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
                    dbSize:
                      description: The size of its database in bytes, rewritten when it has moved by a tenth.
                      format: int64
                      minimum: 0.0
                      type: integer
                    dbSizeInUse:
                      description: How much of that holds data, rewritten when it has moved by a tenth of the size.
                      format: int64
                      minimum: 0.0
                      type: integer
                    defragmentDue:
                      description: Whether a request to defragment it is still to be carried out.
                      type: boolean
                    defragmentedAt:
                      description: When its last defragment began.
                      format: date-time
                      type: string
                    errand:
                      description: What its last restart was for, unless that was a change of the spec.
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
                    firstStart:
                      description: How it starts for the first time. Cleared for good once it has answered.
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
                    health:
                      default: Silent
                      description: How it answered the last probe.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Silent
                      type: string
                    hungUpAt:
                      description: >-
                        When it was last told to drop its clients, because it was cut off from the
                        other voters.
                      format: date-time
                      type: string
                    id:
                      description: etcd's ID of the member, in hexadecimal.
                      maxLength: 16
                      type: string
                    lapses:
                      description: Its last run of failures while it was meant to serve.
                      properties:
                        began:
                          description: When it first did.
                          format: date-time
                          type: string
                        count:
                          description: How often it has stopped serving.
                          format: int64
                          minimum: 0.0
                          type: integer
                        ended:
                          description: When it last came back. Unset until it has.
                          format: date-time
                          type: string
                      required:
                      - began
                      - count
                      type: object
                    leader:
                      description: Whether it is the leader.
                      type: boolean
                    name:
                      description: The name of the EtcdMember.
                      type: string
                    node:
                      description: The node that it runs on.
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
                    place:
                      description: Where it is, unless it is an ordinary Pod.
                      properties:
                        clientPort:
                          description: The port for clients.
                          format: int64
                          maximum: 65535.0
                          minimum: 0.0
                          type: integer
                        host:
                          description: Its IP address. An old member may have a DNS name.
                          type: string
                        node:
                          description: >-
                            The node of its static pod. Unset, it is an old member of a joined etcd, and
                            has no EtcdMember.
                          type: string
                        peerURL:
                          description: The URL by which etcd knows it.
                          type: string
                      required:
                      - clientPort
                      - host
                      - peerURL
                      type: object
                    reconfiguredFrom:
                      description: >-
                        A digest of the settings that it had before its last restart, if that changed
                        them.
                      type: string
                    revision:
                      description: The revision of the configuration that it is cleared to run.
                      type: string
                    role:
                      description: Its role in the last linearizable member list. Unset when it was not listed.
                      enum:
                      - voter
                      - learner
                      type: string
                    serial:
                      default: 0
                      description: The serial of its current order.
                      format: int64
                      minimum: 0.0
                      type: integer
                    silentSince:
                      description: Since when it has not served while the cluster had a quorum.
                      format: date-time
                      type: string
                    since:
                      description: When it entered that phase.
                      format: date-time
                      type: string
                    version:
                      description: The etcd release that it last reported.
                      maxLength: 32
                      type: string
                    zone:
                      description: The zone of that node.
                      type: string
                  required:
                  - name
                  - phase
                  - since
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status is about.
                format: int64
                type: integer
              operation:
                description: The step in flight.
                properties:
                  kind:
                    description: What is being done.
                    enum:
                    - Found
                    - Join
                    - Remove
                    - Restart
                    - Defragment
                    type: string
                  member:
                    description: The member that it is done to.
                    type: string
                  phase:
                    description: How far it has come.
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
                required:
                - kind
                - member
                - phase
                type: object
                x-kubernetes-map-type: atomic
              outage:
                description: >-
                  A random name for this loss of the quorum, which spec.requests.recover must
                  give.
                maxLength: 64
                type: string
              pending:
                description: The members on their way in or out.
                properties:
                  joining:
                    description: Members that are not voters yet.
                    items:
                      type: string
                    type: array
                  leaving:
                    description: Members that are being removed, or whose data is not dealt with yet.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-map-type: atomic
              readyReplicas:
                default: 0
                description: The number of voters that serve linearizable reads.
                format: int64
                minimum: 0.0
                type: integer
              rebalance:
                description: Set while a voter that shares a node or a zone has a better place to go to.
                properties:
                  failures:
                    default: 0
                    description: How many moves in a row have failed. Each doubles the wait for the next.
                    format: int64
                    minimum: 0.0
                    type: integer
                  moving:
                    description: The move that is under way.
                    properties:
                      member:
                        description: The voter that is being replaced.
                        type: string
                      to:
                        description: Where its replacement goes.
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
                      voters:
                        description: The voters for which that is better, itself included.
                        items:
                          type: string
                        type: array
                    required:
                    - member
                    - to
                    - voters
                    type: object
                  problem:
                    description: What the last move ran into, where that is known.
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
                  since:
                    description: Since when a better place has been free, or when the last move was given up.
                    format: date-time
                    type: string
                required:
                - since
                type: object
                x-kubernetes-map-type: atomic
              recovery:
                description: The last recovery from a lost quorum.
                properties:
                  done:
                    description: Whether the new cluster has served.
                    type: boolean
                  fenced:
                    description: The members of the old cluster.
                    items:
                      type: string
                    type: array
                  harmless:
                    default: 0
                    description: How many of them may still run without making a quorum.
                    format: int64
                    minimum: 0.0
                    type: integer
                  message:
                    description: What the cluster is rebuilt from, and what may be lost.
                    type: string
                  outage:
                    description: >-
                      The outage that it ends. Unset, it is a rewind, or someone ran
                      `static-pod-agent recover`.
                    type: string
                  seed:
                    description: What a rewind rebuilds it from.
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
                  since:
                    description: When it began.
                    format: date-time
                    type: string
                  survivors:
                    description: The voters whose data was not known to be gone, the best first.
                    items:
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
                    type: array
                required:
                - since
                type: object
                x-kubernetes-map-type: atomic
              released:
                description: >-
                  Whether the etcd is kubeadm's again. Quorate then only removes its own files
                  from the nodes.
                type: boolean
              replicas:
                default: 0
                description: The number of voters.
                format: int64
                minimum: 0.0
                type: integer
              restartRequest:
                description: The last spec.requests.restart that was taken up.
                type: string
              retired:
                description: >-
                  The last members that Quorate finished with. If a late MemberAdd lists one
                  again, it is removed.
                items:
                  type: string
                type: array
              rewindFailure:
                description: Why that trial failed.
                type: string
              rewound:
                description: >-
                  The ticket of the last rewind for which the members were fenced, or whose trial
                  failed.
                type: string
              selector:
                description: Selects the members' Pods, for the scale subresource.
                type: string
              serial:
                default: 0
                description: >-
                  Rises whenever a member gets a new order. An order never gives way to one with
                  a lower serial.
                format: int64
                minimum: 0.0
                type: integer
              strangers:
                description: Members in etcd that Quorate did not make. It never removes them.
                items:
                  properties:
                    id:
                      description: etcd's ID of the member, in hexadecimal.
                      maxLength: 16
                      type: string
                    peerURLs:
                      description: Its peer URLs.
                      items:
                        description: The URL on which a member's peers reach it.
                        type: string
                      type: array
                    role:
                      description: Its role.
                      enum:
                      - voter
                      - learner
                      type: string
                  required:
                  - id
                  - peerURLs
                  - role
                  type: object
                type: array
              tls:
                description: The CA and the client certificates. Written by cert-signer.
                properties:
                  caFingerprint:
                    description: >-
                      The SHA-256 of the CA certificate that the members trust. In a rotation, that
                      of the old one.
                    type: string
                  caNotAfter:
                    description: When that CA expires.
                    format: date-time
                    type: string
                  clientNotAfter:
                    description: When the certificate in the client Secret expires.
                    format: date-time
                    type: string
                  clientSecret:
                    description: The Secret that clients use.
                    type: string
                  epoch:
                    description: >-
                      Rises whenever the members have new CA files, which etcd reads only as it
                      starts.
                    format: int64
                    minimum: 0.0
                    type: integer
                  operatorFingerprint:
                    description: >-
                      The SHA-256 of the controllers' own client certificate. They read it again when
                      this changes.
                    type: string
                  problem:
                    description: Why certificates cannot be issued.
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
                  request:
                    description: The last spec.requests.rotateCA that was taken up.
                    type: string
                  rotation:
                    description: The change of CA that is under way.
                    properties:
                      bundle:
                        description: The CAs that clients must trust meanwhile, in PEM, the new one first.
                        type: string
                      fingerprint:
                        description: The SHA-256 of the new CA's certificate.
                        type: string
                      overlapUntil:
                        description: When the overlap ends, once it has begun.
                        format: date-time
                        type: string
                      stage:
                        description: How far it has come.
                        enum:
                        - Trusting
                        - Overlapping
                        - Dropping
                        - Replacing
                        type: string
                    required:
                    - bundle
                    - fingerprint
                    - stage
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
                x-kubernetes-map-type: atomic
              tolerance:
                description: How many nodes and zones can fail. Unset while the cluster does not serve.
                properties:
                  nodes:
                    description: How many nodes can fail, whichever they are, before the cluster stops.
                    format: int64
                    minimum: 0.0
                    type: integer
                  zones:
                    description: >-
                      The same for zones. Unset if a voter's node has no topology.kubernetes.io/zone
                      label.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - nodes
                type: object
                x-kubernetes-map-type: atomic
              trial:
                description: >-
                  The source of a recovery, while it is tried. Until that has worked, the old
                  cluster can come back.
                properties:
                  crowded:
                    description: Whether the new member found no room beside the Pods of the old ones.
                    type: boolean
                  outage:
                    description: The outage that it is to end, or the ticket of a rewind.
                    type: string
                  requested:
                    description: Whether a request calls for it, and not healing.recoverWhenLost alone.
                    type: boolean
                  seed:
                    description: What a rewind is to rebuild from.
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
                  source:
                    description: What is being tried. Unset, there is nothing to try, or a person must choose.
                    type: string
                  stopped:
                    description: >-
                      The old members that are stopped for it. They run again if it fails or is
                      called off.
                    items:
                      type: string
                    type: array
                  survivors:
                    description: The voters whose data is not known to be gone, the best first.
                    items:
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
                    type: array
                required:
                - outage
                type: object
                x-kubernetes-map-type: atomic
              trustEpoch:
                description: >-
                  The last tls.epoch in which every member, and every kube-apiserver static pod,
                  was ready.
                format: int64
                minimum: 0.0
                type: integer
              unguarded:
                description: >-
                  The members that still run from kubeadm's manifest, so that no launcher keeps
                  them from starting without their data.
                items:
                  type: string
                type: array
              version:
                description: The oldest etcd release that a voter runs.
                maxLength: 32
                type: string
            type: object
        required:
        - spec
        title: EtcdCluster
        type: object
        x-kubernetes-validations:
        - message: "the name becomes part of Service names: start it with a letter, and use at most 56 lower-case letters, digits and hyphens"
          rule: >-
            self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$') &&
            self.metadata.name.size() <= 56
        - message: "the etcd is kubeadm's again: to take it over once more, delete this EtcdCluster and adopt it anew"
          rule: "!has(oldSelf.status) || !has(oldSelf.status.released) || self.spec.bootstrap.adopt.?release.orValue(false)"
        - message: >-
            requests.recover.outage must be the value of status.outage, which is set only
            while there is no quorum
          rule: "!(has(self.spec.requests) && has(self.spec.requests.recover)) || ((has(oldSelf.spec.requests) && has(oldSelf.spec.requests.recover)) && self.spec.requests.recover.outage == oldSelf.spec.requests.recover.outage) || (has(oldSelf.status) && has(oldSelf.status.outage) && self.spec.requests.recover.outage == oldSelf.status.outage)"
        - message: "a restore only begins a cluster, and never overwrites one: make a new EtcdCluster. Only the store of backup can be added, for the next time"
          rule: "!(has(self.spec.bootstrap) && has(self.spec.bootstrap.restore)) || (has(oldSelf.spec.bootstrap) && has(oldSelf.spec.bootstrap.restore)) || (has(oldSelf.status) && oldSelf.status.?founded.orValue(false) && has(self.spec.backup) && !has(self.spec.bootstrap.restore.file) && !has(self.spec.bootstrap.restore.at) && !has(self.spec.bootstrap.restore.revision) && self.spec.bootstrap.restore.?store.?url.orValue('') == self.spec.backup.store.url)"
        - message: "this cluster has had EtcdUsers, and that etcd lets a user out of its prefixes: use at least 3.5.36, 3.6.14 or 3.7.1"
          rule: "!oldSelf.?status.?access.?clusterID.hasValue() || self.spec.version == oldSelf.spec.version || !self.spec.version.matches('^v?3[.](5[.](0|1|2|3|4|5|6|7|8|9|10|11|12|13|14|15|16|17|18|19|20|21|22|23|24|25|26|27|28|29|30|31|32|33|34|35)|6[.](0|1|2|3|4|5|6|7|8|9|10|11|12|13)|7[.](0))$')"
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
