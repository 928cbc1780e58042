apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata:
  name: mini-terminal
spec:
  benchmarkRef: {name: mini-terminal}
  agent:
    baseline: Oracle
