package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// randomToken has no well-known beginning.
const randomToken = "Zk3vQ9xT7mB2wL5nR8cY"

// settingsWithSecrets has @ where a secret goes. Each file names corp.test, which must stay.
var settingsWithSecrets = map[string]string{
	".bashrc":                      "# corp.test\nexport NPM_TOKEN=@\n",
	".zshrc":                       "# corp.test\nexport A_PASSWORD='@'\n",
	".oh-my-zsh/custom/work.zsh":   "# corp.test\n# export OLD_TOKEN=@\n",
	".config/fish/conf.d/a.fish":   "# corp.test\nset -gx A_TOKEN @\n",
	".gitconfig":                   "[url \"https://me:@@corp.test/\"]\n\tinsteadOf = corp:\n[include]\n\tpath = .gitconfig.local\n",
	".gitconfig.local":             "[http \"https://corp.test\"]\n\textraHeader = Authorization: Bearer @\n",
	".npmrc":                       "registry=https://corp.test/\n//corp.test/:_authToken=@\n",
	".yarnrc.yml":                  "npmRegistryServer: https://corp.test\nnpmAuthToken: @\n",
	".bunfig.toml":                 "[install]\nregistry = { url = \"https://corp.test\", token = \"@\" }\n",
	".config/pip/pip.conf":         "[global]\nindex-url = https://me:@@corp.test/simple\n",
	".config/uv/uv.toml":           "index-url = \"https://corp.test/" + randomToken + "/simple\"\n",
	".config/go/env":               "GOPROXY=https://me:@@corp.test\n",
	".cargo/config.toml":           "[registries.corp]\nindex = \"sparse+https://corp.test/\"\ntoken = \"@\"\n",
	".m2/settings.xml":             "<settings><servers><server><id>corp.test</id><password>@</password></server></servers></settings>\n",
	".gradle/gradle.properties":    "repoUrl=https://corp.test\nrepoPassword=@\n",
	".bundle/config":               "BUNDLE_MIRROR__ALL: \"https://corp.test\"\nBUNDLE_CORP__TEST: \"me:@\"\n",
	".config/composer/config.json": `{"config": {"bearer": {"corp.test": "@"}}}`,
	".nuget/NuGet/NuGet.Config":    `<corp.test><add key="ClearTextPassword" value="@" /></corp.test>`,
	".docker/config.json":          `{"auths": {"corp.test": {"auth": "@"}}}`,
}

func writeSettings(w *harness.Workspace, secret string) (names []string) {
	for name, content := range settingsWithSecrets {
		w.Write("~/"+name, strings.Replace(content, "@", secret, 1))
		names = append(names, "~/"+name)
	}
	return names
}

func TestSettingsShowNoSecret(t *testing.T) {
	for _, flags := range [][]string{nil, {"--without", "home"}, {"--read", "~"}, {"--without", "node,python,git,system"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			harness.EachMode(t, func(w *harness.Workspace) {
				names := writeSettings(w, secret)
				const search = `grep -rhs -e made-up -e ` + randomToken + ` ~/.[a-z]* /dev/nd7; cat "$NPM_CONFIG_USERCONFIG" "$PIP_CONFIG_FILE"; git config -l`
				w.Sh(search).Says(secret, randomToken)
				w.Run(search+"; cat "+strings.Join(names, " "), flags...).Says("corp.test").Lacks(secret, randomToken)
			})
		})
	}
}

func TestACopyTakesTheFilesPlace(t *testing.T) {
	w := newWorkspace(t)
	names := writeSettings(w, secret)
	w.ND7("run", "sh", "-c", "grep -L corp.test "+strings.Join(names, " ")).Prints("").Says("withheld: the secrets in ", "~/.m2/settings.xml")
	w.Run("cat ~/.yarnrc.yml ~/.docker/config.json").OK().Prints("npmRegistryServer: https://corp.test\nnpmAuthToken: \"\"\n" + `{"auths": {"corp.test": {"auth": ""}}}`)
	w.Run("echo x >> ~/.yarnrc.yml").Refused()
	w.Run("cat ~/.bashrc", "--read", "~/.bashrc").OK().Says(secret)
	w.Run("cat ~/.bashrc", "--without", "credentials").OK().Says(secret)
	w.Run("cat ~/.bashrc", "--hide", "~/.bashrc").Lacks("corp.test")
	w.Write("~/.bashrc", strings.Repeat("#\n", 1<<20))
	w.Run("wc -c < ~/.bashrc").OK().Prints("0\n").Says("~/.bashrc looks empty")
}

