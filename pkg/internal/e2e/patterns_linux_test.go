package e2e

import (
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// agree checks that both profiles and nd7 why give the same answer on reading some files, which hold the secret.
func agree(s *harness.Session, readable bool, names ...string) {
	s.T.Helper()
	for _, name := range names {
		read := "cat '" + s.Path(name) + "'"
		if got := strings.Contains(s.Command(read).Out, harness.Secret); got != readable {
			s.T.Errorf("a command can read %s: %v", name, got)
		}
		s.Eventually("the floor follows for "+name, func() bool { return strings.Contains(s.Floor(read).Out, harness.Secret) == readable })
		s.ND7("why", "read", s.Path(name)).Exits(map[bool]int{false: 1}[readable])
	}
}

func writeSecrets(w *harness.Workspace, names ...string) {
	for _, name := range names {
		w.Write(name, harness.Secret)
	}
}

func TestAPatternHidesFilesAtAnyDepthWheneverTheyAppear(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*harness.Workspace) []string{
		"a flag": func(*harness.Workspace) []string { return []string{"--hide", "*.pem"} },
		"the config": func(w *harness.Workspace) []string {
			w.Write(harness.ConfigFile, "hide: ['*.pem']")
			return nil
		},
		"the project's file": func(w *harness.Workspace) []string {
			w.Write(".nd7.yaml", "hide: ['*.pem']")
			w.ND7("trust", "--yes").OK()
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			writeSecrets(w, "a.pem", "certs/key.pem", "certs/key.txt", "~/outside/b.pem", "~/outside/in/c.pem")
			s := w.Start(setUp(w)...)
			writeSecrets(w, "late.pem", "new/deep/late.pem", "new/deep/.late.pem.swp", "dir.pem/file", "new/late.pem.txt")
			w.Sh("mv ~/outside/in .").OK()
			agree(s, false, "a.pem", "certs/key.pem", "late.pem", "new/deep/late.pem", "new/deep/.late.pem.swp", "dir.pem/file", "in/c.pem")
			agree(s, true, "certs/key.txt", "new/late.pem.txt", "~/outside/b.pem")
			s.Command("echo x > late.pem || mv late.pem x || rm late.pem || ln late.pem x || mv certs x").Refused()
			s.Command("mv new old").OK()
			agree(s, false, "old/deep/late.pem")
			s.Allow("--read", "late.pem").OK()
			s.Command("cat late.pem a.pem").Prints(harness.Secret)
		})
	}
}

func TestAPatternWithADirectoryAppliesOnlyThere(t *testing.T) {
	w := harness.New(t)
	w.Mkdir("certs")
	s := w.Start(harness.OpenHome, "--hide", "certs/*.pem", "--hide", "~/outside/**/id_?sa", "--hide", "~/*.key")
	writeSecrets(w, "certs/a.pem", "certs/sub/a.pem", "a.pem", "~/outside/a/id_rsa", "id_rsa", "~/a.key", "~/a.keys")
	agree(s, false, "certs/a.pem", "~/outside/a/id_rsa", "~/a.key")
	agree(s, true, "certs/sub/a.pem", "a.pem", "id_rsa", "~/a.keys")
	s.Command("mv certs other").Refused()
}

func TestALaterMatchIsHiddenFromAProcessThatWorksInItsDirectory(t *testing.T) {
	w := harness.New(t)
	w.Sh("mkdir sub; mkfifo go done").OK()
	s := w.Start("--hide", "*.pem")
	s.Command("cd sub; (read < ../go; cat a.pem a.txt > ../seen; echo > ../done) > /dev/null 2>&1 &").OK()
	w.Write("sub/a.pem", harness.Secret)
	w.Write("sub/a.txt", "public")
	s.Command("echo > go; read < done; cat seen").Prints("public")
}

