package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

// release is what goreleaser left in a directory. With no Version there is none.
type release struct {
	Version   string `json:"version"`
	checksums string
}

func readRelease(dist string) (r release, err error) {
	metadata, err := os.ReadFile(filepath.Join(dist, "metadata.json"))
	if err != nil {
		return r, err
	}
	sums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	r.checksums = string(sums)
	return r, cmp.Or(err, json.Unmarshal(metadata, &r))
}

func (r release) archive(platform string) string {
	return "nd7_" + r.Version + "_" + platform + ".tar.gz"
}

// URL is where an archive is published. A test of the formula sets ND7_RELEASE_URL to a directory's.
func (r release) URL(platform string) string {
	return cmp.Or(os.Getenv("ND7_RELEASE_URL"), "https://github.com/nd7-dev/nd7/releases/download/v"+r.Version) + "/" + r.archive(platform)
}

// Sum is an archive's checksum.
func (r release) Sum(platform string) (string, error) {
	for line := range strings.Lines(r.checksums) {
		if sum, ok := strings.CutSuffix(line, "  "+r.archive(platform)+"\n"); ok {
			return sum, nil
		}
	}
	return "", fmt.Errorf("checksums.txt lacks %s", r.archive(platform))
}

func (r release) writeFormula(w io.Writer, root string) error {
	t, err := template.ParseFiles(filepath.Join(root, "packaging", "nd7.rb.tmpl"))
	if err != nil {
		return err
	}
	return t.Execute(w, r)
}

func printFormula(dist string) (err error) {
	var r release
	if dist != "" {
		r, err = readRelease(dist)
		if err != nil {
			return err
		}
	}
	return r.writeFormula(os.Stdout, ".")
}
