package tools

import "testing"

func TestNpmKeepsItsRegistryWhenItsFileMovesToDotfiles(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]string{
		"moved":            "mv .npmrc dotfiles/npmrc; ln -s dotfiles/npmrc .npmrc",
		"copied":           "cp .npmrc dotfiles/npmrc; ln -sf dotfiles/npmrc .npmrc",
		"into the project": "mv .npmrc project/npmrc; ln -s project/npmrc .npmrc",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.Need("npm")
			const get = "npm config get registry"
			const read = "cat ~/.npmrc ~/dotfiles/npmrc npmrc"
			w.Mkdir("~/dotfiles")
			w.Write("~/.npmrc", "registry=https://npm.test/\n//npm.test/:_authToken="+secret+"\n")
			s := w.Start()
			w.Sh("cd; " + move).OK()
			s.Command(read).Lacks(secret)
			w.Sh("sed -i --follow-symlinks s/npm.test/other.test/ ~/.npmrc; " + get).OK().Prints("https://other.test/\n")
			w.Eventually("the user's change arrives", func() bool { return s.Command(get).Out == "https://other.test/\n" })
			for _, do := range s.Profiles() {
				do(read).Says("other.test").Lacks(secret)
			}
		})
	}
}
