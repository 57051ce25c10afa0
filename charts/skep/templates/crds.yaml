{{- /* Templates are upgraded, unlike a chart's crds/ folder. An annotation keeps them on uninstall. */}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
