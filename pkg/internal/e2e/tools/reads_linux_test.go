package tools

import "testing"

func TestEachToolsRefusedReadIsUnderstood(t *testing.T) {
	w := newWorkspace(t)
	w.Need("python3", "node", "zsh", "go", "cargo")
	for name, content := range map[string]string{
		"~/other/main.py": "", "~/other/lib.js": "", "~/other/lib.mjs": "", "~/other/run": "#!/bin/sh\n",
		"~/other/go.mod": "module a.example/other\n", "~/other/other.go": "package other\n",
		"~/other/Cargo.toml": "[package]\nname = \"other\"\nversion = \"0.1.0\"\n", "~/other/src/lib.rs": "",
		"go.mod":     "module a.example/main\n\ngo 1.21\n\nrequire a.example/other v0.0.0\n\nreplace a.example/other => ../other\n",
		"main.go":    "package main\n\nimport _ \"a.example/other\"\n\nfunc main() {}\n",
		"Cargo.toml": "[package]\nname = \"main\"\nversion = \"0.1.0\"\n[dependencies]\nother = { path = \"../other\" }\n", "src/lib.rs": "",
		"read.py": "open('../other/main.py')\n", "read.js": "require('fs').readFileSync('../other/lib.js')\n",
		"require.js": "require('../other/lib')\n", "import.mjs": "import '../other/lib.mjs'\n",
		"cd.sh": "cd ../other\n", "run.sh": "../other/run\n", "source.sh": ". ../other/run\n", "git.sh": "git -C ../other status\n",
	} {
		w.Write(name, content)
	}
	w.Sh("git init -q ~/other && chmod +x ~/other/run").OK()
	s := w.Start()
	// No command names the closed path itself, so the hint comes from the tool's error.
	scripts := []string{
		"python3 read.py", "node read.js", "node require.js", "node import.mjs", "go vet .", "cargo metadata --offline --format-version 1",
		"sh cd.sh", "bash cd.sh", "zsh cd.sh", "sh run.sh", "bash run.sh", "zsh run.sh", "sh source.sh", "bash source.sh", "zsh source.sh", "sh git.sh",
	}
	for _, script := range scripts {
		s.RunWithHook(script).Says("nd7 allow --read " + w.Path("~/other") + " --session")
	}
	s.Allow("--read", w.Path("~/other"))
	for _, script := range scripts {
		s.Command(script).OK()
	}
}
