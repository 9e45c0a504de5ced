package guard

// quarantine moves nothing on macOS, so the file is reported.
func quarantine(string) string { return "" }

func (g *Guard) quarantineMissing() {}
