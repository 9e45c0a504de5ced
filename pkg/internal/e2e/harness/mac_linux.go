package harness

// PlayMac makes nd7 act as on a Mac, with a Seatbelt that enforces nothing. It returns the directory that stands for the Mac's root.
// Such a session shows that the parts fit, and the model of Seatbelt shows what its profile allows.
func (w *Workspace) PlayMac() (root string) {
	w.T.Helper()
	root = NewIn(w.T, "/var/tmp").Home
	w.Mkdir(root + "/private/tmp")
	w.Mkdir(root + "/private/var/folders/xx/T")
	w.Setenv("ND7_TEST_MAC="+root, "TMPDIR="+root+"/private/var/folders/xx/T")
	return root
}
