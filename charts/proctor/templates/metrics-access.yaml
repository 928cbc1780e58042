{{- if .Values.monitoring.authorize }}
# The operator asks the API server whose token a scrape has, and whether that account may get /metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "proctor.clusterName" . }}:auth-delegator
  labels: {{- include "proctor.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: {{ include "proctor.name" . }}
    namespace: {{ .Release.Namespace }}
---
# For a scraper that lacks that right. Most Prometheus charts give it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "proctor.clusterName" . }}:metrics-reader
  labels: {{- include "proctor.labels" . | nindent 4 }}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
{{- end }}
