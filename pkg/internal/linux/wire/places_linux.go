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
	// KeyName is what a caller must show in a reduced session, where no mount
	// keeps the socket to the floor. Only the floor can read it.
	KeyName = "key"
)

// Where a session with namespaces sees them.
const (
	SharedDir = "/dev/nd7"
	// ExitPath is the socket under the floor, and the marker inside a command.
	ExitPath = SharedDir + "/exit"
)
