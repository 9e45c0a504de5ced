package tools

import (
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// expectWrites requires that the APIs have been asked for some changes since the last call, and for no other.
func expectWrites(f *harness.Forge, want string) {
	f.T.Helper()
	if got := f.TakeWrites(); got != want {
		f.T.Errorf("the server got the writes %q, want %q", got, want)
	}
}

func TestGHOpensAndEditsButDoesNotMerge(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		useTools(w, "gh")
		f := cloneForge(w, "git@github.com:")
		const ordinary = `set -e; gh pr create --head work --title title --body $'a "b"\n\\ <é😀>'; gh pr edit 1 --title new; gh pr comment 1 --body text
			gh pr review 1 --comment --body text; gh issue create --title title --body text; gh issue comment 1 --body text; gh issue close 1
			gh api repos/team/app/issues/1/comments -f body=text; gh pr view 1 --json title`
		const writes = "createPullRequest, updatePullRequest, addComment, addPullRequestReview, createIssue, addComment, closeIssue, POST /repos/team/app/issues/1/comments"
		w.Sh(ordinary).OK()
		expectWrites(f, writes)
		s := w.Start("--secret", "github")
		s.Command(ordinary).OK()
		expectWrites(f, writes)

		s.Command("git push -q origin work && gh pr close 1 --delete-branch -R team/app").OK()
		expectWrites(f, "closePullRequest, DELETE /repos/team/app/git/refs/heads%2Fwork")

		s.Command("gh pr merge 1 --merge").Exits(1).Says("nd7 refused to merge pull request #1 in github.com/team/app")
		expectWrites(f, "")
		w.Approve().Says("wants to merge pull request #1", "this once")
		s.Command("gh pr merge 1 --merge").OK()
		s.Command("gh pr merge 1 --merge").Exits(1)
		expectWrites(f, "mergePullRequest")

		for script, does := range map[string]string{
			"gh pr review 1 --approve":                         `add pull request review #1 with the event "APPROVE"`,
			"gh issue create -R team/other --title t --body b": "work on branches, pull requests and issues in github.com/team/other",
			"gh repo delete team/app --yes":                    "delete the repository",
			"gh api -X PUT repos/team/app/pulls/1/merge":       "merge pull request #1",
			"gh api -X POST repos/team/app/new-feature":        "which nd7 does not know",
			"gh api user/keys -f key=k":                        "does not ask the user",
			"GH_TOKEN=ghp_foreign gh api repos/team/app":       "a credential that nd7 has not given",
			`gh api graphql -f query='mutation { addComment: mergePullRequest(input: {pullRequestId: "PullRequest:team/app"}) { clientMutationId } }'`: "merge pull request #1",
		} {
			s.Command(script).Exits(1).Says("nd7 refused to ", does)
		}
		w.ND7("status").Says("pending: delete the repository").Lacks("user/keys")
		s.Allow("--secret", "github:read").OK()
		s.Command("gh pr view 1 --json title").OK()
		s.Command("gh pr comment 1 --body text").Exits(1).Says("github:read allows only reading")
		expectWrites(f, "")
	})
}

func TestGlabOpensAndCommentsButDoesNotMerge(t *testing.T) {
	w := newWorkspace(t)
	useTools(w, "glab")
	f := cloneForge(w, "https://gitlab.com/")
	w.Setenv("GLAB_CHECK_UPDATE=false", "GLAB_SEND_TELEMETRY=false")
	const ordinary = `set -e; git push -q origin work:$BRANCH; glab mr create -s work -b main -t title -d text --yes; glab mr update 1 -t new; glab mr note 1 -m text
		glab issue create -t title -d text --yes; glab api projects/1/issues/1/notes -f body=text`
	const at = " /api/v4/projects/team%2Fapp/"
	const writes = "POST" + at + "merge_requests, PUT" + at + "merge_requests/1, POST" + at + "merge_requests/1/notes, POST" + at + "issues, POST /api/v4/projects/1/issues/1/notes"
	w.Sh("BRANCH=outside; " + ordinary).OK()
	expectWrites(f, writes)
	s := w.Start("--secret", "gitlab")
	s.Command("BRANCH=work; " + ordinary).OK()
	expectWrites(f, writes)
	for script, does := range map[string]string{
		"glab mr merge 1 --yes":                           "merge the merge request !1 in gitlab.com/team/app",
		"glab mr note 1 -m $'fine\\n/merge'":              "with the command /merge",
		"glab api projects/2/issues/1/notes -f body=text": "gitlab.com/team/other",
		"glab api projects/1/variables":                   "read secrets",
		"glab api projects/1/access_tokens -f name=n":     "does not ask the user",
	} {
		s.Command("set -o pipefail; ("+script+") 2>&1 | tr -s ' \\n' ' '").Exits(1).Says("refused to ", does)
	}
	expectWrites(f, "")
}

func TestNoYesGoesBeyondTheSecretThatTheManagedPolicyLists(t *testing.T) {
	w := harness.New(t)
	useTools(w, "gh")
	f := cloneForge(w, "git@github.com:")
	w.Manage("allow: {secret: [github]}")
	s := w.Start("--secret", "github")
	s.Command("gh pr create --head work --title title --body text").OK()
	s.Command("gh pr merge 1 --merge").Exits(1).Says("policy.yaml does not allow --secret github:all")
	w.ND7("status").Lacks("pending")
	expectWrites(f, "createPullRequest")
	w.Manage("allow: {secret: ['github:all']}")
	s.Command("gh pr merge 1 --merge").Exits(1)
	w.Approve()
	s.Command("gh pr merge 1 --merge").OK()
	expectWrites(f, "mergePullRequest")
}
