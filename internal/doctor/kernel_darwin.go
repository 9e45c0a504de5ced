package doctor

func (d Doctor) kernel() []Check {
	return []Check{{Name: "Landlock", Status: Fail, Detail: "this is not Linux"}}
}
