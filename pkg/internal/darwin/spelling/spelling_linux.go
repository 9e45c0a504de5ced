package spelling

// System is nil, because a name has one spelling on Linux.
var System Volume
