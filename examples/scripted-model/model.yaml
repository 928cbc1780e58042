# A stand-in for a model, at http://scripted-model:8000/v1. server.py describes the script.
apiVersion: v1
kind: Secret
metadata: {name: scripted-model}
stringData:
  apiKey: made-up-key-for-the-scripted-model
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scripted-model}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: scripted-model}
  template:
    metadata:
      labels: {app.kubernetes.io/name: scripted-model}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: python:3.12-slim
          command:
            - python
            - /examples/scripted-model/server.py
            - /examples/frontier-engineering/replies.json
          env:
            - name: API_KEY
              valueFrom: {secretKeyRef: {name: scripted-model, key: apiKey}}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /examples, subPath: examples, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
---
apiVersion: v1
kind: Service
metadata: {name: scripted-model}
spec:
  selector: {app.kubernetes.io/name: scripted-model}
  ports:
    - {name: http, port: 8000, targetPort: http}
