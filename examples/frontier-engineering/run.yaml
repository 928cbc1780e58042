# OpenEvolve against examples/scripted-model/model.yaml, which answers from replies.json.
apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata: {name: mini-engineering}
spec:
  benchmarkRef: {name: mini-engineering}
  agent:
    openEvolve: {iterations: 8}
  model:
    name: scripted
    baseURL: http://scripted-model:8000/v1
    apiKeyFrom: {secretKeyRef: {name: scripted-model, key: apiKey}}
