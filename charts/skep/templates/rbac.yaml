{{- $name := include "skep.name" . }}
{{- define "skep.rbacMetadata" -}}
metadata:
  name: {{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- include "skep.labels" (list (first .) "operator") | nindent 4 }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "skep.rbacMetadata" (list . $name) }}
---
# Bound to nothing.
apiVersion: v1
kind: ServiceAccount
{{ include "skep.rbacMetadata" (list . (print $name "-executor")) }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "skep.rbacMetadata" (list . $name) }}
rules:
  # It deletes the runs that have expired, and those of `skep sql --cluster` whose caller has gone.
  - {apiGroups: [skep.dev], resources: [hivequeries, mrjobs], verbs: [get, list, watch, delete]}
  - {apiGroups: [skep.dev], resources: [hivequeries/status, mrjobs/status], verbs: [patch]}
  - {apiGroups: [skep.dev], resources: [tables], verbs: [list, watch, patch]}
  - {apiGroups: [skep.dev], resources: [tables/status], verbs: [patch]}
  # Each compaction is a HiveQuery that its policy owns.
  - {apiGroups: [skep.dev], resources: [hivequeries], verbs: [create, patch]}
  - {apiGroups: [skep.dev], resources: [compactionpolicies], verbs: [get, list, watch]}
  - {apiGroups: [skep.dev], resources: [compactionpolicies/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  # The namespace's UID keeps its runs apart from those of other clusters in the same warehouse.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ .Release.Namespace | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "skep.rbacMetadata" (list . $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
# Reaches the operator's `api` port, where every request needs a run's token.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "skep.rbacMetadata" (list . (print $name "-proxy")) }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["{{ $name }}:api"]
    verbs: [get, create]
{{- with .Values.rbac.proxySubjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "skep.rbacMetadata" (list $ (print $name "-proxy")) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-proxy}
subjects: {{- toYaml . | nindent 2 }}
{{- end }}
---
# For those who may see runs, their results and their logs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "skep.rbacMetadata" (list . (print $name "-reader")) }}
rules:
  - {apiGroups: [skep.dev], resources: [hivequeries, mrjobs], verbs: [get, list, watch]}
  - {apiGroups: [skep.dev], resources: [tables, compactionpolicies], verbs: [get, list, watch]}
---
# For those who may run scripts, and so read and write the whole bucket.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "skep.rbacMetadata" (list . (print $name "-user")) }}
rules:
  - {apiGroups: [skep.dev], resources: [hivequeries, mrjobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [skep.dev], resources: [tables, compactionpolicies], verbs: [get, list, watch, create, update, patch, delete]}