func TestWithoutMountsAFileStaysOrItsToolIsLedOrItIsHidden(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.bashrc", "alias a=b\n")
	w.Write("~/.yarnrc.yml", "npmRegistryServer: https://corp.test\nnpmAuthToken: ${NPM_TOKEN}\n")
	w.Write("~/.npmrc", "registry=https://corp.test/\n")
	w.Run(`cat ~/.bashrc ~/.yarnrc.yml ~/.npmrc; echo "$NPM_CONFIG_USERCONFIG"`, "--reduced").OK().
		Prints(w.Sh("cat ~/.bashrc ~/.yarnrc.yml ~/.npmrc; echo").Out).Lacks("is hidden")
	writeSettings(w, secret)
	w.Run("cat ~/.bashrc", "--reduced").Refused().Says("~/.bashrc has a secret, so it is hidden", "--read "+w.Path("~/.bashrc")).Lacks("~/.npmrc has a secret")
	const led = `grep -L corp.test "$NPM_CONFIG_USERCONFIG" "$PIP_CONFIG_FILE" "$GOENV" "$BUNDLE_USER_CONFIG" "$ZDOTDIR/.zshrc" ` +
		`"$CARGO_HOME/config.toml" "$GRADLE_USER_HOME/gradle.properties" "$DOCKER_CONFIG/config.json"`
	w.Run(led, "--reduced").Prints("").Lacks("grep:")
	// One variable cannot lead pip to both of its files.
	w.Write("~/.pip/pip.conf", "[global]\nrequire-virtualenv = true\n")
	w.Run(`echo "$PIP_CONFIG_FILE"`, "--reduced").Prints("\n").Says("~/.config/pip/pip.conf has a secret")
}

func TestAMacLeadsGitAndZshToTheirCopies(t *testing.T) {
	w := newWorkspace(t)
	w.PlayMac()
	writeSettings(w, secret)
	w.Run(`git config -l; cat "$ZDOTDIR/.zshrc"`).OK().Says("url.https://corp.test/.insteadof", "nd7_withheld_A_PASSWORD", "~/.bashrc has a secret").Lacks(secret)
}

func TestALoginShellKeepsTheSessionsVariables(t *testing.T) {
	w := harness.NewForge(newWorkspace(t))
	variables := []string{"GH_TOKEN=" + w.Token, "KEPT_TOKEN=kept-by-the-user", "OTHER_TOKEN=" + secret, "PIP_INDEX_URL=https://me:" + secret + "@corp.test/simple"}
	w.Setenv(variables...)
	w.Write("~/.bash_profile", ". ~/.bashrc\n")
	w.Write("~/.bashrc", "export "+strings.Join(variables, "\nexport ")+"\nexport COPY="+secret+"\nexport MADE_TOKEN=$(echo made) ALSO_TOKEN=$GH_TOKEN\n")
	const show = `bash -lc 'echo "${GH_TOKEN-unset} ${ALSO_TOKEN:-unset} $KEPT_TOKEN ${OTHER_TOKEN-unset} ${COPY-unset} $MADE_TOKEN $PIP_INDEX_URL"'`
	const rest = " kept-by-the-user unset unset made https://corp.test/simple\n"
	w.Sh(show).OK().Says(w.Token, secret)
	w.Run(show, "--env", "KEPT_TOKEN").OK().Prints("unset unset" + rest)
	s := w.Start("--env", "KEPT_TOKEN", "--secret", "github")
	placeholder := s.Command(`printf %s "$GH_TOKEN"`).OK().Says("ghp_nd7").Out
	s.Command(show).OK().Prints(placeholder + " " + placeholder + rest)
	s.Revoke("--secret", "github").OK()
	s.Command("cat ~/.bashrc").OK().Lacks(w.Token, secret)
}

