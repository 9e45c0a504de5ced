package redact

import (
	"strings"
	"testing"
)

const (
	random  = "Zk3vQ9xT7mB2wL5nR8cY"
	ghToken = "ghp_" + random + "0123456789abcdef"
)

var redactor = Redactor{
	Values:       []string{"known-by-its-value", "postgres", "short"},
	Placeholders: map[string]string{"served-by-the-proxy": "ghp_nd7placeholder0123456789"},
	Lacks:        func(variable string) bool { return variable != "SET" && variable != "KEPT_INDEX" },
}

// In each case, «a» is cut, and «a→b» is replaced by b.
var cases = map[Syntax][]string{
	Shell: {
		`export «→nd7_withheld_»GH_TOKEN=«hunter» # for gh`,
		`export A=1 «→nd7_withheld_»DB_PASSWORD='«it'\''s $ecret»' B="2"; «→nd7_withheld_»X_KEY="«a \"b\" c»" run`,
		"export «→nd7_withheld_»A_SECRET=«a,b»\r\nexport «→nd7_withheld_»A_SECRET=$'«a\\tb»'\r\n",
		`export «→nd7_withheld_»DB_PW=«hunter» TOKEN_COUNT=5000 «→nd7_withheld_»A_TOKEN=«5000»`,
		`export «→nd7_withheld_»npm_token=«hunter»`,
		`export «→nd7_withheld_»ANY=«` + ghToken + `→nd7_withheld» «→nd7_withheld_»OTHER="«known-by-its-value→nd7_withheld»"`,
		`export GH_TOKEN=«served-by-the-proxy→ghp_nd7placeholder0123456789»`,
		`# export OLD_TOKEN=«hunter» and the token: «hunter22»`,
		`: "${API_KEY:=«hunter»}"`,
		`export «→nd7_withheld_»A_TOKEN="${A_TOKEN:-«hunter»}"`,
		`alias api='curl -H "Authorization: «Bearer hunter»" --token «hunter22» -d "{\"a\": 1}"'`,
		`alias db="«→nd7_withheld_»PGPASSWORD=«hunter» psql"`,
		`post '{"password": "«hunter»"}'`,
		`set -gx «→nd7_withheld_»GH_TOKEN «hunter»; set --export «→nd7_withheld_»A_SECRET '«a b»'`,
		`SETUVAR --export «→nd7_withheld_»GH_TOKEN:«hunter»`,
		`export PIP_INDEX_URL=https://«u:hunter@»corp.test/simple`,
		`export «→nd7_withheld_»KEPT_INDEX=https://«u:hunter@»corp.test/simple`,
		`export «→nd7_withheld_»DATABASE_URL="postgresql://«u:hunter@»db/app" «→nd7_withheld_»https_proxy=«u:hunter@»proxy:8080`,
		`export «→nd7_withheld_»MAVEN_OPTS="-Xmx1g -Drepo.password=«hunter22» -Da=b"`,
		"export «→nd7_withheld_»A_KEY=\"«-----BEGIN RSA PRIVATE KEY-----\nMIIEow+/\nAAAA==\n-----END RSA PRIVATE KEY-----»\"\nnext",
		`psql -U «postgres→nd7_withheld»; PATH=/usr/lib/postgresql/bin; short`,
		`npm config set //r.test/:_authToken «` + random + `»`,
		`alias me='curl -u me:«hunter22» https://api.test'`,

		`export TOKEN=$(gh auth token) A_TOKEN="$(pass show "a b")" B_TOKEN=` + "`cat ~/.t`" + ` C_TOKEN=$TOKEN D_TOKEN="${TOKEN}"`,
		`set -gx GH_TOKEN (gh auth token); set -q A_TOKEN; or set -e A_TOKEN B_TOKEN`,
		`export SSH_AUTH_SOCK=/run/agent.sock GPG_TTY=$(tty) SSH_KEY=~/.ssh/id_ed25519 A_KEY=$HOME/.ssh/id GPG_KEY=0xABCDEF0123456789`,
		`export PASSWORD_STORE_DIR=~/.pass PASSWORD_STORE_CLIP_TIME=45 GCM_CREDENTIAL_STORE=gpg TOKENIZERS_PARALLELISM=false`,
		`export npm_config_update_notifier_and_more=false HF_HOME=/data/hf_hub_models_and_datasets_cache`,
		`FZF_KEY='^T' WIDGET_KEY='\C-r'; key[Up]="${terminfo[kcuu1]}"; bindkey '^P' insert-password; zle -N get-token _get_the_token_widget`,
		`printf "Password: "; read -rs password; echo "token: $token"; read -s "pass?Your password: "`,
		`[ "$TOKEN" = "none" ] || [[ $A_SECRET == hunter22 ]] || : "${A_TOKEN:?must be set}"`,
		`case $1 in --password=*) password=${1#*=} ;; --token) token=$2 ;; esac; local key=name secret=default`,
		`complete -W "--password --token list" x; _arguments '--token=[the token]:token:_files'; compdef _pass pass`,
		`opts="--encrypt-password --fail-at-the-very-end"; pat='*.(#i)p[bgp]m(-.)'`,
		`alias token='gh auth token' gsecret="git secret"; git config credential.helper store`,
		`curl -H "Authorization: Bearer $TOKEN" -u "me:$TOKEN" "https://me:${TOKEN}@a.test/?token=$TOKEN"; docker run -u 1000:1000`,
		"# Enter your password: it's needed.\n# The token is in the vault.\nexport A_TOKEN=\nexport EDITOR=vi",
		`grep -- '-----BEGIN RSA PRIVATE KEY-----' "$1"`,
	},
	Data: {
		// npm and Yarn 1
		"\ufeff_auth=«aHVudGVy»\r\nregistry = https://«u:hunter@»npm.test/ ; ours\r\n# _auth=«hunter»\n//npm.test/:_authToken=«hun;ter»\n//npm.test/:_password=\"«hunter»\"\n",
		"//a/:_authToken=${SET}\n//b/:_authToken=«${UNSET}»\nalways-auth=true\nauth-type=legacy\n@design-tokens:registry=https://npm.test/repo/@my.org/",
		"proxy=http://«u:hun/t@er@»proxy:8080\nhttps-proxy=«u:hunter@»proxy.test:8080\nnoproxy=a,b",
		`registry="https://«u@a.test:hun'ter@»[::1]:80/@a.b" mirrors=http://a/,http://«u:hunter@»b/feed@v1.2/`,
		"registry=https://npm.test/«" + random + "→nd7_withheld»/me/?a=1&key=«hunter→nd7_withheld»&sig=«" + random + "→nd7_withheld»",
		"registry \"https://«" + random + "@»npm.test\"\n\"//npm.test/:_authToken\" \"«hunter»\"\n",
		`key="«-----BEGIN PRIVATE KEY-----\nMIIEow+/AAAAAAAAAAAA\n-----END PRIVATE KEY-----»"`,
		"_authToken=«known-by-its-value»\n_authToken=«" + ghToken + "»\nother=«known-by-its-value→nd7_withheld»",
		// YAML
		"npmAuthToken: &t «hunter→\"\"» # ours\nnpmScopes:\n  secret-santa:\n    npmAuthIdent: '«u:it''s»'\n    npmAuthToken: *t\n    npmAlwaysAuth: true\n",
		"a: {npmAuthToken: «hunter→\"\"», npmRegistryServer: https://npm.test}\npassword: «|\n  aHVudGVy\n  aHVudGVy→\"\"»\nnext: 1\n",
		"BUNDLE_GEMS__CORP__TEST: \"«u:hunter»\"\nBUNDLE_BUILD__PG: \"--with-pg\"\nBUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: \"https://gems.test\"",
		"channels:\n  - https://conda.test/t/«ab-0b5c1f9e-3d7a-4c21-9e0f-5a6b7c8d9e0f→nd7_withheld»/ours\n",
		// TOML
		"[install.scopes]\n\"@secret\" = { url = \"https://npm.test\", token = \"«hunter»\" }\nsecrets = \"https://npm.test\"\nb = { password = \"$npm_pass\" }\npassword = «123456→0»",
		"[registry]\nglobal-credential-providers = [\"cargo:token\"]\ntoken = \"\"\"«\nhunter»\"\"\"\n[tools]\ngit-secret = \"latest\"\n[env]\nA_TOKEN = \"{{env.B}}\"\nB_TOKEN = '«hunter»'",
		// JSON
		`{"auths":{"r":{"auth":"«aHVudGVy»","identitytoken":"«a\"b»"}},"credsStore":"desktop","HttpHeaders":{"X":"«hunter»"},"password":«1234→0»,"detachKeys":"ctrl-e"}`,
		"{\n  \"github-oauth\": {\n    \"github.com\": \"«hunter»\"\n  },\n  \"gitlab-token\": {\n    \"a\": {\"token\": \"«hunter»\"}\n  },\n  \"secret\": null,\n  \"password\": «1234→0»,\n  \"a\": 1\n}",
		// XML
		"<server><id>a</id><username>me</username><password>«hun&amp;ter»</password><passphrase>\n  «a b»\n</passphrase><privateKey>${user.home}/.ssh/id</privateKey></server>",
		"<password>${env.PASSWORD}</password><password><![CDATA[«a<b»]]></password><!-- <password>«{aHVudGVy=}»</password> a <password> goes here --><a/>",
		"<httpHeaders><property><name>Private-Token</name>\n<value>«hunter»</value></property><property><name>Accept</name><value>all</value></property></httpHeaders>",
		`<add key="nuget.org" value="https://api.test/v3/index.json" /><add key="Username" value="me" /><add key="ClearTextPassword" value="«hunter»" />`,
		// Java's properties
		"repoPassword=«Pa$sw0rd (1)»\nsigning.password : «{hunter»\ngpr.key=«hun\\\n  ter»\nsigning.keyId=ABCDEF01\norg.gradle.jvmargs=-Xmx1g -Dhttp.proxyPassword=«hunter» -Da=b\nkeyStorePassword=«!hunter»",
		"artifactoryPw=«hunter»\nnexusPass «hunter»\nnexus.password\t«hunter»\r\n<!--\n  password here\n-->",
		// git
		"[url \"https://«x:hunter@»github.com/\"]\n\tinsteadOf = https://github.com/\n[http]\n\textraHeader = «Authorization: Basic aHVudGVy»\n[github] token = «hunter»\n[sendemail]\n\tsmtppass = «a b»\n",
		"[credential]\n\thelper = \"!f() { echo password=«hunter»; }; f\"\n\thelper = \"!f() { \\\n password=«hunter»; }; f\"\n\thelper = \"!echo \\\"password=«hunter»\\\"\"",
		"[credential \"https://a.test\"]\n\thelper = !gh auth git-credential\n\thelper = \"!f() { echo \\\"password=$GH_TOKEN\\\"; }; f\"\n\tusername = me\n\tcredentialStore = gpg\n" +
			"[user]\n\tsigningkey = ABCDEF0123456789\n\tsigningKey = key::ssh-ed25519 AAAAC3NzaC1lZDI1NTE5\n[alias]\n\tsecrets = log --grep secret\n[http]\n\tsslKey = /etc/ssl/me.key\n[github]\n\ttoken = !pass show github",
		"url = ssh://git@a.test:22/a.git\nurl = https://me@a.test/MyProject2024Backend\nurl = https://gist.github.com/5f0c1d7e9b5f0c1d7e9b\nurl = https://a.test/5f0c1d7e9b5f0c1d7e9b.git\nurl = git@a.test:a/b",
		// Go and pip
		"a = https://pip.test/pypi-all2024prod01/snapshots20240115/releases2024q1/«deadbeef20240115cafe→nd7_withheld»/«k3x9qzt7mb2wl5nr8→nd7_withheld»/simple",
		"GOPROXY=https://«u:hunter@»go.test,direct\nGOAUTH=netrc\nindex-url = https://u:«served-by-the-proxy→ghp_nd7placeholder0123456789»@pip.test/simple\nkeyring-provider = subprocess",
	},
	Code: {
		`credentials { username "me"; password "«hunter»" }; password = '«hun$ter»'; password = repoPassword; password = findProperty("a"); password "$repoPassword"`,
		`credentials(HttpHeaderCredentials) { name = "Private-Token"; value = "«hunter»" }`,
	},
}

