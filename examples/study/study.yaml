# Several agents on one suite. Each item is an ordinary run; the label is what makes them a study.
apiVersion: v1
kind: List
items:
  - apiVersion: proctor.dev/v1alpha1
    kind: EvaluationRun
    metadata: {name: study-untouched, labels: {study: example}}
    spec:
      <<: &common # what all runs share
        benchmarkRef: {name: mini-terminal}
        attempts: 2
      agent: {baseline: Untouched}

  - apiVersion: proctor.dev/v1alpha1
    kind: EvaluationRun
    metadata: {name: study-oracle, labels: {study: example}}
    spec:
      <<: *common
      agent: {baseline: Oracle}
