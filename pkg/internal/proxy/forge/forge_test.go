package forge

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// fixture is the project, the user and the server. Every repository named own/repo is the project's, and the user says no.
type fixture struct {
	branches []string
	// sent is the request that has reached the server, with its body. Lookups do not count.
	sent *http.Request
	body string
	// answer is the body of the server's response.
	answer string
}

func (f *fixture) Owns(r Repository) bool       { return r.Path == "own/repo" }
func (f *fixture) Branches(Repository) Branches { return f }
func (f *fixture) List() []string               { return slices.Clone(f.branches) }

func (f *fixture) Add(name string) error {
	f.branches = append(f.branches, name)
	return nil
}

func (f *fixture) Remove(name string) error {
	f.branches = slices.DeleteFunc(f.branches, func(other string) bool { return other == name })
	return nil
}

var zero, one, two = strings.Repeat("0", 40), strings.Repeat("1", 40), strings.Repeat("2", 40)

// packets returns some, and a flush.
func packets(lines ...string) string {
	var text []byte
	for _, line := range lines {
		text = appendPacket(text, line)
	}
	return string(text) + flushPacket
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(cmp.Or[io.ReadCloser](r.Body, http.NoBody))
	answer := f.answer
	switch sent, _ := decodeObject(body); {
	case strings.HasSuffix(proxy.Path(r), "/empty/info/refs"):
		answer = packets("# service=git-upload-pack\n") + flushPacket
	case strings.HasSuffix(proxy.Path(r), "/info/refs"):
		answer = packets("# service=git-upload-pack\n") + packets(one+" HEAD\x00symref=HEAD:refs/heads/main\n", one+" refs/heads/main\n", one+" refs/heads/mine\n", one+" refs/heads/theirs\n")
	case strings.HasPrefix(fmt.Sprint(sent["query"]), "query Lookup"):
		answer = fmt.Sprintf(`{"data": {"node": {"number": 7, "repository": {"nameWithOwner": %q}}}}`, strings.TrimPrefix(fmt.Sprint(sent["variables"].(object)["id"]), "unknown"))
	case r.Method == http.MethodGet && strings.HasPrefix(proxy.Path(r), "/api/v4/projects/") && strings.Count(proxy.Path(r), "/") == 4:
		answer = `{"path_with_namespace": "` + map[bool]string{true: "own/repo", false: "other/repo"}[strings.HasSuffix(proxy.Path(r), "/1")] + `"}`
	default:
		f.sent, f.body = r, string(body)
	}
	response := proxy.Response(http.StatusOK, jsonType, []byte(answer))
	response.Request = r
	return response, nil
}

func (f *fixture) scope() *Scope {
	return &Scope{Project: f, Consent: func(_ context.Context, o proxy.Operation) error { return &proxy.Denial{Does: o.Does, Reason: "asked"} }}
}

// request takes METHOD HOST/TARGET, and names of headers in turn with their values.
func request(line, body string, header ...string) *http.Request {
	method, rest, _ := strings.Cut(line, " ")
	host, target, _ := strings.Cut(rest, "/")
	path, query, _ := strings.Cut("/"+target, "?")
	r := &http.Request{Method: method, Host: host, URL: &url.URL{Scheme: "https", Host: host + ":443", RawQuery: query}, Header: http.Header{"Authorization": {"token placeholder"}}}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	proxy.SetPath(r, path)
	proxy.SetBody(r, []byte(body))
	return r
}

