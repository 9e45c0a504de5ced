# The services that --secret knows by name.
#
# The token comes from the first of these that has one: the variables, the command,
# and git's credential helper for the first git host. The session gets a placeholder
# in each variable, and as git's password for the git hosts, beside git-user.
# ssh is the name under which the first git host also takes ssh, on port 443.
# state is a variable that names a directory without which the client does not start. It gets a temporary one.

- name: github
  hosts: [github.com, api.github.com, uploads.github.com, gist.github.com]
  variables: [GH_TOKEN, GITHUB_TOKEN]
  command: [gh, auth, token, --hostname, github.com]
  git: [github.com, gist.github.com]
  ssh: ssh.github.com
  git-user: x-access-token
  gh: true

- name: gitlab
  hosts: [gitlab.com]
  variables: [GITLAB_TOKEN, GL_TOKEN]
  command: [glab, config, get, token, --host, gitlab.com]
  git: [gitlab.com]
  ssh: altssh.gitlab.com
  git-user: oauth2
  state: GLAB_CONFIG_DIR