// split returns a case's text before and after.
func split(marked string) (in, want string) {
	for {
		before, rest, found := strings.Cut(marked, "«")
		in += before
		want += before
		if !found {
			return in, want
		}
		var change string
		change, marked, _ = strings.Cut(rest, "»")
		from, to, _ := strings.Cut(change, "→")
		in += from
		want += to
	}
}

func TestOnlySecretsAreCut(t *testing.T) {
	for syntax, texts := range cases {
		for _, marked := range texts {
			in, want := split(marked)
			if got := string(redactor.Text(syntax, []byte(in))); got != want {
				t.Errorf("from\n%s\ngot\n%s\nwant\n%s", in, got, want)
			}
		}
	}
}

func TestVariable(t *testing.T) {
	for entry, want := range map[string]string{
		"EDITOR=vi": "vi", "PWD=/a": "/a", "A_TOKEN=0": "0", "TOKEN_COUNT=5000": "5000", "DB_PW=hunter": "", "A_TOKEN_FILE=/a": "/a", "npm_config_https_proxy=http://proxy:8080": "http://proxy:8080",
		"A_TOKEN=hunter": "", "A=" + ghToken: "", "DATABASE_URL=postgres://u:hunter@db/app": "", "A_WEBHOOK=https://a.test/b": "",
		"BUNDLE_GEMS__CORP__TEST=u:hunter": "", "npm_config_https_proxy=u:hunter@proxy:8080": "", "npm_config_proxy=http://u:hun/ter@proxy": "",
		"PIP_INDEX_URL=https://u:hunter@pip.test/simple":         "https://pip.test/simple",
		"GOPROXY=https://u:hunter@go.test,direct":                "https://go.test,direct",
		"npm_config_registry=https://npm.test/" + random + "/me": "https://npm.test/nd7_withheld/me",
	} {
		name, value, _ := strings.Cut(entry, "=")
		if got, secret := Variable(name, value); got != want || secret != (want != value) {
			t.Errorf("%s became %q, %v", entry, got, secret)
		}
	}
}
