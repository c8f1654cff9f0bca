groups:
  - name: gridiron
    rules:
      - alert: GridironServerDown
        expr: up{job="gridiron-server"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The server does not answer
          description: Jobs run on, and none starts. See `systemctl status gridiron-server`.

      - alert: GridironStoreUnwritable
        expr: increase(gridiron_commit_failures_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: The server cannot write its store
          description: Submits are refused meanwhile. Look for a full or failing disk under its state folder.

      - alert: GridironCommitsSlow
        expr: rate(gridiron_commit_seconds_sum[5m]) / rate(gridiron_commit_seconds_count[5m]) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A commit takes more than half a second
          description: Every command waits for one. Give the state folder a faster or a less busy disk.

      - alert: GridironSchedulerBusy
        expr: rate(gridiron_scheduling_seconds_sum[5m]) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The server spends more than half of its time on scheduling
          description: Commands are slow meanwhile. Look for very many waiting jobs whose requests all differ.

      - alert: GridironHostDown
        expr: gridiron_host_trouble{state="down"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} is down"
          description: Its exec daemon has no link to the server.

      - alert: GridironHostSick
        expr: gridiron_host_trouble{state="sick"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} cannot start jobs"
          description: "`qstat -f -explain E` says why."

      - alert: GridironManyHostsLost
        expr: >-
          sum without (state) (gridiron_hosts{state=~"down|sick"}) > 1
          and sum without (state) (gridiron_hosts{state=~"down|sick"}) > 0.25 * sum without (state) (gridiron_hosts)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than a quarter of the hosts are down or sick
          description: Look for what they share, such as a switch or a file server.

      - alert: GridironNothingRuns
        expr: >-
          sum without (reason) (gridiron_waiting_jobs{reason=~"resources|priority"}) > 0
          and sum without (state) (gridiron_slots{state="used"}) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Jobs wait while no slot is in use
          description: "`gridiron why JOB` says what keeps one. Queues may be disabled."

      - alert: GridironStartsFailing
        expr: increase(gridiron_endings_total{reason="start_failed"}[15m]) > 10
        labels: { severity: warning }
        annotations:
          summary: Many jobs fail to start
          description: "`gridiron why JOB` names the step that failed."

      - alert: GridironJobsStuck
        expr: gridiron_waiting_jobs{reason=~"error|never|dependency_failed"} > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: Jobs wait with the reason {{ $labels.reason }}
          description: They will not start until somebody acts. `gridiron why JOB` says what to do.

      - alert: GridironOutputUndelivered
        expr: gridiron_undelivered_files > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Jobs' output has not been delivered
          description: The nodes keep it and try again. `gridiron logs JOB` reads it meanwhile.
