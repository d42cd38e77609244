# Alerts on latency that drifts, in any state of an experiment, and on a server in trouble.
groups:
  - name: tailgate-latency
    rules:
      - record: arm:tailgate_ttft_seconds:p95_1h
        expr: |
          histogram_quantile(0.95, sum by (experiment, arm, le) (rate(tailgate_ttft_seconds_bucket[1h])))
          and sum by (experiment, arm) (increase(tailgate_ttft_seconds_count[1h])) >= 200
      - record: arm:tailgate_total_seconds:p95_1h
        expr: |
          histogram_quantile(0.95, sum by (experiment, arm, le) (rate(tailgate_total_seconds_bucket[1h])))
          and sum by (experiment, arm) (increase(tailgate_total_seconds_count[1h])) >= 200
      # The week's median hour is the baseline, so a slow creep shows as well as a jump.
      - alert: TailgateTTFTDrift
        expr: arm:tailgate_ttft_seconds:p95_1h / quantile_over_time(0.5, arm:tailgate_ttft_seconds:p95_1h[7d]) > 1.3
        for: 30m
        annotations:
          summary: 'TTFT p95 of {{ $labels.experiment }}/{{ $labels.arm }} is {{ printf "%.1f" $value }} times its usual'
      - alert: TailgateTotalTimeDrift
        expr: arm:tailgate_total_seconds:p95_1h / quantile_over_time(0.5, arm:tailgate_total_seconds:p95_1h[7d]) > 1.3
        for: 30m
        annotations:
          summary: 'Total time p95 of {{ $labels.experiment }}/{{ $labels.arm }} is {{ printf "%.1f" $value }} times its usual'
      # Errors are in neither histogram.
      - alert: TailgateCallsUnfinished
        expr: |
          sum by (experiment, arm) (rate(tailgate_calls_total{ending!="ok"}[1h])) / sum by (experiment, arm) (rate(tailgate_calls_total[1h])) > 0.05
          and sum by (experiment, arm) (increase(tailgate_calls_total[1h])) >= 200
        for: 15m
        annotations:
          summary: '{{ humanizePercentage $value }} of the calls of {{ $labels.experiment }}/{{ $labels.arm }} do not finish'

  - name: tailgate-server
    rules:
      - alert: TailgateDatabaseDown
        expr: tailgate_database_up == 0
        for: 1m
      - alert: TailgateRecordsDropped
        expr: increase(tailgate_records_dropped_total[10m]) > 0
      # A counter appears with its first refusal, which increase() alone would miss.
      - alert: TailgateCallsRefused
        expr: |
          increase(tailgate_refusals_total{work="proxy"}[10m]) > 0
          or tailgate_refusals_total{work="proxy"} unless last_over_time(tailgate_refusals_total{work="proxy"}[1h] offset 10m)
