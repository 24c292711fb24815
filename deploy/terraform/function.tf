locals {
  # The files that .gcloudignore-function lets gcloud upload.
  repository_root   = "${path.module}/../.."
  function_packages = "{contract,decode,diag,image,inject,oci,pod,reference,setting,version,webhook}"
  function_files = [
    for name in fileset(local.repository_root, "{go.mod,go.sum,function.go,internal/${local.function_packages}/**}") : name
    if !can(regex("_test\\.go$|/testdata/", name))
  ]
}

data "archive_file" "source" {
  count = local.is_function ? 1 : 0

  type        = "zip"
  output_path = "${path.root}/.terraform/${var.name}-source.zip"

  dynamic "source" {
    for_each = local.function_files
    content {
      filename = source.value
      content  = file("${local.repository_root}/${source.value}")
    }
  }
}

# Bucket names are global, so a fixed one could be taken first.
resource "random_id" "bucket" {
  count = local.is_function ? 1 : 0

  byte_length = 6
}

resource "google_storage_bucket" "source" {
  count = local.is_function ? 1 : 0

  project                     = var.project
  name                        = "${var.name}-function-${random_id.bucket[0].hex}"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_object" "source" {
  count = local.is_function ? 1 : 0

  bucket = google_storage_bucket.source[0].name
  name   = "${data.archive_file.source[0].output_sha256}.zip"
  source = data.archive_file.source[0].output_path
}

# The function's build gets a repository of its own, so that it cannot replace the runner image.
resource "google_artifact_registry_repository" "function" {
  count = local.is_function ? 1 : 0

  project       = var.project
  location      = var.region
  repository_id = "${var.name}-function"
  format        = "DOCKER"

  depends_on = [google_project_service.api]
}

resource "google_service_account" "build" {
  count = local.is_function ? 1 : 0

  project      = var.project
  account_id   = "${var.name}-function-build"
  display_name = "${var.name}-function-build"

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "build_writes_logs" {
  count = local.is_function ? 1 : 0

  project = var.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.build[0].member
}

# Cloud Functions copies the source to buckets of its own, which can only be granted by name.
resource "google_project_iam_member" "build_reads_source" {
  count = local.is_function ? 1 : 0

  project = var.project
  role    = "roles/storage.objectViewer"
  member  = google_service_account.build[0].member

  condition {
    title      = "keyferry-function-source"
    expression = "resource.name.startsWith(\"projects/_/buckets/gcf-v2-\")"
  }
}

resource "google_artifact_registry_repository_iam_member" "build_writes_images" {
  count = local.is_function ? 1 : 0

  project    = var.project
  location   = var.region
  repository = google_artifact_registry_repository.function[0].name
  role       = "roles/artifactregistry.writer"
  member     = google_service_account.build[0].member
}

# A grant takes about 2 minutes to work, and the provider does not retry a refused build.
resource "time_sleep" "build_grants" {
  count = local.is_function ? 1 : 0

  create_duration = "3m"

  depends_on = [
    google_project_iam_member.build_writes_logs,
    google_project_iam_member.build_reads_source,
    google_artifact_registry_repository_iam_member.build_writes_images,
  ]
}

resource "google_cloudfunctions2_function" "webhook" {
  count = local.is_function ? 1 : 0

  project  = var.project
  location = var.region
  name     = local.service_name

  build_config {
    runtime           = var.runtime
    entry_point       = "Webhook"
    service_account   = google_service_account.build[0].name
    docker_repository = google_artifact_registry_repository.function[0].id

    source {
      storage_source {
        bucket = google_storage_bucket.source[0].name
        object = google_storage_bucket_object.source[0].name
      }
    }
  }

  service_config {
    service_account_email            = google_service_account.webhook.email
    ingress_settings                 = "ALLOW_ALL"
    available_cpu                    = local.cpu
    available_memory                 = local.memory
    max_instance_request_concurrency = local.concurrency
    min_instance_count               = var.min_instances
    max_instance_count               = local.max_instances
    timeout_seconds                  = local.timeout_seconds
    environment_variables            = local.settings
  }

  depends_on = [time_sleep.build_grants]
}
