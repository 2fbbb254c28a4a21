rule_files: [alerts.yml]
tests:
  - interval: 15s
    input_series:
      - {series: 'up{job="collage",instance="head"}', values: 1x50 0x10}
      - {series: 'collage_node_up{node="left"}', values: 1 0 1x48 0x10}
      - {series: 'collage_barrier_rounds_total{barrier="swap"}', values: 0+900x48 43200x12}
      - {series: 'collage_barrier_wait_seconds{barrier="swap"}', values: 0x48 15+15x12}
      - {series: 'collage_findings{kind="members"}', values: 0 1 0x48 1x10}
      - {series: 'collage_finding_info{kind="clock",level="warning",node="left"}', values: 1x60}
    promql_expr_test:
      # A restart within a minute wakes nobody.
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="CollageExporterDown"}', value: 1}
          - {labels: '{alertname="CollageNodeDown"}', value: 1}
          - {labels: '{alertname="CollageBarrierStalled"}', value: 1}
          - {labels: '{alertname="CollageWallIncomplete"}', value: 1}
          - {labels: '{alertname="CollageWallDegraded"}', value: 1}