func TestAVariableShowsNoPassword(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("npm_config_https_proxy=me:"+secret+"@proxy.test:8080", "npm_config_proxy=http://me:"+secret+"@proxy.test:8080",
		"npm_config_registry=https://corp.test/"+randomToken+"/")
	w.ND7("run", "env").OK().Says("npm_config_registry=https://corp.test/nd7_withheld/", "withheld: npm_config_https_proxy, npm_config_proxy, npm_config_registry (set, but to the address without").Lacks(secret, randomToken)
	w.Run("env", "--env", "npm_config_registry").OK().Says(randomToken)
}

func TestASecretThatIsAddedLaterNeverShows(t *testing.T) {
	for _, flags := range [][]string{nil, {"--without", "home"}} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			w := newWorkspace(t)
			w.Write("~/dotfiles/bashrc", "alias a=b\n")
			w.Write("~/.oh-my-zsh/custom/a.zsh", "alias a=b\n")
			w.Sh("cd ~/dotfiles && git init -q && git add -A && ln -s dotfiles/bashrc ~/.bashrc").OK()
			s := w.Start(flags...)
			s.Said().Lacks("git tracks")
			const line = "export A_TOKEN=" + secret
			for step, change := range []string{"echo '" + line + " # 0' >> ~/.bashrc", "sed -i --follow-symlinks 's/0$/1/' ~/.bashrc", "sed -i 's/1$/2/' ~/.bashrc"} {
				w.Sh(change).OK()
				w.Eventually("the change arrives", func() bool {
					return strings.HasSuffix(s.Floor("cat ~/.bashrc").Lacks(secret).Out, fmt.Sprintln("A_TOKEN= #", step))
				})
			}
			w.Write("~/.zshrc", line+" # new\n")
			w.Write("~/.oh-my-zsh/custom/b.zsh", line)
			w.Eventually("a new file arrives", func() bool { return strings.Contains(s.Command("cat ~/.zshrc").Lacks(secret).Out, "# new") })
			s.Command("cat ~/.oh-my-zsh/custom/*.zsh").Says("alias a=b").Lacks(secret)
		})
	}
}

func TestACopyNeverReachesTheUsersDotfiles(t *testing.T) {
	const commit = "git -c user.name=a -c user.email=a@example.com commit -qm edit"
	const bashrc = "export A_TOKEN=" + secret + "\n"
	dotfiles := func(t *testing.T, dir string) *harness.Workspace {
		w := newWorkspace(t)
		w.Write(dir+"/bashrc", bashrc)
		w.Write(dir+"/zshrc", "alias a=b\n")
		w.Write(dir+"/nvim/init.lua", "")
		w.Sh("cd " + dir + ` && ln -s "$PWD/bashrc" ~/.bashrc && ln -s "$PWD/zshrc" ~/.zshrc && git init -q && git add -A && ` + commit).OK()
		return w
	}
	edit := func(s *harness.Session, dir string) {
		s.Command("cd " + dir + " && sed -i s/=b/=c/ zshrc && " + commit + " zshrc").OK()
		s.Command("cd " + dir + "; cat bashrc ~/.bashrc; sed -i s/A/B/ bashrc; git add -A; " + commit + " -a").Lacks(secret)
		s.Sh("cd " + dir + " && cat bashrc && git show HEAD:bashrc HEAD:zshrc").OK().Prints(bashrc + bashrc + "alias a=c\n")
	}
	t.Run("in the project", func(t *testing.T) {
		s := dotfiles(t, ".").Start()
		s.Said().Says("~/.bashrc has a secret, so it is hidden")
		edit(s, ".")
	})
	t.Run("granted later", func(t *testing.T) {
		s := dotfiles(t, "~/dotfiles").Start()
		s.Allow("--write", "~/dotfiles").OK()
		s.Command("cat ~/dotfiles/zshrc && echo >> ~/dotfiles/zshrc").Refused().Says("alias a=b")
		s.Allow("--write", "~/dotfiles/zshrc").OK()
		edit(s, "~/dotfiles")
	})
	t.Run("in the project's repository", func(t *testing.T) {
		w := dotfiles(t, ".")
		w.Sh("cd nvim && nd7 run --project . -- sh -c 'echo a > init.lua; cat ~/.zshrc ~/.bashrc; " + commit + " -a'").Says("alias a=b").Lacks(secret)
		w.Sh("git show HEAD:bashrc").OK().Prints(bashrc)
	})
}

