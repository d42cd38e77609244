# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  # After three hours, calls go from just under 1 s to just under 2 s: ten a minute, or one for the rare arm.
  - interval: 1m
    input_series:
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="drifts",le="0.8"}', values: 0+0x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="drifts",le="1"}', values: 0+10x180 1800+0x119}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="drifts",le="1.6"}', values: 0+10x180 1800+0x119}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="drifts",le="2"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="drifts",le="+Inf"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_count{experiment="bot",arm="drifts"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="steady",le="0.8"}', values: 0+0x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="steady",le="1"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="steady",le="1.6"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="steady",le="2"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="steady",le="+Inf"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_count{experiment="bot",arm="steady"}', values: 0+10x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="rare",le="0.8"}', values: 0+0x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="rare",le="1"}', values: 0+1x180 180+0x119}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="rare",le="1.6"}', values: 0+1x180 180+0x119}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="rare",le="2"}', values: 0+1x300}
      - {series: 'tailgate_ttft_seconds_bucket{experiment="bot",arm="rare",le="+Inf"}', values: 0+1x300}
      - {series: 'tailgate_ttft_seconds_count{experiment="bot",arm="rare"}', values: 0+1x300}
      - {series: 'tailgate_total_seconds_bucket{experiment="bot",arm="drifts",le="0.8"}', values: 0+0x300}
      - {series: 'tailgate_total_seconds_bucket{experiment="bot",arm="drifts",le="1"}', values: 0+10x180 1800+0x119}
      - {series: 'tailgate_total_seconds_bucket{experiment="bot",arm="drifts",le="1.6"}', values: 0+10x180 1800+0x119}
      - {series: 'tailgate_total_seconds_bucket{experiment="bot",arm="drifts",le="2"}', values: 0+10x300}
      - {series: 'tailgate_total_seconds_bucket{experiment="bot",arm="drifts",le="+Inf"}', values: 0+10x300}
      - {series: 'tailgate_total_seconds_count{experiment="bot",arm="drifts"}', values: 0+10x300}
    alert_rule_test:
      - {eval_time: 3h, alertname: TailgateTTFTDrift, exp_alerts: []}
      - eval_time: 4h
        alertname: TailgateTTFTDrift
        exp_alerts:
          - exp_labels: {experiment: bot, arm: drifts}
            exp_annotations: {summary: TTFT p95 of bot/drifts is 2.0 times its usual}
      - eval_time: 4h
        alertname: TailgateTotalTimeDrift
        exp_alerts:
          - exp_labels: {experiment: bot, arm: drifts}
            exp_annotations: {summary: Total time p95 of bot/drifts is 2.0 times its usual}

  - interval: 1m
    input_series:
      - {series: 'tailgate_calls_total{experiment="bot",arm="a",ending="ok"}', values: 0+9x90}
      - {series: 'tailgate_calls_total{experiment="bot",arm="a",ending="error"}', values: 0+1x90}
      - {series: 'tailgate_refusals_total{work="proxy",name="bot"}', values: _x20 1+0x69}
      - {series: 'tailgate_refusals_total{work="ingest",name="bot"}', values: 0+5x90}
    alert_rule_test:
      - eval_time: 90m
        alertname: TailgateCallsUnfinished
        exp_alerts:
          - exp_labels: {experiment: bot, arm: a}
            exp_annotations: {summary: 10% of the calls of bot/a do not finish}
      - eval_time: 25m
        alertname: TailgateCallsRefused
        exp_alerts: [{exp_labels: {work: proxy, name: bot}}]
      - {eval_time: 60m, alertname: TailgateCallsRefused, exp_alerts: []}
