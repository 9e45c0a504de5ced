package agents

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// shop has tests that need a package in a virtual environment, whose scripts name the project's path.
const shop = `python3 -m venv --without-pip .venv
echo 'def cents(amount): return round(amount * 100)' > $(echo .venv/lib/python*/site-packages)/money.py
printf '#!%s/.venv/bin/python\nimport unittest\nunittest.main(None, argv=["test", "discover"])\n' "$PWD" > .venv/bin/test; chmod +x .venv/bin/test
printf '.venv\n__pycache__\n' > .gitignore
printf 'import money\n\nTAX = 0.2\n\n\ndef total(price):\n    return money.cents(price * (1 + TAX))\n\n\nNAME = "shop"\n' > shop.py
printf 'import unittest, shop\n\n\nclass Test(unittest.TestCase):\n    def test_free(self):\n        self.assertEqual(shop.total(0), 0)\n' > test_shop.py
git add . && git commit -qm shop`

func TestThreeClaudesInWorkspacesGiveWhatGitGivesByHand(t *testing.T) {
	w := harness.Repository(t)
	w.Need("python3")
	w.Sh(shop).OK()
	w.Sh("for name in hand name tax spare; do git clone -q . ~/outside/$name; done").OK()
	names := []string{"name", "tax", "spare"}
	work := map[string]string{
		"name":  `sed -i 's/"shop"/"store"/' shop.py && git commit -qam 'rename the shop' && echo notes > NOTES`,
		"tax":   `git checkout -qb tax && sed -i 's/0.2$/0.19/' shop.py && echo 19 > RATES && git add . && git commit -qm 'lower the tax'`,
		"spare": `git rm -q sub/file && git commit -qm tidy && touch .venv/spare`,
	}
	const users = `sed -i 's/0.2$/0.21/' shop.py && git commit -qam 'raise the tax'`

	claudes := map[string]*harness.Claude{}
	for _, name := range names {
		claudes[name] = w.StartClaude(w.UseClaude(harness.ClaudeVersions[0]), []string{"--workspace", name})
	}
	for i, name := range names {
		claudes[name].Bash(work[name]).OK()
		if i == 0 {
			w.Sh(users).OK()
		}
	}
	w.ND7("status").OK().Says(`"name"`, `"tax"`, `"spare"`)
	for name, subject := range map[string]string{"name": "rename the shop", "tax": "lower the tax", "spare": "tidy"} {
		claudes[name].Bash("pwd -P; .venv/bin/test 2>&1; git log --all --format=%s | paste -sd,").OK().Says(w.Project+"\n", "Ran 1 test", "OK", subject+",shop,first")
	}
	for _, name := range names {
		claudes[name].End().OK()
	}
	w.Sh("git status --porcelain; git log --all --format=%s").Prints("raise the tax\nshop\nfirst\n")

	w.ND7("workspace", "apply", "name", "--yes").OK()
	w.ND7("workspace", "apply", "tax", "--yes").Exits(1).Says("conflicts in shop.py")
	w.Sh("echo y | nd7 workspace discard spare").OK().Says("never applied")

	w.Sh("(cd ~/outside/name && " + work["name"] + ") && (cd ~/outside/tax && " + work["tax"] + ") && cd ~/outside/hand && " + users).OK()
	w.Sh("cd ~/outside/hand && git pull -q --no-rebase --no-edit ../name && cp ../name/NOTES . && git pull -q --no-rebase ../tax").Exits(1)
	const state = `git status --porcelain; git ls-files --stage; cat NOTES RATES; sed -E 's/^(>{7}).*/\1/' shop.py; git fsck --no-dangling
		git log --no-merges --format=%s | sort; git rev-list --merges --count HEAD`
	const resolve = `sed -i '/^<<<<<<</,/^=======/d; /^>>>>>>>/d' shop.py && git commit -qa --no-edit; `
	for _, step := range []string{"", resolve} {
		w.Sh(step + state).OK().Prints(w.Sh("cd ~/outside/hand; " + step + state).OK().Out)
	}
	w.Sh(".venv/bin/test").OK()
	w.Absent(".venv/spare")
	w.ND7("workspace", "discard", "name").OK()
	w.ND7("workspace", "discard", "tax").OK()
	w.Sh("ls -A ~/.nd7-workspaces").Prints("")
}