func TestALinkThatASessionMadeGetsNoCopy(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Write("~/other/.env", "NAME=of-another-project\nA_TOKEN="+secret+"\n")
		w.Sh(`ln -s ~/other/.env npmrc && ln -s "$PWD/npmrc" ~/.npmrc && cat ~/.npmrc`).OK().Says("of-another-project")
		w.Run(`cat ~/.npmrc ~/other/.env "$NPM_CONFIG_USERCONFIG"`).Lacks("of-another-project", secret)
	})
}

func TestGitReadsItsSettingsWithoutTheirSecrets(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Write("~/.config/git/config", "[a]\n\tfirst = xdg\n\tlast = xdg\n")
		w.Write("~/.gitconfig", "[a]\n\tlast = home\n[includeIf \"gitdir:**\"]\n\tpath = dotfiles/git/work\n[credential]\n\thelper = \"!f() { echo username=me; echo password=$PASS; }; f\"\n")
		w.Write("~/dotfiles/git/work", "[user]\n\tsigningkey = ABCDEF0123456789\n[include]\n\tpath = local\n")
		w.Write("~/dotfiles/git/local", "[user]\n\temail = me@corp.test\n[github]\n\ttoken = "+secret+"\n")
		const show = `git init -q; for key in a.first a.last user.signingkey user.email; do git config $key; done; git config --global a.last
			echo url=https://a.test | PASS=given git credential fill | grep password`
		const want = "xdg\nhome\nABCDEF0123456789\nme@corp.test\nhome\npassword=given\n"
		w.Sh(show).OK().Prints(want)
		w.Run(show+"; git config -l >&2").OK().Prints(want).Lacks(secret, "is hidden")
		w.Run("git config github.token", "--read", "~/dotfiles/git/local").OK().Says(secret)
	})
}

func TestARemoteKeepsItsTokenOnlyOutside(t *testing.T) {
	w := harness.NewForge(harness.Repository(t))
	url := "https://me:" + w.Token + "@github.com/r.git"
	w.Sh("git remote add origin " + url + " && git config http.https://a.test.extraheader 'Authorization: Basic " + secret + "'").OK()
	w.Setenv("GH_TOKEN=" + w.Token)
	s := w.Start("--secret", "github:all")
	const search = "git remote -v; grep -rh -e extraheader -e url .git/config .git/nd7-copy"
	s.Command(search).OK().Says("https://github.com/r.git").Lacks(w.Token, secret)
	s.Command("git push -qu origin HEAD:main && git config user.name Other && git remote set-url origin $(git remote get-url origin) && git remote rename origin up").OK()
	s.End().Lacks(w.Token, secret)
	w.Approve().Says("+ remote.up.url = https://github.com/r.git").Lacks(w.Token, secret)
	s = w.Start("--secret", "github")
	w.Sh("git remote add later https://me:" + secret + "@later.test/a").OK()
	s.Command(search).OK().Says("https://later.test/a").Lacks(w.Token, secret)
	s.Command("git remote add copy $(git remote get-url up) && git remote remove later").OK()
	s.End().Lacks(w.Token, secret, "extraheader")
	w.Approve().Says("- remote.later.url = https://later.test/a").Lacks(w.Token, secret)
	w.Sh("git config user.name; git remote; git config remote.up.url; git config remote.copy.url; git config http.https://a.test.extraheader").OK().
		Prints("Other\ncopy\nup\n" + url + "\nhttps://github.com/r.git\nAuthorization: Basic " + secret + "\n")
}

