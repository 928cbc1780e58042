{{- if .Values.rbac.userRoles }}
# Kubernetes adds these to its own view, edit and admin roles. They can also be bound by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "proctor.name" . }}-view
  labels:
    {{- include "proctor.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [proctor.dev], resources: [benchmarks, evaluationruns, taskresults], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "proctor.name" . }}-edit
  labels:
    {{- include "proctor.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [proctor.dev]
    resources: [benchmarks, evaluationruns]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Results are evidence: only the operator writes them, and they go with their run.
  - {apiGroups: [proctor.dev], resources: [taskresults], verbs: [get, list, watch]}
{{- end }}
