# Only the leader tells of jobs and hosts. Those alerts drop its name, so that they outlast a change of leader.
groups:
  - name: gridiron
    rules:
      - alert: GridironNoLeader
        expr: max without (instance) (gridiron_leader or 0 * up{job="gridiron-server"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No server leads the cluster
          description: Jobs run on, and none starts. Most of the servers must be up, and reach each other.

      - alert: GridironServerDown
        expr: up{job="gridiron-server"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The server at {{ $labels.instance }} does not answer
          description: See `systemctl status gridiron-server` there.

      - alert: GridironServerUnheard
        expr: max without (instance) (gridiron_server_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The leader does not hear from server {{ $labels.server }}
          description: It is down, cut off or refused. `gridiron servers` says how many more may fail.

      - alert: GridironStoreUnwritable
        expr: gridiron_store_unwritable == 1 or increase(gridiron_commit_failures_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: The server at {{ $labels.instance }} cannot write its store
          description: If it is the only one, submits are refused meanwhile. Look for a full or failing disk under its state folder.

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
        expr: max without (instance) (gridiron_host_trouble{state="down"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} is down"
          description: Its exec daemon has no link to the server.

      - alert: GridironHostUnreachable
        expr: max without (instance) (gridiron_unreachable_runs)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} is unreachable, and has jobs"
          description: They may be running on, and they wait for it to return. If it is gone for good, `gridiron revoke` gives them up.

      - alert: GridironHostSick
        expr: max without (instance) (gridiron_host_trouble{state="sick"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} cannot start jobs"
          description: "`qstat -f -explain E` says why."

      - alert: GridironGPULost
        expr: max without (instance) (gridiron_lost_gpus)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.host }} has lost a GPU"
          description: No job gets it, and the host's other GPUs go on. `gridiron doctor` there says what the driver reports.

      - alert: GridironManyHostsLost
        expr: >-
          sum without (state) (max without (instance) (gridiron_hosts{state=~"down|sick"})) > 1
          and sum without (state) (max without (instance) (gridiron_hosts{state=~"down|sick"}))
          > 0.25 * sum without (state) (max without (instance) (gridiron_hosts))
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: More than a quarter of the hosts are down or sick
          description: Look for what they share, such as a switch or a file server.

      - alert: GridironNothingRuns
        expr: >-
          sum without (reason) (max without (instance) (gridiron_waiting_jobs{reason=~"resources|priority"})) > 0
          and sum without (state) (max without (instance) (gridiron_slots{state="used"})) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Jobs wait while no slot is in use
          description: "`gridiron why JOB` says what keeps one. Queues may be disabled."

      - alert: GridironStartsFailing
        expr: sum without (instance) (increase(gridiron_endings_total{reason="start_failed"}[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: Many jobs fail to start
          description: "`gridiron why JOB` names the step that failed."

      - alert: GridironJobsStuck
        expr: max without (instance) (gridiron_waiting_jobs{reason=~"error|never|dependency_failed"}) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: Jobs wait with the reason {{ $labels.reason }}
          description: They will not start until somebody acts. `gridiron why JOB` says what to do.

      - alert: GridironOutputUndelivered
        expr: max without (instance) (gridiron_undelivered_files) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Jobs' output has not been delivered
          description: The nodes keep it and try again. `gridiron logs JOB` reads it meanwhile.
