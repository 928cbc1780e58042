# FrontierChallenge's published release: its 81 open tasks, graded with the official judge.
# Replace what says "example", and create the Secrets storage, judge and model.
apiVersion: proctor.dev/v1alpha1
kind: Benchmark
metadata: {name: frontier-challenge}
spec:
  format: FrontierChallenge
  source:
    huggingFace:  # add tokenFrom to both sources while the datasets are gated
      repo: apodex/FrontierChallenge
      revision: 99288f3848ad9ddd3df0d4e19ec6a8a2e4865ea9
  verifiers:
    source:
      huggingFace:
        repo: apodex/FrontierChallenge-reference
        revision: 9e6ee51d24b0d1f5435dd7d450119cab0a7cd49c
    judge:  # the model and the number of repeats are the official ones
      baseURL: https://judge.example.com/v1
      apiKeyFrom: {secretKeyRef: {name: judge, key: apiKey}}
  storage:
    s3:
      bucket: example-evaluations
      prefix: frontier-challenge
      region: us-east-1
      accessKeyIdFrom: {secretKeyRef: {name: storage, key: accessKeyId}}
      secretAccessKeyFrom: {secretKeyRef: {name: storage, key: secretAccessKey}}
  images:
    repository: registry.example.com/frontier-challenge  # has each task's own image
---
apiVersion: proctor.dev/v1alpha1
kind: EvaluationRun
metadata: {name: example-model-challenge}
spec:
  benchmarkRef: {name: frontier-challenge}
  tasks: {set: open}
  agent:
    harbor: {name: claude-code}  # or codex, with protocol OpenAI and a baseURL that ends in /v1
  model:
    name: example-model
    protocol: Anthropic
    baseURL: https://models.example.com
    apiKeyFrom: {secretKeyRef: {name: model, key: apiKey}}
  parallelism: 8
