package sync

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keyferry/keyferry/internal/contract"
	"github.com/keyferry/keyferry/internal/diag"
	"github.com/keyferry/keyferry/internal/sync/synced"
)

// A fieldSet is one map's part of an entry in managedFields. Its keys are f:NAME.
type fieldSet map[string]json.RawMessage

// differs reports whether applying would change the Secret. What others have added to it is theirs, and does not count.
func differs(stored, wanted *corev1.Secret) bool {
	var applied struct {
		Data     fieldSet `json:"f:data"`
		Metadata struct {
			Labels      fieldSet `json:"f:labels"`
			Annotations fieldSet `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	for _, entry := range stored.ManagedFields {
		if entry.Manager == contract.SyncAccount && entry.FieldsV1 != nil {
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &applied) // the API server wrote it
		}
	}
	sameText := func(a, b string) bool { return a == b }
	return !matches(stored.Data, wanted.Data, applied.Data, bytes.Equal) ||
		!matches(stored.Labels, wanted.Labels, applied.Metadata.Labels, sameText) ||
		!matches(stored.Annotations, wanted.Annotations, applied.Metadata.Annotations, sameText) ||
		!synced.IsOwner(wanted.OwnerReferences[0].UID, stored)
}

// matches reports whether stored has all that is wanted, and nothing else that we applied before.
func matches[V any](stored, wanted map[string]V, applied fieldSet, equal func(V, V) bool) bool {
	for key, value := range wanted {
		if had, has := stored[key]; !has || !equal(had, value) {
			return false
		}
	}
	for field := range applied {
		key, isKey := strings.CutPrefix(field, "f:")
		if _, isWanted := wanted[key]; isKey && !isWanted {
			return false
		}
	}
	return true
}

func isRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

var othersWords = regexp.MustCompile(`(?s)(denied (?:the )?request|failed calling webhook "[^"]*").*`)

// explain describes a failed write. It leaves out the text of a validation, a policy or a webhook, which may quote a value.
func explain(err error, wanted *corev1.Secret) diag.Diagnostic {
	if isRace(err) {
		return diag.Errorf(diag.SyncConflict, "someone else wrote Secret %s at the same time", wanted.Name).WithFix("sync again")
	}
	message := othersWords.ReplaceAllString(err.Error(), "$1")
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		var faults []string
		for _, cause := range status.ErrStatus.Details.Causes {
			if cause.Field != "" {
				faults = append(faults, cause.Field+": "+string(cause.Type))
			}
		}
		if faults != nil {
			message = "it is not a valid " + string(wanted.Type) + " Secret (" + strings.Join(faults, ", ") + ")"
		}
	}
	return diag.Errorf(diag.WriteFailed, "cannot write Secret %s: %s", wanted.Name, message)
}
