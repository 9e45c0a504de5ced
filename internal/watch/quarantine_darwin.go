package watch

// Quarantine has nothing to do: Seatbelt guards a name whether or not it exists.
func Quarantine([]string, func(Change, error)) (stop func(), err error) { return func() {}, nil }
