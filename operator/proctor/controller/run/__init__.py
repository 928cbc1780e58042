"""An EvaluationRun, from its spec to its final status.

Only `controller`, `binding` and `network` talk to the API server. The rest are pure functions.
"""
