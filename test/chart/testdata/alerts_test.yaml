rule_files: [../../../deploy/chart/alerts.yaml]
tests:
- name: a busy day with one replica down
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'up{job="keyferry",pod="b"}', values: 0+0x10}
  - {series: 'keyferry_reviews_total{outcome="patched"}', values: 0+1000x10}
  - {series: 'keyferry_reviews_total{outcome="denied"}', values: 0+2x10}
  - {series: 'keyferry_reviews_total{outcome="failed"}', values: 1+0x10}
  - {series: 'keyferry_refusals_total{status="401"}', values: 0+100x10}
  - {series: 'apiserver_admission_webhook_rejection_count{name="wrap.pods.keyferry",error_type="no_error"}', values: 0+2x10}
  - {series: 'apiserver_admission_webhook_rejection_count{name="another.example.com",error_type="calling_webhook_error"}', values: 0+2x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="1"}', values: 0+1000x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="7.5"}', values: 0+1002x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="+Inf"}', values: 0+1002x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples: []
- name: no replica is up
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 0+0x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryDown"}', value: 1}
- name: no replica is left
  interval: 1m
  input_series:
  - {series: 'up{job="other"}', values: 1+0x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryDown"}', value: 1}
- name: the API server cannot call it
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'apiserver_admission_webhook_rejection_count{name="wrap.pods.keyferry",error_type="calling_webhook_error"}', values: 1+1x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryUnreachable"}', value: 1}
- name: one internal error
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'keyferry_reviews_total{outcome="failed"}', values: 0+0x8 1 1}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryFailing"}', value: 1}
- name: slow reviews
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="5"}', values: 0+90x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="7.5"}', values: 0+100x10}
  - {series: 'keyferry_review_duration_seconds_bucket{le="+Inf"}', values: 0+100x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferrySlow"}', value: 1}
- name: denials jump
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'keyferry_reviews_total{outcome="denied"}', values: 0+0x7 10 30 50}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryDenialsJumped"}', value: 1}
- name: over the memory budget
  interval: 1m
  input_series:
  - {series: 'up{job="keyferry",pod="a"}', values: 1+0x10}
  - {series: 'keyferry_refusals_total{status="429"}', values: 0+5x10}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - {labels: '{alertname="KeyferryOutOfRoom"}', value: 1}
