# For "promtool test rules". Each fault lasts for twenty minutes, beside something that is well.

rule_files: [../../deploy/alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="legato", instance="well"}', values: 1x20}
      - {series: 'up{job="legato", instance="ill"}', values: 0x20}
      - {series: 'legato_utilization{instance="well"}', values: 0.8x20}
      - {series: 'legato_utilization{instance="ill"}', values: 0.9x20}
      - {series: 'legato_streams_opened_total{model="well", key="well"}', values: 0+1000x20}
      - {series: 'legato_streams_opened_total{model="ill", key="ill"}', values: 0+1000x20}
      - {series: 'legato_streams_failed_total{model="well", key="well"}', values: 0+10x20}
      - {series: 'legato_streams_failed_total{model="ill", key="ill"}', values: 0+30x20}
      - {series: 'legato_streams_refused_total{model="well", key="well"}', values: 0+5x20}
      - {series: 'legato_streams_refused_total{model="ill", key="ill"}', values: 0+20x20}
      - {series: 'legato_audio_seconds_total{model="well", key="well"}', values: 0+6000x20}
      - {series: 'legato_audio_seconds_total{model="ill", key="ill"}', values: 0+6000x20}
      - {series: 'legato_underruns_total{model="well", key="well"}', values: 0+5x20}
      - {series: 'legato_underruns_total{model="ill", key="ill"}', values: 0+20x20}
      - {series: 'legato_first_audio_seconds_bucket{model="well", le="1.0"}', values: 0+99x20}
      - {series: 'legato_first_audio_seconds_bucket{model="well", le="2.5"}', values: 0+100x20}
      - {series: 'legato_first_audio_seconds_bucket{model="well", le="+Inf"}', values: 0+100x20}
      - {series: 'legato_first_audio_seconds_bucket{model="ill", le="1.0"}', values: 0+90x20}
      - {series: 'legato_first_audio_seconds_bucket{model="ill", le="2.5"}', values: 0+100x20}
      - {series: 'legato_first_audio_seconds_bucket{model="ill", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname, instance, model, key) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="LegatoDown", instance="ill"}', value: 1}
          - {labels: '{alertname="LegatoFailing", model="ill"}', value: 1}
          - {labels: '{alertname="LegatoRefusing", key="ill"}', value: 1}
          - {labels: '{alertname="LegatoNearlyFull", instance="ill"}', value: 1}
          - {labels: '{alertname="LegatoSlowToStart", model="ill"}', value: 1}
          - {labels: '{alertname="LegatoGaps", model="ill"}', value: 1}
