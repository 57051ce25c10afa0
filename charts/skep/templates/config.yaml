apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skep.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "skep.labels" (list . "operator") | nindent 4 }}
data:
  operator.yaml: |
    service: {{ include "skep.name" . }}:api
    warehouse: {{ include "skep.warehouse" . | quote }}
    {{- with .Values.localPrefix }}
    localPrefix: {{ quote . }}
    {{- end }}
    locationMappings: {{ toJson .Values.locationMappings }}
    firstRows: {{ .Values.status.firstRows }}
    maxRuns: {{ .Values.operator.maxRuns }}
    executors:
      memory: {{ .Values.executors.memory | quote }}
      cpu: {{ .Values.executors.cpu | quote }}
      max: {{ .Values.executors.max }}
      cpuRequestPercent: {{ .Values.executors.cpuRequestPercent }}
      idleSeconds: {{ .Values.executors.idleSeconds }}
      startTimeoutSeconds: {{ .Values.executors.startTimeoutSeconds }}
      # The operator adds a name, an owner, arguments and resources.
      pod:
        metadata:
          labels: {{- include "skep.labels" (list . "executor") | nindent 12 }}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          serviceAccountName: {{ include "skep.name" . }}-executor
          terminationGracePeriodSeconds: 5
          {{- include "skep.podSettings" . | nindent 10 }}
          {{- include "skep.placement" .Values.executors | nindent 10 }}
          containers:
            - name: executor
              image: {{ .Values.executors.image | default (include "skep.image" .) | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              terminationMessagePolicy: FallbackToLogsOnError
              {{- include "skep.containerSecurity" . | nindent 14 }}
              env: {{- include "skep.s3Env" . | nindent 16 }}
              volumeMounts: {{- include "skep.volumeMounts" . | nindent 16 }}
          volumes: {{- include "skep.volumes" . | nindent 12 }}
