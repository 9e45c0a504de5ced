package git

import "strings"

// identityKeys say whose a commit is.
var identityKeys = []string{"user.name", "user.email", "user.signingkey", "commit.gpgsign", "gpg.format"}

// IdentityAt returns the entries of GIT_CONFIG_PARAMETERS with which a repository has the identity that it would have
// in the place of another. An includeIf can choose the identity by the repository's path.
func (u User) IdentityAt(r, place Repository) (parameters []string) {
	at := func(where Repository) settings {
		return load(u.Home, u.configFiles(r), func(condition, file string) bool { return u.holds(condition, file, where, nil) }).values
	}
	here, there := at(r), at(place)
	for _, name := range identityKeys {
		if v := there.last(name); v.text != "" && v != here.last(name) {
			parameters = append(parameters, parameter(name, v.text))
		}
	}
	return parameters
}

func parameter(name, value string) string {
	return "'" + name + "=" + strings.ReplaceAll(value, "'", `'\''`) + "'"
}
