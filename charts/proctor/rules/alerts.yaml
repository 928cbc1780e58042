# No rule looks at the time since the last result: a healthy task can take two days.
groups:
  - name: proctor
    rules:
      - alert: ProctorRunStalled
        # The reasons left out are ends, pauses and queues. The reason is dropped, as it can change hourly.
        expr: |
          max by (run_namespace, run) (proctor_run_progressing{
            reason!~"Suspended|Queued|NodesBusy|QuotaExceeded|EarlierRunNotEnded"
          }) == 0
          unless on (run_namespace, run) proctor_run_completion_time_seconds
          or time() - max by (run_namespace, run) (proctor_run_next_deadline_seconds) > 0
          unless on (run_namespace, run) proctor_run_completion_time_seconds
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run_namespace }}/{{ $labels.run }} has been stuck for an hour.
          description: >-
            It waits for something that has to be mended, or one of its Jobs has outlived its time limit.
            See `kubectl describe evalrun -n {{ $labels.run_namespace }} {{ $labels.run }}`.

      - alert: ProctorGpuTasksUnschedulable
        expr: |
          sum by (run_namespace, run) (
            proctor_run_waiting_tasks{device="gpu", reason=~"NoMatchingNode|Unschedulable"}
          ) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node fits {{ $value }} GPU task(s) of run {{ $labels.run_namespace }}/{{ $labels.run }}.
          description: >-
            They fail once spec.timeouts.startSeconds has passed. status.waiting says what the nodes lack.

      - alert: ProctorInfrastructureFailures
        # Three faults or more, and more than one for every four attempts that reached their own end.
        expr: |
          sum by (run_namespace, run) (increase(proctor_run_infrastructure_faults_total[1h])) >= 3
          > sum by (run_namespace, run) (
            delta(proctor_run_tasks{state=~"scored|agentFailed|verifierFailed"}[1h])
          ) / 4
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the tries of run {{ $labels.run_namespace }}/{{ $labels.run }} meet a fault.
          description: >-
            status.retries has the causes, and `kubectl get taskresults -n {{ $labels.run_namespace }}`
            the attempts that were given up.

      - alert: ProctorAttemptsDisturbed
        # Until a day after the run's end, since an ended run keeps its series for good.
        expr: |
          sum by (run_namespace, run) (proctor_run_incidents{kind="Disturbed"}) > 0
          unless on (run_namespace, run) time() - proctor_run_completion_time_seconds > 86400
        labels: {severity: warning}
        annotations:
          summary: Run {{ $labels.run_namespace }}/{{ $labels.run }} has {{ $value }} attempt(s) with no fair turn.
          description: >-
            It cannot be final as it is. `proctor results -n {{ $labels.run_namespace }} {{ $labels.run }}`
            gives the cause and the next step.

      - alert: ProctorOperatorDown
        expr: absent(proctor_operator_objects)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Proctor's operator is down, or is not being scraped.
          description: Running Jobs go on, but no new ones start and no results are recorded.

      - alert: ProctorOperatorFailing
        expr: sum by (kind) (rate(proctor_operator_reconcile_errors_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Proctor's operator keeps failing on an object of kind {{ $labels.kind }}.
          description: Its log names the object and the cause.
