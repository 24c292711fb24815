package contract

// A container that sets one of these does not read its secrets with the metadata server's token.
const (
	// CredentialsVariable names the file of Application Default Credentials.
	CredentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS" //nolint:gosec // a name
	// SecretsDirVariable names a directory that takes Google's place.
	SecretsDirVariable = "KEYFERRY_SECRETS_DIR"
)
