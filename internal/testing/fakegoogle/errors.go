package fakegoogle

import (
	"cmp"
	"net/http"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The reasons that Google gives with PermissionDenied.
const (
	IAMDenied         = "IAM_PERMISSION_DENIED"
	ScopeInsufficient = "ACCESS_TOKEN_SCOPE_INSUFFICIENT"
	ServiceDisabled   = "SERVICE_DISABLED"
	BillingDisabled   = "BILLING_DISABLED"
	PerimeterViolated = "SECURITY_POLICY_VIOLATED"
)

// denials has each reason's message, and the name that Storage has for it.
var denials = map[string]struct{ message, inStorage string }{
	IAMDenied:         {"Permission 'access' denied for resource (or it may not exist).", "forbidden"},
	ScopeInsufficient: {"Request had insufficient authentication scopes.", "insufficientPermissions"},
	ServiceDisabled:   {"The API has not been used in project " + ProjectNumber + " before or it is disabled.", "accessNotConfigured"},
	BillingDisabled:   {"This API method requires billing to be enabled.", "accountDisabled"},
	PerimeterViolated: {"Request is prohibited by organization's policy. vpcServiceControlsUniqueIdentifier: 8e042d53",
		"vpcServiceControls"},
}

// Denial returns PermissionDenied with an ErrorInfo, for a Fault to return.
func Denial(reason string) error {
	info := &errdetails.ErrorInfo{Reason: reason, Domain: "googleapis.com",
		Metadata: map[string]string{"consumer": "projects/" + ProjectNumber}}
	st, _ := status.New(codes.PermissionDenied, cmp.Or(denials[reason].message, "Denied.")).WithDetails(info) // it fails only on OK
	return st.Err()
}

func errorInfo(err error) *errdetails.ErrorInfo {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info
		}
	}
	return nil
}

func httpStatus(err error) int {
	return cmp.Or(map[codes.Code]int{
		codes.Unauthenticated:   http.StatusUnauthorized,
		codes.PermissionDenied:  http.StatusForbidden,
		codes.NotFound:          http.StatusNotFound,
		codes.ResourceExhausted: http.StatusTooManyRequests,
		codes.Unavailable:       http.StatusServiceUnavailable,
	}[status.Code(err)], http.StatusBadRequest)
}

// writeError answers with a gRPC status as Google's REST APIs do.
func writeError(w http.ResponseWriter, err error) {
	body := map[string]any{"code": httpStatus(err), "message": status.Convert(err).Message(), "status": code.Code(status.Code(err)).String()} //nolint:gosec // a small number
	if info := errorInfo(err); info != nil {
		body["details"] = []map[string]any{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": info.GetReason(),
			"metadata": info.GetMetadata()}}
	}
	writeJSON(w, httpStatus(err), map[string]any{"error": body})
}

// writeStorageError answers in Storage's older form, which has no ErrorInfo.
func writeStorageError(w http.ResponseWriter, err error) {
	writeJSON(w, httpStatus(err), map[string]any{"error": map[string]any{
		"code": httpStatus(err), "message": status.Convert(err).Message(),
		"errors": []map[string]string{{"reason": denials[errorInfo(err).GetReason()].inStorage}},
	}})
}