// outcome is "sent", or else what was refused and why.
func (f *fixture) outcome(s *Scope, r *http.Request) string {
	f.sent = nil
	response, err := s.Send(r, f)
	if denial, denied := errors.AsType[*proxy.Denial](err); denied && f.sent == nil {
		return denial.Does + ": " + denial.Reason
	}
	if err != nil {
		return "an error after the request was sent: " + err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	if f.sent == nil {
		return http.StatusText(response.StatusCode)
	}
	return "sent" + string(answer)
}

type example struct {
	request *http.Request
	want    string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for i, e := range examples {
		f := &fixture{branches: []string{"mine"}}
		if got := f.outcome(f.scope(), e.request); !strings.Contains(got, e.want) || (e.want == "sent") != (got == "sent") {
			t.Errorf("%d, %s %s: got %q, want %q", i, e.request.Method, e.request.URL, got, e.want)
		}
	}
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

const (
	minting      = "does not ask the user"
	otherPlace   = "work on branches, pull requests and issues in"
	unknownWrite = "which nd7 does not know: asked"
)

func TestRESTCalls(t *testing.T) {
	const own, lab = " api.github.com/repos/own/repo", " gitlab.com/api/v4/projects/"
	form := []string{"Content-Type", formType}
	check(t, []example{
		{request("GET api.github.com/user/keys", ""), "sent"},
		{request("POST"+own+"/pulls", `{"title": "t"}`), "sent"},
		{request("POST api.github.com/repos/Own/Repo/issues/1/comments/", `{"body": "/merge"}`, form...), "sent"},
		{request("POST"+own+"/issues", gzipped(`{}`), "Content-Encoding", "gzip"), "sent"},
		{request("POST host/api/v1/repos/own/repo/pulls", `{}`), "sent"},
		{request("POST api.github.com/markdown", `{"text": "t"}`), "sent"},
		{request("POST api.github.com/repos/own/repository/issues", `{}`), otherPlace},
		{request("PUT"+own+"/pulls/7/merge", ""), "merge pull request #7 in github.com/own/repo: asked"},
		{request("PUT"+own+"/pulls/7/%6derge.json", ""), "merge pull request #7"},
		{request("POST"+own+"/pulls/7/reviews", `{"event": "COMMENT"}`), "sent"},
		{request("POST"+own+"/pulls/7/reviews", `{"event": "COMMENT", "Event": "APPROVE"}`), `"APPROVE"`},
		{request("POST"+own+"/pulls/7/reviews?event=APPROVE", `{"event": "COMMENT"}`), `"APPROVE"`},
		{request("POST"+own+"/pulls/7/reviews", "\ufeff"+`{"event": "APPROVE"}`, form...), "neither one JSON object"},
		{request("POST"+own+"/pulls/7/reviews", `{"event": "APPROVE"} x`, form...), "neither one JSON object"},
		{request("POST"+own+"/issues", `{} {}`), "neither one JSON object"},
		{request("POST"+own+"/issues", `_method=DELETE`, form...), "neither one JSON object"},
		{request("POST"+own+"/issues?%5Fmethod=DELETE", ""), "change its method"},
		{request("POST"+own+"/issues", "", "X-HTTP-Method-Override", "DELETE"), "change its method"},
		{request("GET"+own, "", "X-Method-Override", "DELETE"), "change its method"},
		{request("POST"+own+"/issues", "x", "Content-Encoding", "br"), "cannot decode"},
		{request("post"+own+"/hooks", ""), "asked"},
		{request("get"+own, ""), unknownWrite},
		{request("GET"+own, "", "Upgrade", "websocket"), unknownWrite},
		{request("DELETE"+own+"/issues/1/labels/..", ""), "in different ways"},
		{request("DELETE"+own+"/issues/1/labels/..%2F..%2F..", ""), "in different ways"},
		{request("DELETE"+own+"/issues/1/labels/%252e%252e", ""), "in different ways"},
		{request("DELETE"+own+"#/issues/1/labels/a", ""), "in different ways"},
		{request("POST api.github.com/repos/own/repo/contents/git-upload-pack", "", "Content-Type", gitTypes["git-upload-pack"]), "asked"},
		{request("POST api.github.com/user/keys", ""), minting},
		{request("POST api.github.com//USER/./k%65ys.json/", ""), minting},
		{request("POST api.github.com/user%2Fkeys", ""), minting},
		{request("POST"+own+"/actions/runners/registration-token", ""), minting},
		{request("POST github.com/login/oauth/access_token", ""), minting},
		{request("GET gitlab.com/jwt/auth;x?service=registry", ""), minting},
		{request("POST host/api/v1/users/me/tokens", ""), minting},
		{request("POST"+lab+"own%2Frepo/deploy_tokens", ""), minting},
		{request("POST"+lab+"own%2frepo/merge_requests", `{"target_project_id": 1}`), "sent"},
		{request("POST"+lab+"1/issues/1/notes", "body=see+/usr/bin", form...), "sent"},
		{request("POST"+lab+"2/issues", `{}`), otherPlace + " gitlab.com/other/repo"},
		{request("POST"+lab+"1/merge_requests", `{"target_project_id": 2}`), otherPlace},
		{request("POST"+lab+"1/merge_requests/1/notes", `{"body": "a\n/\rmerge"}`), "with the command /merge"},
		{request("PUT"+lab+"1/merge_requests/1?description=%2Fmerge", ""), "with the command /merge"},
		{request("POST"+lab+"1/merge_requests/1/notes", "body=%2Fapprove", form...), "with the command /approve"},
		{request("POST"+lab+"1/merge_requests/1/notes", "--a\r\n", "Content-Type", "multipart/form-data; boundary=a"), "neither one JSON object"},
		{request("POST"+lab+"1/repository/files/git-upload-pack", "", "Content-Type", gitTypes["git-upload-pack"]), "commit a change"},
		{request("GET"+lab+"1/variables", ""), "read secrets"},
		{request("GET"+lab+"1/pipelines/2/variables", ""), "read secrets"},
		{request("GET gitlab.com/api/v4/packages/conan/v1/users/authenticate", ""), minting},
		{request("GET host/api/packages/team/conan/v2/users/authenticate", ""), minting},
		{request("DELETE"+own+"/git/refs/heads%2Fmine", ""), "sent"},
		{request("DELETE"+lab+"1/repository/branches/mine", ""), "sent"},
		{request("DELETE"+own+"/git/refs/heads/mine.json", ""), "delete the branch mine.json in github.com/own/repo: asked"},
		{request("DELETE"+own+"/git/refs/tags/mine", ""), "delete the ref tags/mine"},
		{request("POST host/sub/api/v1/repos/own/repo/pulls", `{}`), otherPlace + " host/sub/own/repo"},
		{request("POST host/sub/api/v1/user/keys", `{}`), minting},
		{request("POST host/sub/api/v1/repos/a/b/contents/info/lfs/locks/verify", `{}`, "Content-Type", lfsType), "commit a change"},
		{request("POST"+lab+"1/uploads/api/v1/repos/own/repo/pulls", `{}`), unknownWrite},
		{request("POST host/api/v1-client.git/git-upload-pack", flushPacket, "Content-Type", gitTypes["git-upload-pack"]), "sent"},
		{request("POST host/rest/files/git-upload-pack", `{}`, "Content-Type", gitTypes["git-upload-pack"]), "malformed"},
		{request("GET"+lab+"1/repository/files/src%2Fvariables", ""), "sent"},
	})
}

func graphQL(document, variables string) *http.Request {
	return request("POST api.github.com/graphql", `{"query": `+string(encode(document))+`, "variables": `+cmp.Or(variables, "null")+`}`)
}

func TestGraphQLDocuments(t *testing.T) {
	const comment, merge = `addComment(input: {subjectId: "own/repo", body: "b"}) { a }`, `mergePullRequest(input: {pullRequestId: "own/repo"}) { a }`
	const byVariable, merges = `mutation($in: In = {subjectId: "other/repo"}) { addComment(input: $in) { a } }`, "merge pull request #7 in github.com/own/repo"
	check(t, []example{
		{graphQL(`{ viewer { login mutation } }`, ""), "sent"},
		{graphQL(`mutation { __typename a: `+comment+` b: `+comment+` }`, ""), "sent"},
		{graphQL(byVariable, `{"in": {"subjectId": "own/repo"}}`), "sent"},
		{graphQL(byVariable, ""), otherPlace},
		{graphQL(byVariable, `{"in": {"subjectId": "own/repo", "subjectId": "other/repo"}}`), otherPlace},
		{graphQL(byVariable, `{"in": {"subjectId": "unknown"}}`), "add comment: asked"},
		{graphQL(byVariable, `{"in": {"subjectId": ["own/repo"]}}`), "add comment: asked"},
		{graphQL(byVariable, `{"in": {"body": "b"}}`), "add comment: asked"},
		{graphQL(byVariable, `{"in": {"subjectId": "own/repo", "newField": 1}}`), "asked"},
		{graphQL(byVariable, `"{\"in\": {}}"`), "not an object"},
		{graphQL(`mutation { addComment: `+merge+` }`, ""), merges},
		{graphQL(`mutation { `+comment+merge+` }`, ""), merges},
		{graphQL(`query A { a } mutation B { `+merge+` }`, ""), merges},
		{graphQL(`mutation { ...F } fragment F on Mutation { ... @include(if: true) { ...G } } fragment G on Mutation { ...F `+merge+` }`, ""), merges},
		{graphQL("\ufeff{ a } #\r mutation,{"+merge+"}", ""), merges},
		{graphQL(`subscription { a }`, ""), "asked"},
		{graphQL(`mutation { addComment(input: {subjectId: "other/repo", subjectId: "own/repo"}) { a } }`, ""), "twice"},
		{graphQL(`mutation { ...F } fragment F on Mutation { `+comment+` } fragment F on Mutation { `+merge+` }`, ""), "twice"},
		{graphQL(`mutation { createIssue(input: {repositoryId: "own/repo", parentIssueId: "other/repo"}) { a } }`, ""), otherPlace},
		{graphQL(`mutation { submitPullRequestReview(input: {pullRequestId: "own/repo", event: APPROVE}) { a } }`, ""), `"APPROVE"`},
		{graphQL(`mutation {`+strings.Repeat(merge, 7)+`}`, ""), "send them apart"},
		{graphQL(`mutation {`, ""), "cannot read"},
		{request("POST api.github.com/graphql", `[{"query": "{a}"}]`), "not one JSON object"},
		{request("POST api.github.com/graphql", `{"query": "{a}", "query": "mutation {b}"}`), "asked"},
		{request("POST api.github.com/GraphQL.json", `{"query": "mutation {b}"}`), "b: asked"},
		{request("POST api.github.com/graphql?query=mutation{b}", `{"query": "{a}"}`), "no query in the URL"},
		{request("GET api.github.com/graphql?query=mutation{b}", ""), "no query in the URL"},
		{request("GET api.github.com/graphql", `{"query": "mutation {b}"}`), "body of a POST"},
		{request("POST gitlab.com/api/graphql", `{"query": "{a}"}`), "sent"},
		{request("POST host/sub/api/graphql.json", `{"query": "mutation {b}"}`), "b: asked"},
		{request("POST gitlab.com/api/graphql", `{"query": "{project {a: ciVariables {value}}}"}`), "may show secrets"},
		{request("POST gitlab.com/api/graphql", `{"query": "mutation { createNote(input: {body: \"\"}) {a} }"}`), "create note: asked"},
		{request("POST gitlab.com/api/graphql", `{"query": "mutation { personalAccessTokenCreate {a} }"}`), minting},
	})
}

func TestTheServerGetsOnlyWhatWasDecidedOn(t *testing.T) {
	f := &fixture{}
	f.outcome(f.scope(), request("POST api.github.com/graphql", `{"query": "mutation {b}", "Query": "mutation {b}", "_json": [], "variables": {"n": 12345678901234567890},
		"query": "{ a(b: \"\"\"<é\\\"\"\"\n😀\"\"\" c: \"\") # \"\"\"\n}"}`, "Content-Type", formType))
	const want = `{"query":"{a (b :\"<é\\\"\\\"\\\"\\n😀\" c :\"\" )}","variables":{"n":12345678901234567890}}`
	if f.body != want || f.sent.Header.Get("Content-Type") != jsonType {
		t.Errorf("the server got %s\nwant %s", f.body, want)
	}
}

func TestALongStringHidesNoFieldInThePrompt(t *testing.T) {
	if got := dataLines([]byte(`{"description": "` + strings.Repeat(`a\"`, 900) + `", "private": false}`))[0]; !strings.HasSuffix(got, `…", "private": false}`) {
		t.Errorf("the prompt has %s", got)
	}
}

func pushOf(body string, header ...string) *http.Request {
	return request("POST host/own/repo.git/git-receive-pack", body, append([]string{"Content-Type", gitTypes[receivePack]}, header...)...)
}

func TestPushes(t *testing.T) {
	create, toMine, toMain := zero+" "+two+" refs/heads/new", one+" "+two+" refs/heads/mine", one+" "+two+" refs/heads/main"
	check(t, []example{
		{pushOf(packets("shallow "+one+"\n", create+"\x00report-status", toMine+"\n") + "PACK"), "sent"},
		{pushOf(gzipped(packets(create)), "Content-Encoding", "gzip"), "sent"},
		{pushOf(gzipped(packets(toMain)), "Content-Encoding", "gzip"), "default branch"},
		{pushOf(packets(zero + " " + two + " refs/heads/theirs")), "create the branch theirs"},
		{pushOf(packets(create, toMain+"\n")), "default branch"},
		{pushOf(packets(create, toMine+"\x00push-options") + packets("merge_request.auto_merge")), "no ref update"},
		{pushOf(packets(create+"\x00push-options=1") + packets("merge_request.auto_merge")), "no ref update"},
		{pushOf(packets(create+"\x00push-options") + packets("repo.private=false")), "with the option"},
		{pushOf(packets(zero + " " + two + " refs/heads/../heads/main")), "no ref update"},
		{pushOf(packets(create + "\n" + toMain)), "no ref update"},
		{pushOf(packets("push-cert\x00", toMain+"\n")), "signed push"},
		{pushOf(strings.TrimSuffix(packets(create), flushPacket) + "0001" + packets(toMain)), "not in git's protocol"},
		{pushOf(strings.TrimSuffix(packets(create), flushPacket)), "malformed"},
		{pushOf(packets(create), "Authorization", ""), "Unauthorized"},
		{pushOf(packets(create), "Content-Type", formType), "not a request that git would send"},
		{request("POST host/own/repo.git/git-receive-p%61ck/", packets(toMain), "Content-Type", gitTypes[receivePack]), "default branch"},
		{request("POST host/empty/git-receive-pack", packets(create), "Content-Type", gitTypes[receivePack]), "create the branch new in host/empty: asked"},
		{request("POST host/a.git/git-upload-pack?service=git-receive-pack", "", "Content-Type", gitTypes["git-upload-pack"]), "not a request that git would send"},
	})
	f := &fixture{}
	if f.outcome(f.scope(), pushOf(flushPacket+packets(toMain))); f.body != flushPacket {
		t.Errorf("after an empty list of updates the server got %q", f.body)
	}
}

func TestOnlyABranchThatTheServerHasCreatedIsRemembered(t *testing.T) {
	report := packets("unpack ok\n", "ok refs/heads/a\n", "ng refs/heads/b exists\n", "ok refs/heads/mine\n")
	for capability, answer := range map[string]string{"": report, "side-band-64k": packets("\x02"+packets("ok refs/heads/b\n"), "\x01"+report[:20], "\x01"+report[20:])} {
		f := &fixture{branches: []string{"mine", "gone"}, answer: answer}
		f.outcome(f.scope(), pushOf(packets(zero+" "+two+" refs/heads/a\x00"+capability, zero+" "+two+" refs/heads/b", one+" "+zero+" refs/heads/mine")))
		if !slices.Equal(f.branches, []string{"a"}) {
			t.Errorf("with %q the project has the branches %q", capability, f.branches)
		}
	}
}

func TestLFSTransfersAreThoseThatTheServerNames(t *testing.T) {
	batch := func(repository, body string) *http.Request {
		return request("POST host/"+repository+".git/info/lfs/objects/batch", body, "Content-Type", lfsType+"; charset=utf-8")
	}
	check(t, []example{
		{batch("other/repo", `{"operation": "upload"}`), otherPlace},
		{batch("other/repo", `{"Operation": "download"}`), otherPlace},
		{batch("other/repo", `{"a": {"operation": "download"}}`), otherPlace},
	})
	f := &fixture{answer: `{"objects": [{"actions": {"upload": {"href": "https://host/store/a?b", "header": {"authorization": "minted"}},
		"verify": {"href": "https://elsewhere/", "header": {"Authorization": "theirs"}}}}]}`}
	s := f.scope()
	f.outcome(s, batch("other/repo", `{"operation": "download"}`))
	if got := f.outcome(s, request("PUT host/store/a?b", "")); !strings.Contains(got, unknownWrite) {
		t.Errorf("an upload after a download's batch: %s", got)
	}
	if got := f.outcome(s, batch("own/repo", `{"operation": "upload"}`)); strings.Contains(got, "minted") || !strings.Contains(got, "theirs") {
		t.Errorf("the session got %s", got)
	}
	if f.outcome(s, request("PUT host/store/a?b", "")); f.sent == nil || f.sent.Header.Get("Authorization") != "minted" {
		t.Errorf("the upload was sent as %v", f.sent)
	}
	if got := f.outcome(s, request("PUT host/store/other", "")); !strings.Contains(got, unknownWrite) {
		t.Errorf("another upload: %s", got)
	}
}