func TestALiteralPathStillMeansItself(t *testing.T) {
	w := harness.New(t)
	writeSecrets(w, "a[1].txt", "a1.txt", "{a,b}", "a", "*.pem", "b.pem", "x*/y", "xx/y")
	s := w.Start("--hide", "a[1].txt", "--hide", "{a,b}", "--hide", `\*.pem`, "--hide", "x*/y")
	agree(s, false, "a[1].txt", "{a,b}", "*.pem", "x*/y")
	agree(s, true, "a1.txt", "a", "b.pem", "xx/y")
	s.End().OK()
	// A session could have made the file, so it does not take the pattern's place.
	w.Run("cat '*.pem' b.pem a", "--hide", "*.pem").Prints(harness.Secret).Says("both are hidden", `\*.pem`)
}

func TestAPatternThatCannotBeEnforcedIsRefused(t *testing.T) {
	w := harness.New(t)
	w.Run("touch ran", "--hide", "*/key.pem").Fails(125, "looks like a pattern").Says("only in NAME")
	w.Run("touch ran", "--hide", "a*/*.pem").Fails(125, "a wildcard in a directory's name").Says("only in NAME")
	w.Run("touch ran", "--hide", "*.pem,*.key").Fails(125, "looks like a list")
	w.Run("touch ran", "--hide", "*.[ch").Fails(125, "not closed")
	w.Run("touch ran", "--hide", "~/outside/*.pem", "--reduced").Fails(125, "name each path")
	w.Absent("ran")
}

func TestAnUntrustedFileHasNoPattern(t *testing.T) {
	w := harness.Repository(t)
	w.Write(".gemini/.env", "settings")
	w.Write(".nd7.yaml", "hide: ['*.env']")
	w.Run("cat .gemini/.env").OK().Prints("settings").Says("is not trusted")
}

func TestAnEditorsCopyIsHiddenForTheKernelAndForWhy(t *testing.T) {
	w := harness.New(t)
	writeSecrets(w, ".env")
	s := w.Start(harness.OpenHome, "--hide", ".env")
	writeSecrets(w, ".env.swp", "~/.netrc.bak", "~/.ssh.old/key", ".env.example", "~/.notes.swp")
	agree(s, false, ".env.swp", "~/.netrc.bak", "~/.ssh.old/key")
	agree(s, true, ".env.example", "~/.notes.swp")
	w.ND7("why", "read", ".env.swp").Says("backup and swap files")
	w.ND7("why", "write", ".env~").Says("from the moment that it exists")
}

func TestALaterCopyIsHiddenInTheReducedMode(t *testing.T) {
	w := harness.New(t)
	s := w.Start(harness.OpenHome, "--reduced")
	w.Write("~/.netrc.bak", harness.Secret)
	w.Write("~/notes.bak", "notes")
	s.Command("cat ~/.netrc.bak ~/notes.bak 2>/dev/null").Prints("notes")
}

func TestADirectoryIsNoCopyOfAHiddenPath(t *testing.T) {
	w := harness.New(t)
	writeSecrets(w, "secrets/a", "secrets_new/a", "token", "token_new/a")
	s := w.Start("--hide", "secrets", "--hide", "token")
	writeSecrets(w, "secrets.old/a", "token.old/a")
	agree(s, false, "secrets/a", "token")
	agree(s, true, "secrets_new/a", "token_new/a", "secrets.old/a", "token.old/a")
}

func TestNoCheckpointHoldsALaterMatch(t *testing.T) {
	w := harness.Repository(t)
	s := w.Start("--undo", "--preset", "dotenv", "--hide", "*.pem")
	hidden := []string{".env.production", "sub/new/prod.env", "sub/key.pem", "sub/key.pem~"}
	writeSecrets(w, hidden...)
	s.Command("echo visible > .env.example").OK()
	s.End().OK()
	w.ND7("diff", "--patch").Says("+visible").Lacks(harness.Secret)
	w.ND7("undo", "--yes").OK()
	w.Absent(".env.example")
	for _, name := range hidden {
		w.Holds(name, harness.Secret)
	}
}

