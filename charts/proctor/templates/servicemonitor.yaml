{{- if .Values.monitoring.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "proctor.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (include "proctor.labels" . | fromYaml) .Values.monitoring.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "proctor.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      {{- if .Values.monitoring.authorize }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
{{- end }}
