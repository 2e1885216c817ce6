# Alert rules for Prometheus. List this file under rule_files, and name the scrape job "legato".

groups:
  - name: legato
    rules:
      - alert: LegatoDown
        expr: up{job="legato"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or refuses the key that Prometheus sends."

      - alert: LegatoFailing
        expr: |
          sum by (model) (rate(legato_streams_failed_total[5m]))
            / sum by (model) (rate(legato_streams_opened_total[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 2% of {{ $labels.model }}'s utterances fail. The log has the causes."

      - alert: LegatoRefusing
        expr: |
          sum by (key) (rate(legato_streams_refused_total[5m]))
            / sum by (key) (rate(legato_streams_refused_total[5m]) + rate(legato_streams_opened_total[5m]))
            > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of {{ $labels.key }}'s utterances are refused. Add capacity, or raise its max_streams."

      - alert: LegatoNearlyFull
        expr: avg_over_time(legato_utilization[5m]) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over 85% full. Add capacity before callers are refused."

      # One second suits a GPU, or Piper on any CPU. Raise it for a large model on a CPU.
      - alert: LegatoSlowToStart
        expr: |
          histogram_quantile(0.95, sum by (le, model) (rate(legato_first_audio_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.model }}'s utterances take more than a second to start."

      - alert: LegatoGaps
        expr: |
          sum by (model) (rate(legato_underruns_total[5m]))
            / sum by (model) (rate(legato_audio_seconds_total[5m])) > 1 / 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}'s listeners hear more than one gap in ten minutes of speech."