func TestWithoutMountsARemotesTokenIsHiddenOrNamed(t *testing.T) {
	w := harness.Repository(t)
	w.Need("unshare", "mount")
	w.Sh("git remote add origin https://me:" + secret + "@corp.test/r.git && git worktree add -q tree && git init -q ~/outside").OK()
	w.Run("true", "--reduced").OK().Says(".git/config has a secret, which the session can read")
	w.PlayMac()
	w.ND7("why", "read", ".git/config").Says("is hidden")
	// This Seatbelt enforces nothing, so a mount hides the file in its place.
	const script = `unshare -rm sh -ec 'mount --bind /dev/null .git/config; git commit -q --allow-empty -m a
		git ls-remote --get-url origin; git -C tree remote; git -C ~/outside remote; git config -l >&2'`
	w.Run(script).OK().Prints("https://corp.test/r.git\norigin\n").Says("`git remote get-url`").Lacks(secret)
	w.Sh("git config extensions.worktreeConfig true").OK()
	w.Run("true").OK().Says(".git/config has a secret, which the session can read")
}

// Codex's own sandbox keeps the git directory read-only, so the config has no private copy.
func TestAReadOnlyRepositoryShowsNoToken(t *testing.T) {
	w := harness.Repository(t)
	w.Sh("git remote add origin https://me:" + secret + "@corp.test/r.git").OK()
	codex := w.Write("~/tools/codex", "#!/bin/sh\ntouch .git/written; git remote get-url origin && cat .git/config")
	w.Sh("chmod +x " + codex).OK()
	w.ND7("run", codex).OK().Says("https://corp.test/r.git", "Read-only").Lacks(secret, "gitignore")
}

func TestARedactedFileIsCalledACopy(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		const copied = "read-only copy of"
		writeSettings(w, secret)
		s := w.Start()
		w.ND7("why", "read", "~/.gitconfig").Says(copied).Lacks("is hidden")
		w.ND7("why", "read", "~/.netrc").Says("is hidden").Lacks(copied)
		s.RunWithHook("echo >> ~/.gitconfig").Says(copied).Lacks("whether it exists")
		s.RunWithHook("git config --global user.name Z").Says(copied).Lacks("whether it exists")
	})
}

func TestWhatIsShownOfTheToolsHasNoToken(t *testing.T) {
	w := newWorkspace(t)
	const address, variable = "url = https://me:" + secret + "@corp.test/\n", "export A_TOKEN=" + secret + " # corp.test\n"
	kept := map[string]string{
		"miniconda3/.condarc": address, "miniconda3/envs/a/conda-meta/state": `{"env_vars": {"corp.test": "", "A_TOKEN": "` + secret + `"}}`,
		".virtualenvs/project/pip.conf": address, ".virtualenvs/project/bin/postactivate": variable,
		".rbenv/vars": variable, ".oh-my-zsh/custom/plugins/work/work.plugin.zsh": variable,
		".claude/plugins/known_marketplaces.json":    `{"a": {"url": "https://me:` + secret + `@corp.test/"}}`,
		".claude/plugins/marketplaces/a/.git/config": address, "bin/tool": "corp.test",
	}
	var names []string
	for name, content := range kept {
		names = append(names, w.Write("~/"+name, content))
	}
	for _, name := range []string{
		".virtualenvs/other/pip.conf", ".local/share/pipx/venvs/a/pipx_metadata.json", "bin/.env",
		".gradle/daemon/8.0/daemon-1.out.log", ".npm/_logs/a.log", "go/pkg/mod/cache/vcs/a/config",
	} {
		w.Write("~/"+name, address)
	}
	w.Setenv("PATH=" + w.Path("~/bin") + ":/usr/bin:/bin")
	const search = "grep -rs " + secret + " ~"
	w.Sh(search).Says("pipx_metadata", "_logs", "postactivate")
	w.Run(search).Lacks(secret)
	w.Run("grep -L corp.test " + strings.Join(names, " ") + "; touch ~/.npm/_logs/b.log ~/.gradle/daemon/b").OK().Prints("")
}
