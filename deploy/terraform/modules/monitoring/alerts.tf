locals {
  alerts = {
    webhook_errors = {
      title = "the webhook is failing"
      above = 0
      help  = "It hit an internal error or could not start. Read the service's log at severity ERROR."
    }
    refused_for_room = {
      title = "the webhook's memory budget is spent"
      above = 10
      help  = "It answers 429, which the API server retries. Look for very large Pods, or keep more instances warm."
    }
    review_micros = {
      title = "reviews near their timeout"
      above = var.latency_threshold_seconds * 1e6
      help  = "A slow registry is the usual cause. Give the containers a command."
    }
    denials = {
      title = "denials have jumped"
      above = var.denials_threshold
      help  = "The dashboard has their codes, and the service's log has the Pods."
    }
    failed_calls = {
      title = "the API server cannot call the webhook"
      above = 0
      help  = "New Pods that need Keyferry are refused. Run keyferry doctor. Do not delete the registration."
    }
    start_failures = {
      title = "apps are not starting"
      above = 0
      help  = "The runner could not get a secret or run the app. kubectl describe pod has the cause."
    }
    refresh_failures = {
      title = "refreshes are failing"
      above = 0
      help  = "The apps run on with their last good values. A runner logs this once, so the alert closes by itself; keyferry-runner status shows whether it still fails."
    }
  }
}

# Cloud Monitoring refuses an alert until it has heard of its metric, and the provider does not retry.
resource "time_sleep" "metrics_known" {
  create_duration = "3m"
  triggers        = { for key, metric in google_logging_metric.metric : key => metric.name }
}

resource "google_monitoring_alert_policy" "metric" {
  for_each = { for key, alert in local.alerts : key => alert if contains(keys(local.metrics), key) }

  project               = var.project
  display_name          = "Keyferry: ${each.value.title}"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = local.metrics[each.key].title

    condition_threshold {
      filter          = local.series[each.key].filter
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.above
      duration        = "0s"

      aggregations {
        alignment_period     = "300s"
        per_series_aligner   = "ALIGN_DELTA"
        cross_series_reducer = local.series[each.key].reducer
        group_by_fields      = local.series[each.key].group_by
      }
    }
  }

  # A log-based metric has no data, and not zero, once its lines stop.
  alert_strategy {
    auto_close = "1800s"
  }

  documentation {
    content = each.value.help
  }

  depends_on = [time_sleep.metrics_known]
}

# No log line or metric of the service counts a request that never reaches it.
resource "google_monitoring_uptime_check_config" "health" {
  count = var.service == null ? 0 : 1

  project      = var.project
  display_name = "${var.name}-health"
  period       = "60s"
  timeout      = "10s"

  monitored_resource {
    type   = "uptime_url"
    labels = { project_id = var.project, host = trimprefix(var.service.url, "https://") }
  }

  http_check {
    path         = "/health"
    use_ssl      = true
    validate_ssl = true
  }

  # One that an alert names cannot be deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "google_monitoring_alert_policy" "unreachable" {
  count = var.service == null ? 0 : 1

  project               = var.project
  display_name          = "Keyferry: the webhook is unreachable"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "Its health check fails from several regions"

    condition_threshold {
      filter          = "metric.type=\"monitoring.googleapis.com/uptime_check/check_passed\" AND resource.type=\"uptime_url\" AND metric.label.check_id=\"${google_monitoring_uptime_check_config.health[0].uptime_check_id}\""
      comparison      = "COMPARISON_GT"
      threshold_value = 1
      duration        = "60s"

      aggregations {
        alignment_period     = "300s"
        per_series_aligner   = "ALIGN_NEXT_OLDER"
        cross_series_reducer = "REDUCE_COUNT_FALSE"
      }
    }
  }

  documentation {
    content = local.alerts.failed_calls.help
  }
}
