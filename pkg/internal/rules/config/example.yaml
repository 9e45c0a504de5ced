## nd7's config. No session can read or write this file.
## Keys are the names of `nd7 run`'s flags, and lists add up: this file, each
## matching project, then the flags. `nd7 config show` prints what is in force.

# write: [~/data]
# hide: [~/Documents/tax, '*.pem']
# preset: [git-ssh]
# without: [java]
# env: [SENTRY_DSN]

## Tokens that the agent can use and cannot see, and commands that print them.
# secret: [github, npm]
# secret_commands:
#   github: op read op://dev/github/token

## Hosts that pass the filter. `network: https` opens port 443 on every host instead.
# host: [github.com, "*.npmjs.org"]

## Do not prompt on the agent's terminal. `nd7 approve` still answers requests.
# ask: false

## The most memory for a session's commands together, and the longest that it runs.
# memory: 8GiB
# timeout: 8h

## The limits on each project's checkpoints. `undo: false` takes none.
# undo_max_size: 5GiB
# undo_max_days: 14

## Refuse to run until `nd7 setup` has installed a root-owned nd7-exec.
# require_root_owned: true

# claude:
#   rewrite: none
#   prompts: true

## An entry holds for its directory and all below it. `nd7 allow --save` adds here.
# projects:
#   - path: ~/src/shop
#     connect: [5432]
#     listen: [3000]
