// Package table says which files make a program run something by itself, and
// which of their keys and values are harmless. Any other change to one of them is held.
package table

import (
	"bytes"
	_ "embed"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Place is the kind of directory in which a file lies.
type Place string

// The places.
const (
	InProject Place = "project"
	InAgent   Place = "agent"
	InGit     Place = "git"
)

// Format is the syntax of a file.
type Format string

// The formats.
const (
	Text Format = ""
	JSON Format = "json"
	Git  Format = "git"
	TOML Format = "toml"
)

// File is an entry of the table. The zero File has no harmless key.
type File struct {
	// Owner is the program that obeys it.
	Owner string `yaml:"owner"`
	In    Place  `yaml:"in"`
	// Paths are its names in that place. A directory stands for all that is below it.
	Paths    []string `yaml:"paths"`
	Format   Format   `yaml:"format"`
	Harmless Keys     `yaml:"harmless"`
	// HarmlessIfNew takes precedence in a repository that the session has made.
	HarmlessIfNew Keys `yaml:"harmless_if_new"`

	// Comments is true if the owner reads JSON with comments.
	Comments bool `yaml:"comments"`

	// The rest is for an agent's directory, and table.yaml describes it.
	State    bool `yaml:"state"`
	Made     bool `yaml:"made"`
	Asks     Keys `yaml:"asks"`
	Undone   Keys `yaml:"undone"`
	Together Keys `yaml:"together"`
}

//go:embed table.yaml
var source []byte

// All returns the table. The caller must not change it.
var All = sync.OnceValue(func() (files []File) {
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	if err := decoder.Decode(&files); err != nil {
		panic("table.yaml: " + err.Error())
	}
	return files
})

// InProjectAt returns the entry for a file in any project, by the end of its path, or the zero File.
func InProjectAt(path string) File {
	for _, f := range All() {
		if f.In == InProject && slices.ContainsFunc(f.Paths, func(name string) bool { return strings.HasSuffix(path, "/"+name) }) {
			return f
		}
	}
	return File{}
}

// IsInProject reports whether a path in any project is one of the table's, or lies below one.
func IsInProject(path string) bool {
	return slices.ContainsFunc(All(), func(f File) bool {
		return f.In == InProject && slices.ContainsFunc(f.Paths, func(name string) bool { return strings.Contains(path+"/", "/"+name+"/") })
	})
}

// IsAboveProjectFile reports whether a path in any project is a directory on the way to one of the table's, as .claude is.
func IsAboveProjectFile(path string) bool {
	return slices.ContainsFunc(All(), func(f File) bool {
		return f.In == InProject && slices.ContainsFunc(f.Paths, func(name string) bool {
			top, _, _ := strings.Cut(name, "/")
			at := strings.LastIndex(path+"/", "/"+top+"/")
			return at >= 0 && strings.HasPrefix(name, path[at+1:]+"/")
		})
	})
}

// Of returns the entries of an owner in a place.
func Of(owner string, in Place) []File {
	return slices.DeleteFunc(slices.Clone(All()), func(f File) bool { return f.Owner != owner || f.In != in })
}

// Find returns the entry that has a name among its paths, or the zero File.
func Find(owner string, in Place, name string) File {
	for _, f := range All() {
		if f.Owner == owner && f.In == in && slices.Contains(f.Paths, name) {
			return f
		}
	}
	return File{}
}
