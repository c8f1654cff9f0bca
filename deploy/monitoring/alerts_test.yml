# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: A restart raises nothing, and an outage does
    interval: 1m
    input_series:
      - { series: 'up{instance="head:6470",job="gridiron-server"}', values: 1 0 1x5 0x10 }
      - { series: 'gridiron_leader{instance="head:6470",job="gridiron-server"}', values: 1 stale 1x5 stale }
      - { series: 'up{job="gridiron-execd",host="node1"}', values: 0x20 }
    alert_rule_test:
      - { alertname: GridironServerDown, eval_time: 8m }
      - alertname: GridironServerDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: "head:6470", job: gridiron-server }
            exp_annotations:
              summary: The server at head:6470 does not answer
              description: See `systemctl status gridiron-server` there.
      - { alertname: GridironNoLeader, eval_time: 8m }
      - alertname: GridironNoLeader
        eval_time: 12m
        exp_alerts: &no-leader
          - exp_labels: { severity: critical, job: gridiron-server }
            exp_annotations:
              summary: No server leads the cluster
              description: Jobs run on, and none starts. Most of the servers must be up, and reach each other.

  - name: Of three servers one fails and another takes the lead, until a second fails
    interval: 1m
    input_series:
      - { series: 'up{instance="a:6470",job="gridiron-server"}', values: 1x4 0x25 }
      - { series: 'up{instance="b:6470",job="gridiron-server"}', values: 1x30 }
      - { series: 'up{instance="c:6470",job="gridiron-server"}', values: 1x19 0x10 }
      - { series: 'gridiron_leader{instance="a:6470",job="gridiron-server"}', values: 1x4 stale }
      - { series: 'gridiron_leader{instance="b:6470",job="gridiron-server"}', values: 0x4 1x14 0x10 }
      - { series: 'gridiron_leader{instance="c:6470",job="gridiron-server"}', values: 0x19 stale }
      - { series: 'gridiron_server_up{instance="a:6470",job="gridiron-server",server="a"}', values: 1x4 stale }
      - { series: 'gridiron_server_up{instance="b:6470",job="gridiron-server",server="a"}', values: _x5 0x14 stale }
      - { series: 'gridiron_server_up{instance="b:6470",job="gridiron-server",server="c"}', values: _x5 1x14 stale }
      - { series: 'gridiron_host_trouble{instance="a:6470",job="gridiron-server",host="node2",state="down"}', values: 1x4 stale }
      - { series: 'gridiron_host_trouble{instance="b:6470",job="gridiron-server",host="node2",state="down"}', values: _x5 1x14 stale }
    alert_rule_test:
      - { alertname: GridironServerUnheard, eval_time: 8m }
      - alertname: GridironServerUnheard
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, server: a }
            exp_annotations:
              summary: The leader does not hear from server a
              description: It is down, cut off or refused. `gridiron servers` says how many more may fail.
      # Its ten minutes began under the first leader.
      - alertname: GridironHostDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, host: node2, state: down }
            exp_annotations:
              summary: node2 is down
              description: Its exec daemon has no link to the server.
      - { alertname: GridironNoLeader, eval_time: 18m }
      - { alertname: GridironNoLeader, eval_time: 25m, exp_alerts: *no-leader }

  - name: A follower that cannot write counts no failed commit
    interval: 1m
    input_series:
      - { series: 'gridiron_store_unwritable{instance="a:6470",job="gridiron-server"}', values: 0x15 }
      - { series: 'gridiron_store_unwritable{instance="b:6470",job="gridiron-server"}', values: 0x10 1x5 }
      - { series: 'gridiron_commit_failures_total{instance="b:6470",job="gridiron-server"}', values: 0x15 }
    alert_rule_test:
      - { alertname: GridironStoreUnwritable, eval_time: 9m }
      - alertname: GridironStoreUnwritable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, instance: "b:6470", job: gridiron-server }
            exp_annotations:
              summary: The server at b:6470 cannot write its store
              description: If it is the only one, submits are refused meanwhile. Look for a full or failing disk under its state folder.

  - name: One failed commit is enough
    interval: 1m
    input_series:
      - { series: 'gridiron_commit_failures_total{instance="head:6470",job="gridiron-server"}', values: 0x10 1x5 }
    alert_rule_test:
      - { alertname: GridironStoreUnwritable, eval_time: 9m }
      - alertname: GridironStoreUnwritable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, instance: "head:6470", job: gridiron-server }
            exp_annotations:
              summary: The server at head:6470 cannot write its store
              description: If it is the only one, submits are refused meanwhile. Look for a full or failing disk under its state folder.

  - name: Commits go from 10 ms to a second
    interval: 1m
    input_series:
      - { series: 'gridiron_commit_seconds_sum{instance="head:6470",job="gridiron-server"}', values: 0+0.6x29 18+60x30 }
      - { series: 'gridiron_commit_seconds_count{instance="head:6470",job="gridiron-server"}', values: 0+60x60 }
    alert_rule_test:
      - { alertname: GridironCommitsSlow, eval_time: 40m }
      - alertname: GridironCommitsSlow
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, instance: "head:6470", job: gridiron-server }
            exp_annotations:
              summary: A commit takes more than half a second
              description: Every command waits for one. Give the state folder a faster or a less busy disk.

  - name: Scheduling goes from a tenth of the time to two thirds
    interval: 1m
    input_series:
      - { series: 'gridiron_scheduling_seconds_sum{instance="head:6470",job="gridiron-server"}', values: 0+6x29 180+40x30 }
    alert_rule_test:
      - { alertname: GridironSchedulerBusy, eval_time: 40m }
      - alertname: GridironSchedulerBusy
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning, instance: "head:6470", job: gridiron-server }
            exp_annotations:
              summary: The server spends more than half of its time on scheduling
              description: Commands are slow meanwhile. Look for very many waiting jobs whose requests all differ.

  - name: A reboot raises nothing, and a host that stays away does
    interval: 1m
    input_series:
      - { series: 'gridiron_host_trouble{instance="head:6470",job="gridiron-server",host="node1",state="down"}', values: 1x4 stale }
      - { series: 'gridiron_host_trouble{instance="head:6470",job="gridiron-server",host="node2",state="down"}', values: 1x20 }
    alert_rule_test:
      - { alertname: GridironHostDown, eval_time: 8m }
      - alertname: GridironHostDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, host: node2, state: down }
            exp_annotations:
              summary: node2 is down
              description: Its exec daemon has no link to the server.

  - name: An unreachable host with jobs is named at once
    interval: 1m
    input_series:
      - { series: 'gridiron_unreachable_runs{instance="head:6470",job="gridiron-server",host="node2"}', values: _x5 3x5 }
    alert_rule_test:
      - { alertname: GridironHostUnreachable, eval_time: 4m }
      - alertname: GridironHostUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, host: node2 }
            exp_annotations:
              summary: node2 is unreachable, and has jobs
              description: They may be running on, and they wait for it to return. If it is gone for good, `gridiron revoke` gives them up.

  - name: A sick host is told from one that is down
    interval: 1m
    input_series:
      - { series: 'gridiron_host_trouble{instance="head:6470",job="gridiron-server",host="node1",state="sick"}', values: 1x20 }
      - { series: 'gridiron_host_trouble{instance="head:6470",job="gridiron-server",host="node2",state="down"}', values: 1x20 }
    alert_rule_test:
      - { alertname: GridironHostSick, eval_time: 3m }
      - alertname: GridironHostSick
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, host: node1, state: sick }
            exp_annotations:
              summary: node1 cannot start jobs
              description: "`qstat -f -explain E` says why."

  - name: A lost GPU is told of, and a driver that is slow to answer once is not
    interval: 1m
    input_series:
      - { series: 'gridiron_lost_gpus{instance="head:6470",job="gridiron-server",host="node1"}', values: 1x10 }
      - { series: 'gridiron_lost_gpus{instance="head:6470",job="gridiron-server",host="node2"}', values: _x3 8 stale }
    alert_rule_test:
      - alertname: GridironGPULost
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, host: node1 }
            exp_annotations:
              summary: node1 has lost a GPU
              description: No job gets it, and the host's other GPUs go on. `gridiron doctor` there says what the driver reports.

  - name: One host of three is not many, and two are
    interval: 1m
    input_series:
      - { series: 'gridiron_hosts{instance="head:6470",job="gridiron-server",state="up"}', values: 2x10 1x10 }
      - { series: 'gridiron_hosts{instance="head:6470",job="gridiron-server",state="down"}', values: 1x21 }
      - { series: 'gridiron_hosts{instance="head:6470",job="gridiron-server",state="sick"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: GridironManyHostsLost, eval_time: 10m }
      - alertname: GridironManyHostsLost
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical, job: gridiron-server }
            exp_annotations:
              summary: More than a quarter of the hosts are down or sick
              description: Look for what they share, such as a switch or a file server.

  - name: Held jobs on an idle cluster raise nothing, and ready ones do
    interval: 1m
    input_series:
      - { series: 'gridiron_slots{instance="head:6470",job="gridiron-server",state="used"}', values: 0x90 }
      - { series: 'gridiron_waiting_jobs{instance="head:6470",job="gridiron-server",reason="hold"}', values: 5x90 }
      - { series: 'gridiron_waiting_jobs{instance="head:6470",job="gridiron-server",reason="resources"}', values: 0x40 2x49 }
    alert_rule_test:
      - { alertname: GridironNothingRuns, eval_time: 60m }
      - alertname: GridironNothingRuns
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server }
            exp_annotations:
              summary: Jobs wait while no slot is in use
              description: "`gridiron why JOB` says what keeps one. Queues may be disabled."

  - name: A stray failure and users' own errors raise nothing, and a run of failed starts does
    interval: 1m
    input_series:
      - { series: 'gridiron_endings_total{instance="head:6470",job="gridiron-server",reason="start_failed"}', values: 0x5 1x14 1+5x10 }
      - { series: 'gridiron_endings_total{instance="head:6470",job="gridiron-server",reason="exit_status"}', values: 0+50x31 }
    alert_rule_test:
      - { alertname: GridironStartsFailing, eval_time: 18m }
      - alertname: GridironStartsFailing
        eval_time: 28m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server, reason: start_failed }
            exp_annotations:
              summary: Many jobs fail to start
              description: "`gridiron why JOB` names the step that failed."

  - name: Only jobs that cannot start by themselves are stuck
    interval: 1m
    input_series:
      - { series: 'gridiron_waiting_jobs{instance="head:6470",job="gridiron-server",reason="error"}', values: 1x70 }
      - { series: 'gridiron_waiting_jobs{instance="head:6470",job="gridiron-server",reason="never"}', values: 0x70 }
      - { series: 'gridiron_waiting_jobs{instance="head:6470",job="gridiron-server",reason="resources"}', values: 900x70 }
    alert_rule_test:
      - { alertname: GridironJobsStuck, eval_time: 50m }
      - alertname: GridironJobsStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: info, job: gridiron-server, reason: error }
            exp_annotations:
              summary: Jobs wait with the reason error
              description: They will not start until somebody acts. `gridiron why JOB` says what to do.

  - name: A retry that succeeds raises nothing
    interval: 1m
    input_series:
      - { series: 'gridiron_undelivered_files{instance="head:6470",job="gridiron-server"}', values: 2x20 0x9 1x70 }
    alert_rule_test:
      - { alertname: GridironOutputUndelivered, eval_time: 80m }
      - alertname: GridironOutputUndelivered
        eval_time: 95m
        exp_alerts:
          - exp_labels: { severity: warning, job: gridiron-server }
            exp_annotations:
              summary: Jobs' output has not been delivered
              description: The nodes keep it and try again. `gridiron logs JOB` reads it meanwhile.
