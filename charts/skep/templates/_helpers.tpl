{{/* Short enough that the names made from it are still DNS labels. */}}
{{- define "skep.name" -}}
{{- ternary .Release.Name (printf "%s-skep" .Release.Name) (hasPrefix "skep" .Release.Name) | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Takes the root context and a component. */}}
{{- define "skep.labels" -}}
app.kubernetes.io/name: skep
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "skep.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "skep.warehouse" -}}
{{- if not .Values.minio.enabled -}}
{{ required "set warehouse=s3://bucket/path, or minio.enabled=true for a trial" .Values.warehouse }}
{{- else if or .Values.warehouse .Values.s3.endpoint .Values.s3.secret -}}
{{ fail "minio.enabled takes the place of warehouse, s3.endpoint and s3.secret: set one or the other" }}
{{- else -}}
s3://skep/warehouse
{{- end -}}
{{- end }}

{{/* The environment through which the operator and executors reach the bucket. */}}
{{- define "skep.s3Env" -}}
{{- $endpoint := .Values.s3.endpoint }}
{{- $secret := .Values.s3.secret }}
{{- if .Values.minio.enabled }}
{{- $secret = printf "%s-minio" (include "skep.name" .) }}
{{- $endpoint = printf "http://%s.%s.svc:9000" $secret .Release.Namespace }}
{{- end -}}
- {name: AWS_REGION, value: {{ .Values.s3.region | quote }}}
{{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom:
    secretKeyRef:
      name: {{ required "set s3.secret to a Secret that holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY" $secret | quote }}
      key: {{ . }}
{{- end }}
{{- with $endpoint }}
- {name: AWS_ENDPOINT_URL, value: {{ quote . }}}
{{- end }}
{{- if hasPrefix "http://" $endpoint }}
- {name: AWS_ALLOW_HTTP, value: "true"}
{{- end }}
{{- if .Values.s3.ca.configMap }}
- {name: AWS_CA_BUNDLE, value: /etc/skep-ca/ca.crt}
{{- end }}
{{- end }}

{{- define "skep.volumeMounts" -}}
- {name: scratch, mountPath: /tmp}
{{- if .Values.s3.ca.configMap }}
- {name: ca, mountPath: /etc/skep-ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "skep.volumes" -}}
- name: scratch
  emptyDir: {sizeLimit: {{ .Values.executors.scratch | quote }}}
{{- with .Values.s3.ca.configMap }}
- name: ca
  configMap:
    name: {{ quote . }}
    items: [{key: {{ quote $.Values.s3.ca.key }}, path: ca.crt}]
{{- end }}
{{- end }}

{{/* With skep.containerSecurity, this meets Pod Security's `restricted` level. */}}
{{- define "skep.podSettings" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "skep.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes the values of the operator or of the executors. */}}
{{- define "skep.placement" -}}
nodeSelector: {{ toJson .nodeSelector }}
tolerations: {{ toJson .tolerations }}
{{- end }}
