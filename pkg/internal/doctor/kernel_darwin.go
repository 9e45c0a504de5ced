package doctor

func (Doctor) kernel() kernel { return kernel{} }
