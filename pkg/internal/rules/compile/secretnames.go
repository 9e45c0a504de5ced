package compile

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/sys/backupfile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/dotenv"
	"github.com/nd7-dev/nd7/pkg/internal/sys/glob"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// secretFile matches keys, the usual files of logins, and data whose name ends in a word such as "token". It leaves source code alone.
var secretFile = lazy.Regexp(`\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|ovpn|tfstate|tfvars)$|^id_(rsa|dsa|ecdsa|ed25519)[^.]*$|_history$` +
	`|^\.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd)$|^(auth|client_secret.*|service[_-]?account.*)\.(json|toml|ya?ml)$` +
	`|(^|[._ -])(secrets?|credentials?|creds|tokens?|passwords?|passwd|(api|access|private|secret)[_ -]?keys?|kubeconfig|(recovery|backup)[_ -]codes)` +
	`(\.(json|ya?ml|toml|txt|ini|cfg|conf|csv|xml|properties))?$`)

// SecretName reports whether a file's name says that it holds a secret, or a copy of one.
func SecretName(name string) bool {
	says := func(name string) bool { return dotenv.Matches(name) || secretFile().MatchString(name) }
	name = strings.ToLower(name)
	return says(name) || backupfile.Of(name, says)
}

// hideInOtherRepositories keeps the secrets of a repository hidden where one of the user's grants opens it only for reading.
// before is a policy without those grants.
func (b *builder) hideInOtherRepositories(grants []policy.Rule, before *policy.Policy) error {
	for _, r := range slices.Clone(grants) {
		_, fromPreset := r.Source.Preset()
		if r.Kind != policy.Read || fromPreset || r.Source == policy.FromCore || b.RepositoryRoot(r.Path) != r.Path {
			continue
		}
		if !before.Closed(policy.Command, r.Path) || b.planted(r.Path) || b.System.Within(b.Policy.Project, r.Path) {
			continue
		}
		files, err := SecretsIn(r.Path)
		if err != nil {
			return err
		}
		for _, file := range files {
			b.add(policy.Rule{Kind: policy.Hide, Path: file, Source: fromHome})
		}
	}
	return nil
}

// SecretsIn returns the .env files below a directory, and the other files with the name of a secret,
// unless the directory is a repository that tracks them, as it does a test's key.
func SecretsIn(root string) (files []string, err error) {
	tracked := map[string]bool{}
	_ = git.At(root).Tracked(func(name string) { tracked[filepath.Join(root, name)] = true }) // Without an index, more is hidden.
	searched := policy.Patterns{System: policy.Linux, Rules: []policy.Rule{dotenv.Rule(root)}}
	directories := 0
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && len(searched.In(path).Rules) == 0:
			return fs.SkipDir
		case entry.IsDir():
			directories++
		case entry.Type().IsRegular() && (dotenv.Matches(entry.Name()) || (!tracked[path] && SecretName(entry.Name()))):
			files = append(files, path)
		}
		if directories > glob.MaxDirectories || len(files) > maxMatches {
			return fmt.Errorf("%s is too large to search for its secrets: name a directory inside it", root)
		}
		return nil
	})
	return slices.DeleteFunc(files, func(path string) bool { return policy.CheckPath(path) != nil }), err
}
