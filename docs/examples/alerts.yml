groups:
  - name: memtrace
    rules:
      - alert: MemoryWillReachLimit
        expr: predict_linear(memtrace_cgroup_used_bytes[30m], 6 * 3600) > memtrace_cgroup_limit_bytes
        # Longer than the range above, so that one jump, as when a cache fills, does not fire it.
        for: 45m
        annotations:
          summary: "{{ $labels.instance }} will reach its memory limit within 6 hours"
          line: >-
            {{ range printf "topk(1, deriv(memtrace_line_live_bytes{instance=%q}[30m]) > 0)" $labels.instance | query -}}
            {{ .Labels.function }} ({{ .Labels.source }}) gains {{ .Value | humanize1024 }}B a second
            {{- end }}
      - alert: MemtraceLosesEvents
        expr: increase(memtrace_lost_events_total[10m]) > 0
        annotations:
          summary: "memtrace on {{ $labels.instance }} has lost events, so its figures may be wrong"
