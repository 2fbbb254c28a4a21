# Prometheus rules for a scrape job named "collage".
groups:
  - name: collage
    rules:
      - alert: CollageExporterDown
        expr: up{job="collage"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics, so the wall may be down"
      - alert: CollageNodeDown
        expr: collage_node_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} is absent or does not answer"
      - alert: CollageBarrierStalled
        expr: rate(collage_barrier_rounds_total[1m]) == 0 and collage_barrier_wait_seconds > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Barrier {{ $labels.barrier }} waits, and releases nobody"
      - alert: CollageWallIncomplete
        expr: collage_findings{kind=~"members|no-master|two-masters|name"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "collage check reports: {{ $labels.kind }}"
      - alert: CollageWallDegraded
        expr: collage_finding_info{level=~"slow|warning"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "collage check reports {{ $labels.node }}: {{ $labels.kind }}"
