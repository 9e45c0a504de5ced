// Package title sets the command line that tmux and ps show for this process.
package title

// Set does nothing. On macOS tmux shows the name of the file that was executed, and not an argument.
func Set(...string) {}
