package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/nd7-dev/nd7/pkg/cli"
)

func manual(dir string) error {
	root := cli.Root(cli.Streams{})
	man, completions := filepath.Join(dir, "man", "man1"), filepath.Join(dir, "completions")
	return errors.Join(
		os.RemoveAll(man), os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "nd7", Manual: "nd7 manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "nd7.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_nd7")),
		root.GenFishCompletionFile(filepath.Join(completions, "nd7.fish"), true))
}
