# Two runs that prove the suite, and need no model.
# Oracle runs each task's solution, and should score 1.
apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata:
  name: $prefix-oracle
  labels: {study: $name}
spec:
  benchmarkRef: {name: $name}
  agent:
    baseline: Oracle
---
# Untouched does nothing, and should score 0.
apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata:
  name: $prefix-untouched
  labels: {study: $name}
spec:
  benchmarkRef: {name: $name}
  agent:
    baseline: Untouched
