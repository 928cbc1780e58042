"""The operator.

`handlers` wake a service (`services`). It reads the cluster (`cluster`) into small views
(`observed`), asks pure functions what is missing (`reconcile`), and creates that (`manifests`).
"""
