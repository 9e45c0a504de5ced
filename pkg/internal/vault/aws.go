package vault

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/nd7-dev/nd7/pkg/internal/proxy/sigv4"
	"github.com/nd7-dev/nd7/pkg/internal/rules/config"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
)

// renewBefore is how long before they expire a profile's credentials are read again.
const renewBefore = time.Minute

// profile provides the credentials of one AWS profile.
type profile struct {
	vault *Vault
	name  string

	mu    sync.Mutex
	login secret.Login
}

func (v *Vault) newSigner(name string, l secret.Login) *sigv4.Signer {
	return &sigv4.Signer{KeyID: l.Placeholder, Credentials: &profile{vault: v, name: name, login: l}}
}

// Retrieve renews the credentials if they are about to expire. It does so with the variables under which they were first read.
func (p *profile) Retrieve(context.Context) (aws.Credentials, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if expires := p.login.AWS.Expires; !expires.IsZero() && time.Until(expires) < renewBefore {
		now, err := p.vault.Policy()
		if err != nil {
			return aws.Credentials{}, err
		}
		m := p.vault.Machine
		m.Env = p.login.AWS.In(m.Env)
		logins, err := config.ReadSecret(m, now, p.name, true)
		if err == nil {
			p.login = logins[0]
		} else if time.Now().After(expires) {
			return aws.Credentials{}, err
		}
	}
	return aws.Credentials{AccessKeyID: p.login.AWS.KeyID, SecretAccessKey: p.login.Value, SessionToken: p.login.AWS.Token}, nil
}

// withAWSProfiles gives the session files of its own, which have only the granted profiles, with placeholders for their keys.
func (v *Vault) withAWSProfiles(env environ.Env) (environ.Env, error) {
	var settings, keys string
	var names, placeholders []string
	for _, name := range slices.Sorted(maps.Keys(v.logins)) {
		spec, _ := secret.Parse(name) // It has been read.
		if l := v.logins[name][0]; l.AWS != nil {
			names, placeholders = append(names, spec.Profile), append(placeholders, l.Placeholder)
			settings += l.AWS.Settings
			keys += "[" + spec.Profile + "]\naws_access_key_id = " + l.Placeholder + "\naws_secret_access_key = " + l.Placeholder + "\n"
		}
	}
	if names == nil {
		return env, nil
	}
	for _, file := range []struct{ variable, name, content string }{{"AWS_CONFIG_FILE", "aws/config", settings}, {"AWS_SHARED_CREDENTIALS_FILE", "aws/credentials", keys}} {
		path, err := v.share(file.name, []byte(file.content))
		if err != nil {
			return nil, err
		}
		env = env.With(file.variable, path)
	}
	// The tools would take a key from the variables first, and fail on what the session has of it.
	if key := v.base.Get("AWS_SECRET_ACCESS_KEY"); key == "" || slices.Contains(placeholders, key) {
		for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} {
			if v.base.Get(name) != "" {
				env = env.With(name, "")
			}
		}
	}
	chosen := names[0]
	for _, preferred := range []string{"default", v.base.Get("AWS_PROFILE")} {
		if slices.Contains(names, preferred) {
			chosen = preferred
		}
	}
	return env.With("AWS_PROFILE", chosen).With("AWS_DEFAULT_PROFILE", chosen), nil
}
