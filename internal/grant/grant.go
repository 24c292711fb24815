// Package grant writes the gcloud commands that give a workload access to a secret.
package grant

import (
	"cmp"
	"strings"

	"github.com/keyferry/keyferry/internal/reference"
)

// Secret returns the command that lets member read the secret. For a berglas
// secret that is the object; its key takes a grant of its own.
func Secret(s reference.Secret, member string) string {
	if s.IsBerglas() {
		return command(member, "roles/storage.objectViewer", "storage", "buckets", "add-iam-policy-binding", "gs://"+s.Bucket)
	}
	args := []string{"secrets", "add-iam-policy-binding", s.Name, "--project=" + s.Project}
	if strings.HasPrefix(s.Name, "-") { // gcloud would read it as a flag
		args[2], _, _ = strings.Cut(s.Resource(), "/versions/")
	}
	if s.Location != "" {
		args = append(args, "--location="+s.Location)
	}
	return command(member, "roles/secretmanager.secretAccessor", args...)
}

// Key returns the command that lets member decrypt with a Cloud KMS key, given by its resource name.
func Key(key, member string) string {
	return command(member, "roles/cloudkms.cryptoKeyDecrypter", "kms", "keys", "add-iam-policy-binding", key)
}

// GoogleAccount returns the IAM member for a Google service account.
func GoogleAccount(email string) string { return "serviceAccount:" + email }

// KubernetesAccount returns the IAM member for a ServiceAccount of a GKE cluster
// in the given project. What is empty stands as a word in capitals.
func KubernetesAccount(project, number, namespace, name string) string {
	return "principal://iam.googleapis.com/projects/" + cmp.Or(number, "PROJECT_NUMBER") +
		"/locations/global/workloadIdentityPools/" + cmp.Or(project, "PROJECT_ID") + ".svc.id.goog" +
		"/subject/ns/" + cmp.Or(namespace, "NAMESPACE") + "/sa/" + cmp.Or(name, "SERVICE_ACCOUNT")
}

func command(member, role string, args ...string) string {
	line := "gcloud"
	for _, arg := range append(args, "--role="+role, "--member="+member) {
		line += " " + quote(arg)
	}
	return line
}

// quote keeps a word one word in a shell: people paste these lines.
func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:=@"
	if strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
