package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

const certificate = `'-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----'`

func TestWhatTheToolsSettingsName(t *testing.T) {
	for name, c := range map[string]homeCase{
		"certificates": {
			setUp: "for f in a b; do put ~/ca/$f.pem " + certificate + `; done; put ~/.npmrc 'cafile=${HOME}/ca/a.pem\n# cafile=~/ca/b.pem'`,
			shown: "~/ca/a.pem", closed: "~/ca/b.pem",
		},
		"no key beside a certificate": {
			setUp:  "put ~/me.pem " + certificate + `'\n-----BEGIN EC PARAMETERS-----'; put ~/.config/pip/pip.conf "client-cert = $HOME/me.pem"`,
			closed: "~/me.pem", warned: "--read ~/me.pem",
		},
		"a warning for all else": {
			setUp: `files ~/wheels/a ~/vendor/a ~/src/.env ~/work/a; put ~/.pip/pip.conf "find-links = file://$HOME/wheels"; put ~/.cargo/config.toml 'directory = "vendor"'
				put ~/src/mise.toml 'trusted_config_paths = ["~/work"]\n[env]\n_.file = ".env"\nA = "~/src"'`,
			closed: "~/wheels/a ~/vendor/a ~/src/.env", warned: "--read ~/wheels --read ~/vendor --read ~/src/.env",
		},
		"nothing for a file that the session can write": {
			setUp: "put ~/a.pem " + certificate + "; put npmrc 'cafile=~/a.pem'; link ~/.npmrc $PWD/npmrc", closed: "~/a.pem", warned: "--read ~/a.pem",
		},
		"no secret beside a program": {
			setUp: "files ~/bin/.env ~/bin/rules ~/t/lib/.env ~/t/lib/a; put ~/t/lib/ca.pem " + certificate + "; program ~/bin/get-token; program ~/t/bin/t; link ~/bin/t ~/t/bin/t",
			path:  "~/bin", shown: "~/bin/rules ~/bin/get-token ~/t/lib/a ~/t/lib/ca.pem", closed: "~/bin/.env ~/t/lib/.env",
		},
		"only the project's virtual environments": {
			setUp: "files ~/.virtualenvs/app/a ~/.virtualenvs/other/a; put ~/.local/share/virtualenvs/app-1/.project $PWD; put ~/.local/share/virtualenvs/app-2/.project ~/app",
			shown: "~/.virtualenvs/app/a ~/.local/share/virtualenvs/app-1/a", closed: "~/.virtualenvs/other/a ~/.local/share/virtualenvs/app-2/a",
		},
	} {
		t.Run(name, c.check)
	}
}

func TestSettingsAreFoundWhereverTheirToolLooks(t *testing.T) {
	const names = "~/.nvm/versions/node/v22/etc/npmrc ~/node/etc/npmrc ~/global/etc/npmrc ~/src/uv.toml ~/src/.config/mise.toml ~/.config/mise/config.local.toml ~/.config/jj/conf.d/a.toml"
	m := machine(t, policy.Linux, "src/app")
	sh(t, m, homeScript+"files "+names+" ~/.secrets.sh; program ~/node/bin/node; link ~/bin/node ~/node/bin/node; put ~/mise.toml '_.source = \"~/.secrets.sh\"'")
	m.Env = []string{"HOME=" + m.Home, "PATH=" + m.Home + "/bin:/usr/bin", "NPM_CONFIG_PREFIX=" + m.Home + "/global"}
	built, err := Build(m, Options{})
	must(t, err)
	for name := range strings.FieldsSeq(names) {
		if !m.HasCopy(&built.Policy, m.Abs(name)) {
			t.Errorf("the session has no copy of %s", name)
		}
	}
	if !strings.Contains(fmt.Sprint(built.Warnings), "~/.secrets.sh seems to hold a secret") {
		t.Errorf("the warnings are %v", built.Warnings)
	}
}
