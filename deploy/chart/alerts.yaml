# Prometheus rules for the webhook, scraped as the job keyferry.
groups:
- name: keyferry
  rules:
  - alert: KeyferryDown
    expr: absent(up{job="keyferry"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No replica of the webhook is up, so new Pods that need it are refused. Do not delete the registration.
  - alert: KeyferryUnreachable
    expr: >-
      sum(increase(apiserver_admission_webhook_rejection_count{name=~".+[.]pods[.]keyferry", error_type="calling_webhook_error"}[5m])) > 0
    labels: {severity: critical}
    annotations:
      summary: The API server has refused Pods because it could not call the webhook. Run keyferry doctor.
  - alert: KeyferryFailing
    expr: sum(increase(keyferry_reviews_total{outcome="failed"}[5m])) > 0
    labels: {severity: critical}
    annotations:
      summary: The webhook has hit an internal error. Its log has the cause.
  - alert: KeyferrySlow
    expr: histogram_quantile(0.99, sum by (le) (rate(keyferry_review_duration_seconds_bucket[5m]))) > 5
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Reviews near the API server's timeout of 10 s. A slow registry is the usual cause.
  - alert: KeyferryDenialsJumped
    expr: sum(increase(keyferry_reviews_total{outcome="denied"}[5m])) > 20
    labels: {severity: warning}
    annotations:
      summary: Many Pods are being denied. keyferry_denials_total has the codes.
  - alert: KeyferryOutOfRoom
    expr: sum(increase(keyferry_refusals_total{status="429"}[5m])) > 10
    labels: {severity: warning}
    annotations:
      summary: The webhook refuses requests because its memory budget is spent. Look for very large Pods, or add replicas.
