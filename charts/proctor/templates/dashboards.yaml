{{- $dashboards := .Values.monitoring.dashboards }}
{{- if $dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "proctor.name" . }}-dashboards
  namespace: {{ $dashboards.namespace | default .Release.Namespace }}
  labels: {{- merge (include "proctor.labels" . | fromYaml) $dashboards.labels | toYaml | nindent 4 }}
data: {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
