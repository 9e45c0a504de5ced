# What a limited token may do at a code host. A request that is none of these is a read if its method
# is GET, HEAD or OPTIONS, and otherwise waits for the user. Pushes and Git LFS are the same at every host.

# The hosts at which the case of a repository's name does not count.
any-case: [github.com, gitlab.com]

# Where each API is: at a host of its own, which serves a site's repositories, or below a prefix at any host.
# A site can be installed under a path, so a prefix counts wherever it begins. The one that begins first has the request.
mounts:
  - {api: github, host: api.github.com, site: github.com, graphql: /graphql}
  - {api: github, host: uploads.github.com, site: github.com}
  - {api: github, prefix: /api/v3} # GitHub Enterprise Server
  - {api: github, prefix: /api/v1} # Gitea and Forgejo
  - {api: gitlab, prefix: /api/v4}
  - {api: gitlab, prefix: /api/graphql, graphql: /api/graphql}
  - {api: site}

# A request is METHOD[|METHOD] PATH. In a path, {repository} is OWNER/NAME, {project} is a name or an ID in one
# segment, {n} is a number, {name} and * are one segment, ** is any, and [a|b] is either. {ref} is the rest of
# the path, and so is {branch}, which must be one of the project's own for a write to be routine.
#
#   never     The requests that make or add a credential. They are refused without a question.
#   routine   The requests that need no yes in the project's own repositories, with what each does.
#   reads     The requests that change nothing, whatever their method.
#   ask       The words for requests that wait for the user. One that is not listed is shown by its method and path.
#   only      The fields that must have one of some values for a write to be routine.
#   commands  Matches a text that the server would act on, so that its write is not routine.
#   projects  The fields that name a further project, which must be the project's own too.
#
# For GraphQL:
#
#   never-mutations, routine-mutations   as for requests; the first is a regular expression
#   secret-fields A regular expression for the fields that show secrets, so that a query for one waits for the user.
#   references    The fields of an input that hold the ID of what is changed.
#   fields        The other fields that a routine mutation's input may have.
#   lookup        The query that says what an ID refers to.
apis:
  site:
    never:
      - POST /**/login/oauth/**
      - POST /login/device/**
      - POST /**/oauth/[token|authorize|authorize_device]
      - GET|HEAD|POST /**/jwt/auth
      - GET|HEAD|POST /**/v2/token
      - GET|HEAD|POST /**/conan/*/users/authenticate
    ask:
      - POST /**/info/lfs/locks: lock a file with Git LFS
      - POST /**/info/lfs/locks/*/unlock: unlock a file with Git LFS

  github:
    never:
      - POST /user/[keys|gpg_keys|ssh_signing_keys]
      - POST /repos/*/*/keys
      - POST /repositories/*/keys
      - POST /admin/users/*/[keys|authorizations]
      - POST /users/*/tokens
      - POST|PATCH /user/applications/oauth2/**
      - POST|PUT|PATCH /authorizations/**
      - POST|PATCH /applications/*/token/**
      - POST /app/installations/*/access_tokens
      - POST /app-manifests/*/conversions
      - GET|POST /**/runners/[registration-token|remove-token|generate-jitconfig]
    routine:
      - POST /repos/{repository}/pulls: open a pull request
      - PATCH /repos/{repository}/pulls/{n}: "edit pull request #{n}"
      - POST|DELETE /repos/{repository}/pulls/{n}/requested_reviewers: "change the reviewers of pull request #{n}"
      - POST /repos/{repository}/pulls/{n}/reviews: "review pull request #{n}"
      - POST /repos/{repository}/pulls/{n}/comments: "comment on pull request #{n}"
      - POST /repos/{repository}/pulls/{n}/comments/*/replies: "comment on pull request #{n}"
      - PATCH /repos/{repository}/[pulls|issues]/comments/{n}: edit a comment
      - POST /repos/{repository}/issues: open an issue
      - PATCH /repos/{repository}/issues/{n}: "edit issue #{n}"
      - POST /repos/{repository}/issues/{n}/comments: "comment on #{n}"
      - POST|PUT|DELETE /repos/{repository}/issues/{n}/[labels|assignees]: "change the labels or assignees of #{n}"
      - DELETE /repos/{repository}/issues/{n}/labels/*: "remove a label from #{n}"
      - DELETE /repos/{repository}/[git/refs/heads/|git/refs/heads%2F]{branch}: delete the branch {ref}
    reads:
      - POST /markdown
    ask:
      - PUT|POST /repos/{repository}/pulls/{n}/merge: "merge pull request #{n}"
      - PUT /repos/{repository}/pulls/{n}/update-branch: "add commits to the branch of pull request #{n}"
      - DELETE /repos/{repository}: delete the repository, and all that is
      - PATCH /repos/{repository}: change the name, visibility or settings of the repository
      - POST /repos/{repository}/transfer: give away the repository, and all that is
      - POST /repos/{repository}/forks: fork the repository
      - POST /user/repos: create a repository
      - POST /repos/{repository}/merges: merge one branch into another
      - POST /repos/{repository}/git/refs: create a branch or a tag
      - PATCH /repos/{repository}/git/refs/{ref}: move the ref {ref}
      - DELETE /repos/{repository}/git/refs/{ref}: delete the ref {ref}
      - PUT|POST|DELETE /repos/{repository}/contents/{ref}: commit a change to {ref}
      - PUT|POST|PATCH|DELETE /repos/{repository}/branches/**/protection/**: change the protection of a branch
      - PUT /repos/{repository}/collaborators/{name}: make {name} a collaborator
      - POST|PATCH /repos/{repository}/hooks/**: set up a webhook
      - PUT|DELETE /repos/{repository}/actions/secrets/{name}: change the secret {name}
      - POST /repos/{repository}/actions/workflows/{name}/dispatches: run the workflow {name}
      - POST /repos/{repository}/actions/[runs|jobs]/{n}/[rerun|rerun-failed-jobs]: run a workflow again
      - POST /repos/{repository}/releases: publish a release
      - POST /repos/{repository}/releases/{n}/assets: add a file to a release
      - POST /gists: publish a gist
    only:
      event: [COMMENT] # An approval can lead to a merge.
    never-mutations: (?i)regenerate|accessUserNamespace
    routine-mutations: [
      createPullRequest, updatePullRequest, closePullRequest, reopenPullRequest, markPullRequestReadyForReview, convertPullRequestToDraft,
      requestReviews, requestReviewsByLogin, addPullRequestReview, addPullRequestReviewThread, addPullRequestReviewThreadReply,
      addPullRequestReviewComment, updatePullRequestReviewComment, submitPullRequestReview, resolveReviewThread, unresolveReviewThread,
      createIssue, updateIssue, updateIssueIssueType, closeIssue, reopenIssue, addComment, updateIssueComment,
      addLabelsToLabelable, removeLabelsFromLabelable, addAssigneesToAssignable, removeAssigneesFromAssignable, replaceActorsForAssignable,
    ]
    references: [
      repositoryId, pullRequestId, issueId, id, subjectId, labelableId, assignableId, parentIssueId, duplicateIssueId,
      refId, threadId, pullRequestReviewId, pullRequestReviewThreadId, pullRequestReviewCommentId, inReplyTo,
    ]
    fields: [
      clientMutationId, title, body, draft, state, stateReason, baseRefName, headRefName, headRepositoryId, maintainerCanModify,
      labelIds, assigneeIds, actorIds, actorLogins, milestoneId, projectIds, projectV2Ids, issueTemplate, issueTypeId, labels, assignees, stateInput,
      userIds, teamIds, botIds, userLogins, teamSlugs, botLogins, union,
      event, comments, threads, commitOID, path, position, line, side, startLine, startSide, subjectType, resolutionReason,
    ]
    lookup: >-
      query Lookup($id: ID!) { node(id: $id) {
      ... on Repository { nameWithOwner }
      ... on RepositoryNode { repository { nameWithOwner } }
      ... on PullRequestReviewThread { repository { nameWithOwner } }
      ... on Ref { name repository { nameWithOwner } }
      ... on Issue { number }
      ... on PullRequest { number }
      } }

  gitlab:
    never:
      - POST /[user|users/*]/[keys|gpg_keys|personal_access_tokens|impersonation_tokens|runners]
      - POST /[projects|groups]/*/[access_tokens|deploy_tokens|deploy_keys|triggers|ssh_certificates]/**
      - POST /[groups|projects]/*/service_accounts/**
      - POST /projects/*/cluster_agents/*/tokens
      - POST /[personal_access_tokens|service_accounts|deploy_keys|applications]/**
      - POST /runners
      - GET|HEAD|POST /**/conan/*/users/authenticate
      - POST /**/[reset_registration_token|reset_authentication_token|direct_access]
    routine:
      - POST /projects/{project}/merge_requests: open a merge request
      - PUT /projects/{project}/merge_requests/{n}: edit merge request !{n}
      - POST /projects/{project}/issues: open an issue
      - PUT /projects/{project}/issues/{n}: "edit issue #{n}"
      - POST /projects/{project}/merge_requests/{n}/[notes|discussions|discussions/*/notes]: comment on merge request !{n}
      - POST /projects/{project}/issues/{n}/[notes|discussions|discussions/*/notes]: "comment on issue #{n}"
      - PUT /projects/{project}/[merge_requests|issues]/{n}/[notes/*|discussions/*|discussions/*/notes/*]: edit a comment
      - DELETE /projects/{project}/repository/branches/{branch}: delete the branch {ref}
    reads:
      - POST /markdown
      - POST /projects/*/ci/lint
    ask:
      - GET /[projects|groups]/*/[variables|triggers|secure_files|terraform/state|pipelines/*/variables|pipeline_schedules/*]/**: read secrets that are kept for CI
      - GET /admin/ci/variables/**: read secrets that are kept for CI
      - PUT /projects/{project}/merge_requests/{n}/merge: merge the merge request !{n}
      - POST /projects/{project}/merge_requests/{n}/approve: approve merge request !{n}
      - PUT /projects/{project}/merge_requests/{n}/rebase: rebase the branch of merge request !{n}
      - DELETE /projects/{project}: delete the repository, and all that is
      - PUT /projects/{project}: change the name, visibility or settings of the repository
      - POST /projects/{project}/fork: fork the repository
      - POST /projects: create a repository
      - POST /projects/{project}/repository/[branches|tags]: create a branch or a tag
      - DELETE /projects/{project}/repository/tags/{ref}: delete the tag {ref}
      - PUT|POST|DELETE /projects/{project}/repository/[commits|files/*]: commit a change
      - POST|PATCH|DELETE /projects/{project}/protected_branches/**: change the protection of a branch
      - POST|PUT /projects/{project}/members/**: give someone access
      - POST /projects/{project}/pipeline: run a pipeline
      - POST /projects/{project}/releases: publish a release
    commands: (?m)^[ \t>]*/[a-zA-Z_]+(\s|$) # Quick actions, such as /merge.
    projects: [target_project_id]
    never-mutations: (?i)token|runnerCreate|triggerCreate|keyCreate|regenerate|accessUserNamespace # GitHub Enterprise Server has this endpoint too.
    secret-fields: \b(variables|\w+Variables|pipelineTriggers|\w+Token)\b

# The push options that need no yes, if their values have no slash at the start of a line. Others can merge, or make a repository public.
push-options: [
  ci.skip, merge_request.create, merge_request.target, merge_request.title, merge_request.description, merge_request.draft,
  merge_request.label, merge_request.unlabel, merge_request.assign, merge_request.unassign, merge_request.milestone,
  merge_request.squash, merge_request.remove_source_branch,
]
