package compile

import (
	"strings"
	"testing"
)

func TestSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env .env.production prod.env .envrc id_rsa id_ed25519_sk Server.PEM key.p12 credentials credentials.json.bak github-token.txt secrets.yaml .npmrc auth.json api_key .secrets.sh secrets.zsh .dev.vars a/secrets/db.txt .keys/",
		false: ".env.example id_rsa.pub token.go tokenizer.json secrets.rb auth.ts password_reset.html keyboard.txt README.md keys design-tokens/a.css .env/ build.sh",
	} {
		for name := range strings.FieldsSeq(names) {
			if SecretName(name) != want {
				t.Errorf("SecretName(%q) is not %t", name, want)
			}
		}
	}
}
