locals {
  # A function writes its logs as the Cloud Run service behind it.
  from_webhook = "resource.labels.service_name=${jsonencode(var.service == null ? "" : var.service.name)}"
  decided      = "jsonPayload.message=~\"^(allowed|patched|denied|failed)$\""

  # Each line of a filter must match. A label cannot be removed from a metric later, so there are few.
  webhook_metrics = {
    reviews = {
      title  = "Reviews"
      filter = [local.from_webhook, local.decided]
      labels = { outcome = "EXTRACT(jsonPayload.message)", route = "EXTRACT(jsonPayload.review)" }
    }
    denials = {
      title  = "Denials"
      filter = [local.from_webhook, "jsonPayload.message=\"denied\""]
      labels = { code = "REGEXP_EXTRACT(jsonPayload.detail, \"\\\\[([a-z-]+)\\\\]\")" }
    }
    review_micros = {
      title  = "Review latency in microseconds, 99th percentile"
      filter = [local.from_webhook, local.decided]
      value  = "EXTRACT(jsonPayload.micros)"
    }
    webhook_errors = {
      title  = "Errors of the webhook"
      filter = [local.from_webhook, "severity=\"ERROR\"", "log_id(\"run.googleapis.com/stdout\")"]
    }
    refused_for_room = {
      title  = "Requests refused over the memory budget"
      filter = [local.from_webhook, "jsonPayload.message=\"refused\"", "jsonPayload.status=429"]
    }
  }
  cluster_metrics = {
    failed_calls = {
      title  = "Pods refused because the webhook could not be called"
      type   = "k8s_cluster"
      filter = ["log_id(\"events\")", "jsonPayload.message=~\"failed calling webhook .[a-z]+[.]pods[.]keyferry.:\""]
    }
    start_failures = {
      title  = "Containers whose app was not started"
      type   = "k8s_container"
      filter = ["log_id(\"stderr\")", "textPayload=~\"^keyferry: ((container [^ ]+: )?(the app was not started:|cannot )|.*[[](entrypoint-unknown|stopped-waiting)[]])\""]
    }
    refresh_failures = {
      title  = "Containers whose refresh began to fail"
      type   = "k8s_container"
      filter = ["log_id(\"stderr\")", "textPayload=~\"^keyferry: .*[[]refresh-failed[]]\""]
    }
  }

  metrics = {
    for key, metric in merge(local.webhook_metrics, local.cluster_metrics) :
    key => merge({ type = "cloud_run_revision", labels = {}, value = null }, metric)
    if contains(keys(local.webhook_metrics), key) ? var.service != null : var.watch_clusters
  }

  # What Cloud Monitoring calls them, and how a chart or an alert sums them up.
  series = {
    for key, metric in local.metrics : key => {
      filter   = "metric.type=\"logging.googleapis.com/user/${google_logging_metric.metric[key].name}\" AND resource.type=\"${metric.type}\""
      reducer  = metric.value == null ? "REDUCE_SUM" : "REDUCE_PERCENTILE_99"
      group_by = metric.type == "k8s_container" ? ["resource.label.cluster_name", "resource.label.namespace_name"] : []
    }
  }
}

resource "google_logging_metric" "metric" {
  for_each = local.metrics

  project          = var.project
  name             = "${var.name}/${each.key}"
  description      = each.value.title
  filter           = join("\n", concat(["resource.type=\"${each.value.type}\""], each.value.filter))
  label_extractors = each.value.labels
  value_extractor  = each.value.value

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = each.value.value == null ? "INT64" : "DISTRIBUTION"
    unit        = each.value.value == null ? "1" : "us"

    dynamic "labels" {
      for_each = each.value.labels
      content {
        key = labels.key
      }
    }
  }

  dynamic "bucket_options" {
    for_each = each.value.value[*]
    content {
      explicit_buckets {
        bounds = [500, 1e3, 2.5e3, 1e4, 5e4, 2.5e5, 1e6, 2.5e6, 5e6, 7.5e6, 1e7]
      }
    }
  }
}