func TestAMovedHiddenFileIsHiddenForWhyAndForCheckpoints(t *testing.T) {
	w := harness.Repository(t)
	writeSecrets(w, "token")
	s := w.Start("--undo", "--hide", "token")
	w.Sh("mv token sub/kept").OK()
	s.Command("cat sub/kept; echo visible > new").Lacks(harness.Secret)
	w.Eventually("the record has the move", func() bool { return w.ND7("why", "read", "sub/kept").Code == 1 })
	w.ND7("why", "read", "sub/kept").Says("a hidden file was moved")
	s.End().OK()
	w.ND7("diff", "--patch").Says("+visible").Lacks(harness.Secret)
	w.ND7("undo", "--yes").OK()
	w.Holds("sub/kept", harness.Secret)
}

func TestAGrantToReadPutsNoMovedFileInACheckpoint(t *testing.T) {
	w := harness.Repository(t)
	writeSecrets(w, "token")
	s := w.Start("--undo", "--hide", "token")
	s.Allow("--read", "token").OK()
	w.Sh("mv token sub/kept").OK()
	s.Command("echo visible > new; cat sub/kept").OK().Prints(harness.Secret)
	s.End().OK()
	w.ND7("diff", "--patch").Says("+visible").Lacks(harness.Secret)
	w.ND7("undo", "--yes").OK()
	w.Holds("sub/kept", harness.Secret)
}

func TestAMountThatIsRenamedToAMatchIsMasked(t *testing.T) {
	w := harness.New(t)
	writeSecrets(w, "certs/a.pem", "certs/notes", "b.pem")
	s := w.Start("--hide", "*.pem", "--read", "b.pem")
	agree(s, true, "certs/notes", "b.pem")
	w.Sh("mv certs certs.pem; mv b.pem c.pem").OK()
	agree(s, false, "certs.pem/notes", "c.pem")
}

func TestADirectoryIsNoCopyOfAPatternsMatch(t *testing.T) {
	w := harness.New(t)
	writeSecrets(w, "secrets/a", "secrets_new/a", "secrets_new/secrets/a", "app/secrets", "app/secrets.bak")
	s := w.Start("--hide", "**/secrets")
	writeSecrets(w, "secrets_old/a")
	agree(s, false, "secrets/a", "secrets_new/secrets/a", "app/secrets", "app/secrets.bak")
	agree(s, true, "secrets_new/a", "secrets_old/a")
}

func TestTheEndNamesTheHiddenFilesThatASessionHasMade(t *testing.T) {
	w := harness.Repository(t)
	writeSecrets(w, "sub/old.env")
	w.Run("echo NODE_OPTIONS=x > .env.development", "--undo", "--preset", "dotenv").OK().Says("leave them out: .env.development\n")
	w.Run("touch other", "--undo", "--preset", "dotenv").OK().Lacks("leave them out")
}

func TestNoCheckpointHoldsALaterMatchThatIsMovedOutOfThePatternsReach(t *testing.T) {
	// The move is the last thing that happens before a checkpoint.
	const move = "echo visible > new/other && mkdir node_modules && exec mv new node_modules"
	for name, script := range map[string]string{"by a command": "nd7-exec -c '" + move + "'", "by the program": move} {
		t.Run(name, func(t *testing.T) {
			w := harness.Repository(t)
			writeSecrets(w, "~/outside/.env")
			const arrive = "mkdir new && cp ~/outside/.env draft && mv draft new/.env && while test -r new/.env; do :; done; "
			w.Run(arrive+script, "--undo", "--preset", "dotenv").OK()
			w.ND7("diff", "--patch").Says("+visible").Lacks(harness.Secret)
			w.ND7("undo", "--yes").OK()
			w.Holds("node_modules/new/.env", harness.Secret)
		})
	}
}

func TestAPatternWithADirectoryAfterItsWildcardIsRefused(t *testing.T) {
	w := newWorkspace(t)
	w.Write("src/conf/key", secret)
	w.Write("src/deep/conf/key", secret)
	const read = "cat src/conf/key src/deep/conf/key; true"
	w.ND7("run", "--hide", "src/**/conf/key", "sh", "-c", read).Fails(125, "looks like a pattern")
	w.ND7("run", "--hide", "src/**/key", "sh", "-c", read).OK().Prints("")
}
