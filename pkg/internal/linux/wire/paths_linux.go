package wire

// BrokerName is the broker's first argument. In a reduced session its second is the session's directory.
const BrokerName = "nd7-broker"

// Names in a session's directory.
const (
	SocketName = "exit.sock"
	// SharedName is the directory that the session can read.
	SharedName = "shared"
	// MarkerName holds the path of the session's shell.
	MarkerName = SharedName + "/exit"
	// KeyName holds the secret that a caller must send in a reduced session, where
	// no mount hides the socket from commands. Only the floor can read it.
	KeyName = "key"
)

// Paths inside a session that has namespaces.
const (
	SharedDir = "/dev/nd7"
	// ExitPath is the socket under the floor, and the marker inside a command.
	ExitPath = SharedDir + "/exit"
)
