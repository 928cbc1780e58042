apiVersion: v1
kind: Service
metadata:
  name: {{ include "proctor.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "proctor.labels" . | nindent 4 }}
spec:
  selector: {{- include "proctor.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
