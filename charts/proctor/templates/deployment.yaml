apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "proctor.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "proctor.labels" . | nindent 4 }}
spec:
  # Tasks run on while the operator is away, and it picks up from the cluster's state.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "proctor.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "proctor.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "proctor.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "proctor.image" (list .Values.image .) | quote }}
          command: [python, -m, proctor.controller]
          env:
            - name: PROCTOR_SETTINGS
              value: {{ include "proctor.settings" . | replace "$" "$$" | quote }}
            # Otherwise glibc gives each thread a heap, and keeps in each what parsing a catalog has freed.
            - {name: MALLOC_ARENA_MAX, value: "1"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 5 # a restart does not help a node that is merely busy
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
