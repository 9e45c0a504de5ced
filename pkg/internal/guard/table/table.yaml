# The files that make a program run something by itself, after the session and outside its sandbox.
#
# owner is that program. in is where the paths begin: the project, the agent's directory, or a git directory.
# A directory stands for all that is below it.
# harmless lists the keys that a session may change, each with a kind of value or a list of values.
# Any other change is held, as is every change to a file that has no format.

# git

# The agents' own directories

# The project

- owner: nd7
  in: project
  paths: [.nd7.yaml]
