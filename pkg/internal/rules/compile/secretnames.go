package compile

import (
	"path/filepath"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const secretWords = `secrets?|credentials?|creds|tokens?|passwords?`

var (
	// secretFile matches keys, the usual files of logins, and data or a shell's file whose name ends in a word such as "token".
	// It leaves other source code alone.
	secretFile = lazy.Regexp(`\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfstate|tfvars)$|^id_(rsa|dsa|ecdsa|ed25519)[^.]*$|_history$` +
		`|^\.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd|dev\.vars)$|^(auth|client_secret.*|service[_-]?account.*)\.(json|toml|ya?ml)$` +
		`|(^|[._ -])(` + secretWords + `|passwd|(api|access|private|secret)[_ -]?keys?|kubeconfig|(recovery|backup)[_ -]codes)` +
		`(\.(json|ya?ml|toml|txt|ini|cfg|conf|csv|xml|properties|\w*sh))?$`)
	// secretDir matches a path through a directory in which people keep secrets.
	secretDir = lazy.Regexp(`(^|/)\.?(` + secretWords + `|keys)/`)
)

// SecretName reports whether a file's name says that it holds a secret, or a copy of one.
// The name may be a path, whose directories then count too. That of a directory ends in a slash.
func SecretName(name string) bool {
	says := func(name string) bool { return dotenv.Matches(name) || secretFile().MatchString(name) }
	dir, name := filepath.Split(strings.ToLower(name))
	return secretDir().MatchString(dir) || (name != "" && (says(name) || backupfile.Of(name, says)))
}
