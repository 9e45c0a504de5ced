// Package dotenv recognises the files in which a project keeps its environment variables.
package dotenv

import (
	"bytes"

	"github.com/subosito/gotenv"

	"github.com/nd7-dev/nd7/pkg/policy"
)

// Preset is the name of the preset that hides these files.
const Preset = "dotenv"

// Rule hides them in a project.
func Rule(project string) policy.Rule {
	return policy.Rule{
		Kind: policy.Hide, Path: project, Pattern: policy.AnyDepth + "{*.[Ee][Nn][Vv],.[Ee][Nn][Vv].*}",
		// A directory of such a name is a Python virtual environment.
		FilesOnly: true,
		// These words mark a file that shows which variables there are, and not their values.
		Except: "{,*[._~-]}{example,examples,sample,template,tmpl,tpl,dist,defaults,schema}{,[._~-]*}",
		// These hold other people's files, and many of them.
		Prune:  "{.git,node_modules,site-packages}",
		Source: policy.FromPreset(Preset),
	}
}

// Matches reports whether a file's name is .env, .env.NAME or NAME.env, and not that of an example.
func Matches(name string) bool { return Rule("/").Match(policy.Linux, "/"+name, false) != "" }

// Variables returns those of a file, each as NAME=value, up to the first line that is not understood.
func Variables(text []byte) (entries []string) {
	for name, value := range gotenv.Parse(bytes.NewReader(text)) {
		entries = append(entries, name+"="+value)
	}
	return entries
}
