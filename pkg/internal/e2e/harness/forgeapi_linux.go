package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// These are the repositories that a Forge has after Clone. At GitLab their IDs are 1 and 2.
const (
	OwnRepository   = "team/app"
	OtherRepository = "team/other"
)

// Clone makes the two repositories, each with the branches main and theirs, and makes the project a clone of the first.
// The project is then on a new branch with one more commit. prefix is what comes before a repository's name in its URL.
func (f *Forge) Clone(prefix string) {
	f.T.Helper()
	f.Sh(`set -e; git config --global user.name n; git config --global user.email n@example.com
		git init -qb main; git commit -qm first --allow-empty; git branch theirs
		for name in ` + OwnRepository + " " + OtherRepository + `; do git clone -q --bare . ~/outside/$name.git; git -C ~/outside/$name.git config receive.advertisePushOptions true; done
		git remote add origin ` + prefix + OwnRepository + `.git; git update-ref refs/remotes/origin/main main
		git switch -qc work; git commit -qm second --allow-empty`).OK()
}

// Refs returns those of a repository, with their objects.
func (f *Forge) Refs(repository string) string {
	f.T.Helper()
	return f.Sh("git -C ~/outside/" + repository + ".git for-each-ref").OK().Out
}

// TakeWrites returns what the APIs have been asked to change since the last call: a mutation's name, or a method and a path.
func (f *Forge) TakeWrites() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	writes := strings.Join(f.writes, ", ")
	f.writes = nil
	return writes
}

func (f *Forge) wrote(what string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writes = append(f.writes, what)
}

// node is a value of the APIs. A member that is a resolver depends on the arguments of its field.
type (
	node     = map[string]any
	resolver = func(arguments node) any
)

var gitLabProject = regexp.MustCompile(`^/api/v4/projects/([^/]+)(.*)$`)

// serveREST answers every call with one object, which has what glab wants of a project, a merge request, an issue or a note.
func (f *Forge) serveREST(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		f.wrote(r.Method + " " + r.URL.EscapedPath())
	}
	id, name := 1, OwnRepository
	m := gitLabProject.FindStringSubmatch(r.URL.EscapedPath())
	if m != nil && (m[1] == "2" || strings.HasSuffix(m[1], "other")) {
		id, name = 2, OtherRepository
	}
	site := "https://" + r.Host + "/" + name
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(node{
		"id": id, "iid": 1, "project_id": id, "path_with_namespace": name, "web_url": site, "http_url_to_repo": site + ".git", "default_branch": "main",
		"state": "opened", "source_branch": "work", "target_branch": "main", "merge_requests_enabled": true, "merge_requests_access_level": "enabled", "issues_enabled": true,
		"created_at": "2026-01-01T00:00:00Z", "author": node{"username": "me"}, "user": node{"can_merge": true}, "detailed_merge_status": "mergeable",
	})
}

// serveGraphQL runs every operation of a document, as a careless server would. It knows what gh asks of a repository with one pull request and one issue.
func (f *Forge) serveGraphQL(w http.ResponseWriter, r *http.Request) {
	var sent struct {
		Query     string
		Variables node
	}
	_ = json.NewDecoder(r.Body).Decode(&sent)
	document, err := parser.ParseQuery(&ast.Source{Input: sent.Query})
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	e := execution{document.Fragments, sent.Variables}
	data := node{}
	for _, operation := range document.Operations {
		root := queryRoot()
		if operation.Operation == ast.Mutation {
			for _, field := range e.fields(operation.SelectionSet, nil) {
				f.wrote(field.Name)
				own := repositoryNode(OwnRepository)
				root[field.Name] = node{"pullRequest": itemNode("PullRequest", own), "issue": itemNode("Issue", own), "commentEdge": node{"node": node{"url": "commented"}}}
			}
		}
		maps.Copy(data, e.complete(operation.SelectionSet, root).(node))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(node{"data": data})
}

func queryRoot() node {
	return node{
		"viewer":     node{"login": "me"},
		"repository": func(a node) any { return repositoryNode(fmt.Sprint(a["owner"], "/", a["name"])) },
		"node": func(a node) any {
			kind, name, _ := strings.Cut(fmt.Sprint(a["id"]), ":")
			return map[string]any{"Repository": repositoryNode(name), "PullRequest": itemNode(kind, repositoryNode(name)), "Issue": itemNode(kind, repositoryNode(name))}[kind]
		},
	}
}

// repositoryNode has the ID Repository:NAME, and its items have PullRequest:NAME and Issue:NAME.
func repositoryNode(name string) node {
	owner, short, _ := strings.Cut(name, "/")
	r := node{
		"__typename": "Repository", "id": "Repository:" + name, "nameWithOwner": name, "name": short, "owner": node{"login": owner},
		"viewerPermission": "ADMIN", "hasIssuesEnabled": true, "defaultBranchRef": node{"name": "main"}, "pullRequests": node{"nodes": []any{}},
	}
	r["pullRequest"], r["issue"], r["issueOrPullRequest"] = itemNode("PullRequest", r), itemNode("Issue", r), itemNode("Issue", r)
	return r
}

func itemNode(kind string, repository node) node {
	name := repository["nameWithOwner"].(string)
	return node{
		"__typename": kind, "id": kind + ":" + name, "number": 1, "url": "https://github.com/" + name + "/1", "title": "title", "state": "OPEN",
		"repository": repository, "headRefName": "work", "baseRefName": "main", "mergeStateStatus": "CLEAN",
	}
}

type execution struct {
	fragments ast.FragmentDefinitionList
	variables node
}

// fields returns those that some selections ask of a node. If that is nil, every fragment applies.
func (e execution) fields(selections ast.SelectionSet, of node) (fields []*ast.Field) {
	enter := func(condition string, inner ast.SelectionSet) {
		if of == nil || of["__typename"] == nil || condition == of["__typename"] || (condition == "RepositoryNode" && of["repository"] != nil) {
			fields = append(fields, e.fields(inner, of)...)
		}
	}
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			fields = append(fields, s)
		case *ast.InlineFragment:
			enter(s.TypeCondition, s.SelectionSet)
		case *ast.FragmentSpread:
			enter(e.fragments.ForName(s.Name).TypeCondition, e.fragments.ForName(s.Name).SelectionSet)
		}
	}
	return fields
}

func (e execution) complete(selections ast.SelectionSet, value any) any {
	of, isNode := value.(node)
	if !isNode {
		return value
	}
	result := node{}
	for _, field := range e.fields(selections, of) {
		member := of[field.Name]
		if resolve, ok := member.(resolver); ok {
			arguments := node{}
			for _, a := range field.Arguments {
				arguments[a.Name], _ = a.Value.Value(e.variables)
			}
			member = resolve(arguments)
		}
		result[field.Alias] = e.complete(field.SelectionSet, member)
	}
	return result
}
